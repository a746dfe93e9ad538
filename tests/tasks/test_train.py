import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from pipelines.archive import load_model
from pipelines.errors import InputError
from pipelines.evaluation.prevalence import at_prevalence, prevalence_of
from pipelines.formats.load import read_dataset
from pipelines.provenance import describe_study
from pipelines.report.study import study_sections
from pipelines.runtime import Runtime
from pipelines.scoring.mojo import fold_into_network
from pipelines.study import run_study
from pipelines.summary import leaderboard_rows, summarise
from pipelines.tasks.task import Inputs
from pipelines.tasks.train import TrainTask

QUICK = {"thresholds": [5e-4], "penalties": [0.1], "profile": "none"}
SITES = ("<b>north</b>", "$south$")


def train(dataset, out, **values):
    out.mkdir(exist_ok=True)
    task = TrainTask(**{"recipe": "linear", "set": QUICK, **values})
    task.check(Inputs.of(dataset))
    result = task.run(Inputs.of(dataset), out, Runtime())
    return result, json.loads((out / "metrics.json").read_text()), pd.read_csv(out / "predictions.tsv", sep="\t")


@pytest.fixture(scope="module")
def people(small_files):
    """The first 50 have no outcome, so that the study's rows are not the file's."""
    people = pd.read_csv(f"{small_files.prefix}.fam", sep=r"\s+", header=None, usecols=[1, 5], names=["IID", "status"])
    random = np.random.default_rng(0)
    people["site"], people["age"] = random.choice(SITES, len(people)), random.integers(20, 80, len(people))
    people["random"] = random.permutation(people.status)
    people.loc[:49, "status"] = -9
    return people


@pytest.fixture(scope="module")
def dataset(small_files, people, tmp_path_factory):
    path = tmp_path_factory.mktemp("people") / "people.tsv"
    people.to_csv(path, sep="\t", index=False)
    return read_dataset(small_files.prefix, path)


@pytest.fixture(scope="module")
def plain(dataset, tmp_path_factory):
    out = tmp_path_factory.mktemp("plain")
    return out, *train(dataset, out, label="status", covariates=("site",), folds=3)


@pytest.fixture(scope="module")
def moved(dataset, tmp_path_factory):
    out = tmp_path_factory.mktemp("moved")
    settings = {"label": "status", "covariates": ("site",), "folds": 3}
    return out, *train(dataset, out, **settings, prevalence=0.02, subgroups=("age", "site"))


def test_a_strong_signal_adds_and_the_jobs_summary_says_so(plain):
    _, result, metrics, _ = plain
    verdict = metrics["verdict"]
    assert result.summary["verdict"] == {"code": "adds", "text": verdict["text"]}
    baselines = {model["name"] for model in metrics["models"] if model["baseline"]}
    assert {comparison["name"] for comparison in verdict["comparisons"]} == baselines - {verdict["model"]}
    assert len(result.table) == len(metrics["models"])


def test_random_labels_show_no_signal(dataset, tmp_path):
    result, *_ = train(dataset, tmp_path, label="random", folds=3, set={**QUICK, "thresholds": [0.05]})
    assert result.summary["verdict"]["code"] == "no_signal"
    assert "no signal" in result.summary["verdict"]["text"]


def test_a_search_is_ranked_by_inner_folds(dataset):
    task = TrainTask(recipe="auto", label="status", set={"routes": ["ridge", "top-ridge"], "profile": "none"})
    study = run_study(task.subjects(dataset), task.resolved_recipe())
    metrics = summarise(study)
    ranked = leaderboard_rows(metrics)
    assert [row["inner auc"] for row in ranked[1:]] == sorted((row["inner auc"] for row in ranked[1:]), reverse=True)
    assert "best" in ranked[0]["model"] and sum("baseline" in row["model"] for row in ranked) == 2
    sections = study_sections(study, metrics, describe_study(study, task.model_dump(mode="json"), dataset))
    assert "ranked in inner folds" in sections[-2].text and "validation samples" not in sections[-2].text


def test_asthma_genotypes_add_nothing_to_the_country(shared_data, tmp_path):
    dataset = read_dataset(shared_data / "plink" / "asthma", shared_data / "plink" / "asthma.samples.tsv")
    result, *_ = train(dataset, tmp_path, covariates=("country",), set={})
    assert "the genotypes add nothing" in result.summary["verdict"]["text"]


def test_subgroups_are_those_of_the_right_people(plain, moved, people):
    assert {row["column"] for row in plain[2]["subgroups"]} == {"sex", "site"}
    _, _, metrics, predictions = moved
    joined = predictions.merge(people, left_on="sample", right_on="IID")
    youngest = metrics["subgroups"][0]
    rows = joined[joined.age <= int(youngest["subgroup"].removeprefix("up to "))]
    assert (youngest["n"], youngest["cases"]) == (len(rows), rows.label.sum())
    assert youngest["auc"] == pytest.approx(roc_auc_score(rows.label, rows.risk), abs=0.04)


def test_a_prevalence_moves_risks_but_no_call_or_metric(plain, moved):
    (_, _, before, old), (_, _, after, new) = plain, moved
    shift = logit(0.02) - logit(after["prevalence"]["cohort"])
    assert logit(new.risk.to_numpy()) == pytest.approx(logit(old.risk.to_numpy()) + shift, abs=1e-4)
    assert (new.predicted == old.predicted).all()
    assert [model["test"] for model in after["models"]] == [model["test"] for model in before["models"]]
    assert after["calibration"] == before["calibration"]
    best = next(model for model in after["models"] if model["name"] == after["best"])
    thresholds = np.array([fold["threshold"] for fold in best["folds"]])
    assert (new.predicted == (new.risk >= thresholds[new.fold - 1])).all()
    assert 0.02 < after["prevalence"]["ppv"] < best["test"]["precision"]


