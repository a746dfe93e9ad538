import csv
import re
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pipelines.archive import save_model
from pipelines.data.cohort import Cohort, Samples
from pipelines.data.features import Features
from pipelines.data.matrix import PackedMatrix
from pipelines.data.roles import Subjects
from pipelines.data.training import CASE_CONTROL, Training
from pipelines.errors import InputError
from pipelines.explain.people import explain_people
from pipelines.fitted.form import apply_all
from pipelines.formats.plink import write_plink
from pipelines.learners.anomaly import Anomaly
from pipelines.recipe import Recipe
from pipelines.runtime import Runtime
from pipelines.scoring.inline import PredictRequest, Scorer
from pipelines.study import run_study

N_SAMPLES, N_VARIANTS = 600, 60
LABELS = (np.arange(N_SAMPLES) % 3 == 0).astype(np.int8)


def cohort_of(dosages):
    count = dosages.shape[1]
    alleles = {"counted_allele": ["A"] * count, "other_allele": ["G"] * count}
    places = {"chrom": ["1"] * count, "pos": list(range(1, count + 1))}
    features = Features.of([f"v{index}" for index in range(count)], **places, **alleles)
    return Cohort(Samples.of([f"s{row}" for row in range(len(dosages))]), features, PackedMatrix.from_dosages(dosages))


def broken_linkage():
    """Blocks of ten variants in strong LD, but for the first block in cases. No frequency differs."""
    random = np.random.default_rng(0)
    free = random.binomial(2, 0.4, (N_SAMPLES, N_VARIANTS))
    dosages = np.where(random.random(free.shape) < 0.1, free, np.repeat(free[:, ::10], 10, axis=1))
    dosages[LABELS == 1, :10] = free[LABELS == 1, :10]
    return dosages.astype(np.float32)


def training_of(dosages, groups=None):
    cohort = cohort_of(dosages)
    return Training(cohort, LABELS, np.arange(N_SAMPLES) if groups is None else groups, cohort, LABELS, seed=0)


@pytest.fixture
def on_torch():
    pytest.importorskip("torch")
    return Anomaly(engine="torch")


@pytest.mark.parametrize("engine", ["h2o", "torch"])
def test_it_finds_cases_that_no_single_variant_shows_and_reports_the_error(engine, request, genorisk, tmp_path):
    runtime = Runtime(h2o=request.getfixturevalue("h2o_address")) if engine == "h2o" else Runtime()
    if engine == "torch":
        pytest.importorskip("torch")
    manual = (Path(__file__).parents[2] / "docs" / "explanations.md").read_text()
    recipe = Recipe.parse(tomllib.loads(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1]))
    recipe = recipe.overridden({"engine": engine, "association.thresholds": [1.0]})
    dosages = broken_linkage()
    test_sets = np.where(np.arange(N_SAMPLES) < 150, 0, -1)
    study = run_study(Subjects(cohort_of(dosages), LABELS, CASE_CONTROL), recipe, runtime, test_sets=test_sets)
    assert "anomaly" in study.model.name

    save_model(study.model, tmp_path / "model.zip")
    write_plink(tmp_path / "new", cohort_of(dosages[:150]), LABELS[:150])
    assert genorisk("predict", tmp_path / "model.zip", tmp_path / "new", "--out", tmp_path).returncode == 0
    rows = list(csv.DictReader((tmp_path / "predictions.tsv").read_text().splitlines(), delimiter="\t"))
    errors, risks = ([float(row[name]) for row in rows] for name in ("anomaly", "risk"))
    assert roc_auc_score(LABELS[:150], errors) == roc_auc_score(LABELS[:150], risks) > 0.75
    alone = {"genotypes": {f"v{index}": value for index, value in enumerate(dosages[0].tolist())}}
    assert Scorer(study.model).score(PredictRequest(samples=[alone])).predictions[0].anomaly == pytest.approx(errors[0])
    of_cases = explain_people(study.model, cohort_of(dosages[:150:3]), N_VARIANTS).to_pandas()
    assert of_cases.groupby("pos").contribution.mean().nlargest(5).index.max() <= 10


def test_cases_play_no_part_in_the_error(on_torch):
    dosages = broken_linkage()
    changed = np.where(LABELS[:, None] == 1, np.float32(2), dosages)
    forms = [on_torch.fit(training_of(each), Runtime())[0].forms[0] for each in (dosages, changed)]
    np.testing.assert_array_equal(forms[0].apply(dosages), forms[1].apply(dosages))


def test_neither_overfitting_nor_missing_calls_shift_a_new_persons_risk(on_torch):
    noise = np.random.default_rng(0).binomial(2, 0.4, (N_SAMPLES + 300, 400)).astype(np.float32)
    forms = on_torch.fit(training_of(noise[:N_SAMPLES]), Runtime())[0].forms
    new = noise[N_SAMPLES:]
    assert apply_all(forms, new)[:, 1].mean() == pytest.approx(1 / 3, abs=0.03)
    gappy = np.where(np.random.default_rng(1).random(new.shape) < 0.3, np.nan, new)
    assert forms[0].apply(gappy).mean() == pytest.approx(forms[0].apply(new).mean(), rel=0.05)


def test_a_variant_that_no_control_carries_counts(on_torch):
    dosages = broken_linkage()
    dosages[:, 30] = 0
    form = on_torch.fit(training_of(dosages), Runtime())[0].forms[0]
    carrier = np.where(np.arange(N_VARIANTS) == 30, 2, dosages[:1])
    assert form.apply(carrier) - form.apply(dosages[:1]) == pytest.approx(1 / N_VARIANTS, rel=0.2)


def test_too_few_families_are_refused():
    with pytest.raises(InputError, match="too few unrelated cases and controls"):
        Anomaly().fit(replace(training_of(broken_linkage()), groups=LABELS.astype(np.int64)), Runtime())
