import csv
import json

import numpy as np
import pytest

from pipelines.archive import load_model
from pipelines.data.cohort import Cohort, Samples
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix
from pipelines.data.training import Training
from pipelines.errors import InputError
from pipelines.formats.load import read_dataset
from pipelines.learners.committee import Committee, GeneSet, choose_gene_set
from pipelines.runtime import Runtime
from pipelines.scoring.inline import PredictRequest, Scorer
from pipelines.tasks.task import Inputs
from pipelines.tasks.train import TrainTask

pytest.importorskip("torch")

QUICK = {"repeats": 3, "inner_repeats": 1, "fewest_genes": 20}
GENES = 300


def write_counts(path, labels, seed):
    """Each of the types A to D has 15 marker genes of its own."""
    random = np.random.default_rng(seed)
    markers = np.arange(GENES) // 15 == np.array(["ABCD".index(label) for label in labels])[:, None]
    logs = 5 + np.arange(GENES) % 5 + 2 * markers + random.normal(0, 0.6, markers.shape)
    counts = random.poisson(2 ** (logs + random.normal(size=(len(labels), 1))))
    rows = [[f"{path.stem}-{row}", label, *counts[row]] for row, label in enumerate(labels)]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["sample", "label", *(f"gene{column}" for column in range(GENES))], *rows])
    return path


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def training_of(values, labels, groups=None, **covariates):
    features = Features.of([f"gene{column}" for column in range(values.shape[1])], "expression")
    cohort = Cohort(Samples.of(list(map(str, range(len(values))))), features, DenseMatrix.of(values), covariates)
    labels, groups = np.array(labels, np.int8), np.arange(len(labels)) if groups is None else np.array(groups)
    classes = tuple("ABC"[: labels.max() + 1])
    return Training(cohort, labels, groups, cohort.take_rows(slice(2)), labels[:2], 0, classes, len(classes) == 2)


def fit(training):
    return Committee(**QUICK).fit(training, Runtime())[0]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("committee")
    dataset = read_dataset(write_counts(folder / "old.csv", "A" * 30 + "B" * 25 + "C" * 15, 0))
    TrainTask(recipe="committee", set=QUICK, folds=2).run(Inputs.of(dataset), folder, Runtime())
    return folder


def test_a_run_on_several_classes_says_how_no_calls_count(run):
    rows, metrics = read_rows(run / "predictions.tsv"), json.loads((run / "metrics.json").read_text())["models"][0]
    test, uncalled = metrics["test"], sum(row["predicted"] == "no call" for row in rows)
    assert test["accuracy"] == pytest.approx(np.mean([row["predicted"] == row["label"] for row in rows]))
    assert (
        test["no_calls"]["accuracy_before_rule"] == np.mean([row["likeliest"] == row["label"] for row in rows]) > 0.95
    )
    assert 0 < test["no_calls"]["n"] == uncalled == sum(row["no call"] for row in metrics["by_class"]) < 14
    assert test["no_calls"]["counted"].replace("'", "&#39;") in (run / "report.html").read_text()


def test_the_genes_ranked_first_are_markers(run):
    findings = {finding["title"]: finding for finding in json.loads((run / "metrics.json").read_text())["findings"]}
    assert all(int(row["id"].removeprefix("gene")) < 45 for row in findings["Gene ranking"]["table"][:15])


def test_the_report_has_the_papers_figures(run):
    page = (run / "report.html").read_text()
    for caption in ("Variance held by the components", "accuracy in inner folds", "output with 300 features"):
        assert caption in page


def test_the_chosen_sets_accuracy_is_that_of_its_held_out_votes():
    labels = np.arange(60) % 2
    fitted = fit(training_of(np.random.default_rng(0).normal(size=(60, 80)) + 0.3 * labels[:, None], labels))
    table = next(finding.table for finding in fitted.findings if finding.title == "Gene minimisation")
    (chosen,) = (row for row in table if row["chosen"])
    assert chosen["features"] == len(fitted.columns)
    assert chosen["accuracy"] == (fitted.held_out.argmax(axis=1) == labels).mean()