def test_the_stored_model_is_at_the_prevalence_and_can_be_moved_again(plain, moved, dataset):
    before, after = (load_model(run[0] / "model.zip") for run in (plain, moved))
    cohort = TrainTask(recipe="linear", label="status", covariates=("site",)).subjects(dataset).cohort
    old, new = before.predict(cohort), after.predict(cohort)
    assert prevalence_of(after) == pytest.approx(0.02)
    assert new.score == pytest.approx(old.score + logit(0.02) - logit(prevalence_of(before)))
    assert (new.predicted == old.predicted).all()
    back = at_prevalence(after, prevalence_of(before))
    assert (back.predict(cohort).risk, back.threshold) == (pytest.approx(old.risk), pytest.approx(before.threshold))
    with pytest.raises(InputError, match="does not record the share of cases"):
        at_prevalence(replace(before, forms=before.forms[:-1]), 0.1)


def test_a_moved_network_is_exported_at_its_prevalence(dataset, tmp_path):
    train(dataset, tmp_path, label="status", prevalence=0.02)
    model = load_model(tmp_path / "model.zip")
    network, means = fold_into_network(model)
    inputs = np.random.default_rng(0).integers(3, size=(20, len(means))).astype(np.float32)
    assert network.apply(inputs - means) == pytest.approx(model.apply(inputs)[0].probabilities, rel=1e-3)


def test_risks_of_balanced_uncalibrated_rows_refer_to_the_cohort_until_moved(tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "levels.csv"
    labels = (np.arange(1000) < 200).astype(int)
    pd.DataFrame(random.normal(size=(1000, 3)) + labels[:, None] / 2).add_prefix("gene").assign(label=labels).to_csv(
        path, index=False
    )
    recipe = {"steps": [{"kind": "balance"}], "learners": [{"kind": "logistic"}], "calibrate": False}
    _, metrics, predictions = train(
        read_dataset(path), tmp_path / "out", recipe=recipe, set={}, folds=2, prevalence=0.02
    )
    assert metrics["calibration"]["mean_risk"] == pytest.approx(0.2, abs=0.03)
    assert np.average(predictions.risk, weights=np.where(labels, 0.02 / 0.2, 0.98 / 0.8)) == pytest.approx(
        0.02, abs=0.005
    )


def test_provenance_hashes_the_bed_file_and_the_outcome(plain, moved, small_files):
    first, second = (load_model(run[0] / "model.zip").provenance for run in (plain, moved))
    assert first["data"]["values_sha256"] == hashlib.sha256(Path(f"{small_files.prefix}.bed").read_bytes()).hexdigest()
    assert (first["data"], first["analysed"]) == (second["data"], second["analysed"])
    assert first["analysed"]["samples"] == 551


def test_the_report_opens_with_the_verdict_and_ends_with_methods_and_provenance(moved):
    out, _, metrics, _ = moved
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.goto((out / "report.html").as_uri(), timeout=120_000)
        titles, sections = page.locator("h2").all_inner_texts(), page.locator("section").all_inner_texts()
        drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    text = dict(zip(titles, sections, strict=True))
    assert (titles[:2], titles[-2:]) == (["Verdict", "Leaderboard"], ["Methods", "Provenance"])
    assert metrics["verdict"]["text"] in text["Verdict"] and SITES[0] in text["Subgroups"]
    for fact in ("3-fold cross-validation", "551 had a known outcome", "p below 0.0005", "prevalence of 2%", "seed 0"):
        assert fact in text["Methods"]
    assert len(drawn) >= 4 and all(drawn)


@pytest.fixture(scope="module")
def tumours(tmp_path_factory):
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("tumours") / "tumours.csv"
    kinds = np.arange(90) % 3
    table = pd.DataFrame(random.normal(size=(90, 12)) + 2 * np.eye(3, 12)[kinds]).add_prefix("gene")
    table.assign(label=np.array(["A", "B", "C"])[kinds], batch=np.arange(90) // 45).to_csv(path, index=False)
    return read_dataset(path), {"recipe": {"learners": [{"kind": "logistic"}]}, "set": {}, "folds": 3}


def test_several_classes_get_a_verdict_calibration_and_subgroups(tumours, tmp_path):
    dataset, settings = tumours
    _, metrics, predictions = train(dataset, tmp_path, **settings, subgroups=("batch",))
    assert metrics["verdict"]["code"] == "adds" and "expression levels" in metrics["verdict"]["text"]
    assert metrics["calibration"]["observed"] == (predictions.predicted == predictions.label).mean()
    assert [(row["subgroup"], row["n"]) for row in metrics["subgroups"]] == [("0", 45), ("1", 45)]
    assert "batch" not in load_model(tmp_path / "model.zip").features.texts("id")
    assert "30 C, 30 B and 30 A" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("values", "message"),
    [({"prevalence": 0.1}, "has 3 classes"), ({"subgroups": ("weight",)}, "There is no column 'weight'")],
)
def test_what_cannot_be_reported_is_refused_before_training(tumours, values, message):
    dataset, settings = tumours
    with pytest.raises(InputError, match=message):
        TrainTask(**settings, **values).check(Inputs.of(dataset))
