import csv
import json
import math
from dataclasses import replace

import numpy as np
import pytest

from pipelines.archive import load_model, save_model
from pipelines.data.alleles import reverse_complement
from pipelines.data.cohort import Cohort, Samples
from pipelines.data.covariates import CovariateColumn
from pipelines.data.features import Features
from pipelines.data.matrix import PackedMatrix
from pipelines.data.training import CASE_CONTROL
from pipelines.errors import InputError
from pipelines.explain import people
from pipelines.explain.people import explain_people
from pipelines.fitted.calibration import Calibration
from pipelines.fitted.network import Layer, Network
from pipelines.fitted.scaling import Scaling
from pipelines.formats.plink import write_plink
from pipelines.model import Model
from pipelines.scoring.inline import PredictRequest, Scorer

WEIGHTS = np.array([1.0, -0.5, 0.25, 0.25, 0.1])
AGE = CovariateColumn("age", None, 40.0, 10.0)
DOSAGES = np.array([[2, 1, 0, 0], [0, np.nan, 2, 2], [1, 2, 1, 1], [0, 0, 0, 0]], np.float32)
AGES = np.array([31.0, 61, np.nan, 40])


def variants(counted="ACAG", other="GTCT"):
    ids = ["rs1", "=rs2", "rs3", "rs4"]
    return Features.of(ids, chrom=["7"] * 4, pos=[1, 2, 3, 4], counted_allele=list(counted), other_allele=list(other))


def cohort_of(features, dosages):
    return Cohort(Samples.of(list("abcd")), features, PackedMatrix.from_dosages(dosages), {"age": AGES})


@pytest.fixture
def model():
    """Every training mean is 0.5, and so was the share of cases."""
    means = np.array([0.5] * 4 + [0])
    regression = Network((Layer(np.array([0 * WEIGHTS, WEIGHTS]), np.zeros(2)),))
    forms = Scaling(means, means, np.ones(5)), regression, Calibration(np.full(2, 0.5), 1.0)
    return Model("example", variants(), means[:4], (AGE,), forms, CASE_CONTROL)


@pytest.fixture
def predict(model, genorisk, tmp_path):
    save_model(model, tmp_path / "model.zip")
    write_plink(tmp_path / "new", cohort_of(variants(), DOSAGES), np.array([1, 0, 1, 1], np.int8))
    (tmp_path / "new.tsv").write_text("sample\tage\na\t31\nb\t61\nc\tNA\nd\t40\n")

    def run(*options):
        data = tmp_path / "new", "--phenotypes", tmp_path / "new.tsv"
        return genorisk("predict", tmp_path / "model.zip", *data, *options, "--out", tmp_path / "out")

    return run


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def listed(table, sample, *columns):
    return [tuple(row[name] for name in columns) for row in table.to_pylist() if row["sample"] == sample]


def test_the_largest_come_first_with_the_persons_own_values(model):
    table = explain_people(model, cohort_of(variants(), DOSAGES), 9)
    assert listed(table, "a", "rank", "id", "genotype", "value", "contribution") == [
        (1, "rs1", "A/A", 2, 1.5),
        (2, "=rs2", "C/T", 1, -0.25),
        (3, "rs3", "C/C", 0, -0.125),
        (4, "rs4", "T/T", 0, -0.125),
        (5, "age", None, 31, pytest.approx(-0.09)),
    ]
    assert "=rs2" not in dict(listed(table, "b", "id", "value"))
    assert "age" not in dict(listed(table, "c", "id", "value"))


def test_another_strand_and_allele_order_change_only_the_letters(model):
    expected = explain_people(model, cohort_of(variants(), DOSAGES), 3)
    turned = variants(map(reverse_complement, "GTCT"), map(reverse_complement, "ACAG"))
    table = explain_people(model, cohort_of(turned, 2 - DOSAGES), 3)
    assert table.drop(["genotype"]) == expected.drop(["genotype"])
    assert listed(table, "a", "genotype") == [("T/T",), ("G/A",), ("G/G",)]


