import json

import numpy as np
import pytest

from pipelines.artefacts import stand_ins, window_columns
from pipelines.data.cohort import as_texts
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.features import Features
from pipelines.errors import InputError
from pipelines.runtime import Runtime
from pipelines.split import Split
from pipelines.tasks.artefacts import ArtefactsTask
from pipelines.tasks.task import Inputs
from tests.learners.small_training import training_of

RECIPE = {
    "qc": {"profile": "none"},
    "split": {"test": 0.4},
    "steps": [{"kind": "l1"}],
    "learners": [{"kind": "random_forest", "trees": 30}],
}
CHROMOSOMES = ["1"] * 60 + ["5"] * 60
LABELS = np.arange(800) % 2


def inputs_of(dosages, chromosomes=CHROMOSOMES):
    training = training_of(dosages.astype(np.float32), LABELS, chromosomes)
    labels = Trait(as_texts(list(map(str, training.labels))), "made")
    return Inputs.of(Dataset(training.cohort, {"label": labels}))


def run(dosages, out, **settings):
    task, inputs = ArtefactsTask.parse({"recipe": RECIPE, "window": 20, **settings}), inputs_of(dosages)
    task.check(inputs)
    task.run(inputs, out, Runtime())
    results = json.loads((out / "artefacts.json").read_text())
    tables = [results[name]["table"] for name in ("windows", "chromosomes") if name in results]
    return results, {row["condition"]: row["auc"] for table in tables for row in table}


def test_a_batch_effect_shows_in_every_window_and_on_other_chromosomes(tmp_path):
    dosages = np.random.default_rng(0).binomial(2, 0.15 + 0.12 * LABELS[:, None], (800, 120))
    dosages[:, ::3] = 2 - dosages[:, ::3]
    results, auc = run(dosages, tmp_path)
    assert len(auc) == 6 and min(auc.values()) > 0.8
    assert "Both the first and the last" in results["windows"]["text"]
    assert "No locus explains that" in results["chromosomes"]["text"]


def test_a_locus_shows_only_where_it_is(tmp_path):
    random = np.random.default_rng(0)
    dosages = random.binomial(2, 0.3, (800, 120))
    dosages[:, 3] = random.binomial(2, 0.1 + 0.6 * LABELS)
    results, auc = run(dosages, tmp_path)
    assert min(auc["all"], auc["first"], auc["same chromosomes"]) > 0.8
    assert max(auc["last"], auc["other chromosomes"]) < 0.6
    assert "did not carry over" in results["chromosomes"]["text"]
    assert (tmp_path / "report.html").read_text().count("ROC curves on test rows</figcaption>") == 2


def test_folds_test_every_sample(tmp_path):
    dosages = np.random.default_rng(0).binomial(2, 0.15 + 0.12 * LABELS[:, None], (800, 120))
    results, auc = run(dosages, tmp_path, folds=2)
    everyone = len(inputs_of(dosages).dataset.cohort.samples)
    rows = results["windows"]["table"] + results["chromosomes"]["table"]
    assert [sum(row[cell] for cell in ("tn", "fp", "fn", "tp")) for row in rows] == [everyone] * 6
    assert min(auc.values()) > 0.8


def test_an_experiment_that_the_data_cannot_support_is_skipped_or_refused(tmp_path):
    dosages = np.random.default_rng(0).binomial(2, 0.3, (800, 120))
    results, _ = run(dosages, tmp_path, window=1000, train_chromosomes="chr5", test_chromosomes=[1])
    assert "smaller --window" in results["skipped"]["windows"]
    with pytest.raises(InputError, match=r"no variants on chromosomes '9'.*'1', '5'"):
        run(dosages, tmp_path, experiments="chromosomes", test_chromosomes=9)
    with pytest.raises(InputError, match="both list '1'"):
        ArtefactsTask.parse({"test_chromosomes": ["chr1"]})


def test_windows_go_by_position_and_take_a_short_chromosome_whole():
    features = Features.of(list("abcdef"), chrom=["1", "2", "1", "1", "1", "1"], pos=[50, 1, 10, 40, 20, 30])
    windows = window_columns(features, 2, seed=0)
    assert (windows["first"].tolist(), windows["last"].tolist()) == ([1, 2, 4], [0, 1, 3])
    assert len(windows["random"]) == 3 and 1 in windows["random"]


@pytest.mark.parametrize("n_offered", [2, 6])
def test_stand_ins_match_in_frequency_and_repeat_only_if_they_must(n_offered):
    frequencies = [0.9, 0.3, 0.3, 0.1, 0.3, 0.7, 0.5, 0.02, 0.5]
    dosages = np.random.default_rng(0).binomial(2, frequencies, (4000, 9)).astype(np.float32)
    cohort = training_of(dosages, np.arange(4000) % 2).cohort
    split = Split(np.arange(1500), np.arange(0), np.arange(1500, 3000))
    values = stand_ins(
        cohort.take_columns(slice(3)), cohort.take_columns(slice(3, 3 + n_offered)), split
    ).matrix.dense()
    assert np.unique(values, axis=1).shape[1] >= min(3, n_offered)
    assert values[:, 0].mean() > 1.3 and values[:, 1:].mean() < 1