def test_a_type_that_training_never_saw_gets_no_call_from_a_file_and_inline(run, genorisk, tmp_path):
    data = write_counts(tmp_path / "new.csv", "ABC" * 10 + "D" * 10, 1)
    result = genorisk("predict", run / "model.zip", data, "--out", tmp_path / "out")
    rows = read_rows(tmp_path / "out" / "predictions.tsv")
    assert [row["likeliest"] for row in rows[:30]] == list("ABC" * 10)
    assert sum(row["predicted"] == "no call" for row in rows[:30]) <= 5
    assert [row["predicted"] for row in rows[30:]] == ["no call"] * 10
    assert "10 of 10 samples with another label" in result.stdout + result.stderr
    assert json.loads((tmp_path / "out" / "metrics.json").read_text())["models"][0]["test"]["n"] == 30

    scorer = Scorer(load_model(run / "model.zip"))
    for given, row in zip(csv.DictReader(data.read_text().splitlines()), rows, strict=True):
        (answer,) = scorer.score(PredictRequest(samples=[{"genotypes": given}])).predictions
        assert (answer.predicted, answer.likeliest) == (row["predicted"], row["likeliest"])
        assert answer.distance == pytest.approx(float(row["distance"]), rel=1e-4)


def test_inner_folds_find_nothing_in_noise_even_with_repeated_donors():
    random = np.random.default_rng(0)
    donors = np.repeat(np.arange(60), 2)
    values = random.normal(size=(60, 3000))[donors] + 0.2 * random.normal(size=(120, 3000))
    fitted = fit(training_of(values, donors % 2, donors))
    assert (fitted.held_out.argmax(axis=1) == donors % 2).mean() < 0.7
    assert fitted.no_call_distance is None


def test_a_covariate_reaches_the_networks_beside_the_components():
    random = np.random.default_rng(0)
    labels = np.arange(60) % 2
    fitted = fit(training_of(random.normal(size=(60, 30)), labels, age=5 * labels + random.normal(size=60)))
    assert (fitted.held_out.argmax(axis=1) == labels).mean() > 0.9


@pytest.mark.parametrize(
    ("labels", "groups", "genes"),
    [
        ([0, 1, 2, 0, 1, 0], range(6), 50),
        ([0, 1] * 6, [0, 1, 2] * 4, 50),
        ([0, 1, 0], range(3), 50),
        ([0, 1] * 6, None, 1),
    ],
    ids=["a class of one", "three groups", "three samples", "one gene"],
)
def test_it_copes_with_fewer_of_anything_than_it_has_folds(labels, groups, genes):
    fitted = fit(training_of(np.random.default_rng(0).normal(size=(len(labels), genes)), labels, groups))
    np.testing.assert_allclose(fitted.held_out.sum(axis=1), 1)


def test_a_set_ranked_by_f_must_lead_clearly():
    options = [GeneSet("sensitivity", 64), GeneSet("sensitivity", 32), GeneSet("F", 32)]
    errors = np.random.default_rng(0).random((3, 60))
    errors += np.array([[0.5], [0.3], [0.29]]) - errors.mean(axis=1, keepdims=True)
    assert choose_gene_set(options, errors) == 1
    errors[2] -= 0.2
    assert choose_gene_set(options, errors) == 2


def test_two_groups_and_constant_data_are_refused():
    with pytest.raises(InputError, match="3 independent groups"):
        fit(training_of(np.eye(8), [0, 1] * 4, [0] * 4 + [1] * 4))
    with pytest.raises(InputError, match="every feature is constant"):
        fit(training_of(np.ones((8, 3)), [0, 1] * 4))


@pytest.mark.slow
def test_it_names_khans_test_tumours(shared_data, genorisk, tmp_path):
    folder = shared_data / "expression"
    genorisk("run", folder / "khan_train.csv.gz", "--recipe", "committee", "--folds", 5, "--out", tmp_path)
    genorisk("predict", tmp_path / "model.zip", folder / "khan_test.csv.gz", "--out", tmp_path / "new")
    tumours = [row for row in read_rows(tmp_path / "new" / "predictions.tsv") if row["label"]]
    assert len(tumours) == 20
    assert sum(row["likeliest"] == row["label"] for row in tumours) >= 19


@pytest.mark.slow
def test_it_tells_autism_from_control_brains_of_new_donors(shared_data, genorisk, tmp_path):
    data = shared_data / "expression" / "GSE28521_series_matrix.txt.gz"
    folds = ["--phenotypes", shared_data / "reference" / "GSE28521_by_donor.folds.tsv", "--fold-column", "fold"]
    genorisk("run", data, "--recipe", "committee", *folds, "--out", tmp_path)
    assert json.loads((tmp_path / "metrics.json").read_text())["models"][0]["test"]["auc"] >= 0.75