def test_a_person_gets_the_same_rows_alone_even_where_the_cut_divides_a_tie(model):
    cohort = cohort_of(variants(), DOSAGES)
    alone = [row for at in range(4) for row in explain_people(model, cohort.take_rows([at]), 3).to_pylist()]
    assert alone == explain_people(model, cohort, 3).to_pylist()
    assert len(alone) == 12


def test_the_command_writes_contributions_that_add_up_to_each_risk(predict, tmp_path):
    assert predict().returncode == 0
    assert not (tmp_path / "out" / "contributions.tsv").exists()
    assert predict("--explain", 2, "--prevalence", 0.1).returncode == 0
    rows = rows_of(tmp_path / "out" / "contributions.tsv")
    for person in rows_of(tmp_path / "out" / "predictions.tsv"):
        first, second = (row for row in rows if row["sample"] == person["sample"])
        total = sum(map(float, (first["baseline"], first["others"], first["contribution"], second["contribution"])))
        assert 1 / (1 + math.exp(-total)) == pytest.approx(float(person["risk"]))
        assert float(first["baseline"]) == pytest.approx(math.log(1 / 9))
    assert rows[1]["id"] == "'=rs2"


def test_a_prevalence_moves_the_odds_and_no_call_and_is_not_held_against_the_logloss(predict, tmp_path):
    def outputs(*options):
        assert predict(*options).returncode == 0
        rows = rows_of(tmp_path / "out" / "predictions.tsv")
        metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())["models"][0]["test"]
        return np.array([float(row["risk"]) for row in rows]), [row["predicted"] for row in rows], metrics["logloss"]

    (plain, calls, _), (moved, moved_calls, logloss) = outputs(), outputs("--prevalence", 0.01)
    assert moved / (1 - moved) == pytest.approx(plain / (1 - plain) / 99)
    assert moved_calls == calls
    assert json.loads((tmp_path / "out" / "scoring.json").read_text())["prevalence"] == pytest.approx(0.01)
    assert logloss == pytest.approx(outputs("--prevalence", 0.75)[2])


def test_what_cannot_be_done_is_refused_before_scoring(predict, model, tmp_path, monkeypatch):
    monkeypatch.setattr(people, "MAX_CONTRIBUTIONS", 10)
    save_model(replace(load_model(tmp_path / "model.zip"), calibrated=False), tmp_path / "model.zip")
    for options, cause in {
        ("--explain", 3): "at most 2 contributors",
        ("--explain", -1): "explain",
        ("--prevalence", 1): "prevalence",
        ("--prevalence", 0.1): "no intercept",
    }.items():
        refused = predict(*options)
        assert refused.returncode == 2
        assert cause in " ".join(refused.stderr.split())
    assert not (tmp_path / "out" / "predictions.tsv").exists()
    with pytest.raises(InputError, match="limit is 10"):
        explain_people(model, cohort_of(variants(), DOSAGES), 5)


def test_inline_samples_are_explained_and_moved_to_a_prevalence(model):
    person = {"genotypes": {"rs1": "AA", "=rs2": "TC", "rs3": 0, "rs4": 0}, "covariates": {"age": 31}}
    nobody = {"values": [None] * 4, "covariates": {"age": None}}
    scorer = Scorer(model)
    answer = scorer.score(PredictRequest(samples=[nobody, person], explain=2, prevalence=0.2))
    unknown, known = answer.predictions
    assert (answer.threshold, unknown.risk, unknown.explanation) == (pytest.approx(0.2), pytest.approx(0.2), None)
    assert [(each.id, each.genotype, each.contribution) for each in known.explanation.contributions] == [
        ("rs1", "A/A", 1.5),
        ("=rs2", "C/T", -0.25),
    ]
    assert known.explanation.others == pytest.approx(-0.34)
    assert [known.explanation.log_odds, known.score] == pytest.approx([math.log(0.25) + 0.91] * 2)
    plain = scorer.score(PredictRequest(samples=[person])).predictions[0]
    assert (plain.score, plain.explanation) == (pytest.approx(0.91), None)
