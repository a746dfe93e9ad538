import json
import subprocess
import sys

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from app.cli.main import commands

METRICS = {"sensitivity", "specificity", "gini", "logloss", "auc", "mse", "accuracy", "precision", "f1", "mcc"}


def results(folder):
    return json.loads((folder / "metrics.json").read_text()), pd.read_csv(folder / "predictions.tsv", sep="\t")


def best_of(metrics):
    return next(model for model in metrics["models"] if model["name"] == metrics["best"])


def test_run_writes_metrics_that_follow_from_its_predictions(genorisk, small_files, tmp_path):
    done = genorisk("run", small_files.prefix, "--recipe", "linear", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    written = {"metrics.json", "predictions.tsv", "importance.tsv", "model.zip", "report.html"}
    assert {path.name for path in tmp_path.iterdir()} == written
    metrics, predictions = results(tmp_path)
    best = best_of(metrics)
    assert list(predictions) == ["sample", "partition", "label", "risk", "predicted"]
    assert (predictions.predicted == (predictions.risk >= best["threshold"])).all()
    assert best["validation"]["auc"] == max(it["validation"]["auc"] for it in metrics["models"] if not it["baseline"])
    for partition in ("validation", "test"):
        rows = predictions[predictions.partition == partition]
        assert set(best[partition]) == METRICS | {"n", "intervals"}
        assert set(best[partition]["intervals"]) == METRICS
        assert best[partition]["n"] == len(rows) == pytest.approx(60, abs=2)
        assert best[partition]["auc"] == pytest.approx(roc_auc_score(rows.label, rows.risk))
    assert f"{best['test']['auc']:.3f}" in done.stdout
    assert metrics["verdict"]["text"] in done.stdout


def test_with_folds_every_sample_is_tested_once_and_families_stay_together(genorisk, simulate, tmp_path):
    files = simulate(samples=400, variants=300, causal=3, relatives=0.8, missing_rate=0, seed=2)
    arguments = ("--phenotypes", files.phenotypes, "--groups", "family", "--folds", 4, "--set", "profile=none")
    assert genorisk("run", files.prefix, "--recipe", "linear", *arguments, "--out", tmp_path).returncode == 0
    metrics, predictions = results(tmp_path)
    people = pd.read_csv(files.phenotypes, sep="\t")
    assert predictions["sample"].tolist() == people.IID.tolist()
    assert set(predictions.partition) == {"test"}
    assert predictions.groupby(people.family).fold.nunique().max() == 1
    assert best_of(metrics)["test"]["auc"] == pytest.approx(roc_auc_score(predictions.label, predictions.risk))
    assert [fold["n"] for fold in best_of(metrics)["folds"]] == predictions.groupby("fold").size().tolist()


def test_folds_can_come_from_a_column(genorisk, small_files, tmp_path):
    people = pd.read_csv(small_files.phenotypes, sep="\t").assign(fold=lambda table: table.index % 3 + 1)
    people.to_csv(tmp_path / "folds.tsv", sep="\t", index=False)
    arguments = ("--phenotypes", tmp_path / "folds.tsv", "--fold-column", "fold", "--set", "thresholds=1e-3")
    assert genorisk("run", small_files.prefix, "--recipe", "linear", *arguments, "--out", tmp_path).returncode == 0
    predictions = results(tmp_path)[1]
    assert predictions.fold.tolist() == people.set_index("IID").fold[predictions["sample"]].tolist()


def test_a_threshold_that_selects_nothing_is_reported(genorisk, small_files, tmp_path):
    done = genorisk(
        "run", small_files.prefix, "--recipe", "linear", "--set", "thresholds=1e-3,1e-300", "--out", tmp_path
    )
    metrics = results(tmp_path)[0]
    assert [model["name"] for model in metrics["models"] if not model["baseline"]] == ["p<0.001 logistic"]
    assert metrics["skipped"] == [{"name": "p<1e-300", "reason": "No feature was selected."}]
    assert "p<1e-300: No feature was selected." in done.stderr


def test_with_nothing_selected_the_model_is_the_prevalence(genorisk, small_files, tmp_path):
    genorisk("run", small_files.prefix, "--recipe", "linear", "--set", "thresholds=1e-300", "--out", tmp_path)
    metrics, predictions = results(tmp_path)
    assert best_of(metrics)["test"]["auc"] == 0.5
    assert predictions.risk.tolist() == pytest.approx([0.4] * len(predictions), abs=0.01)


def test_a_recipe_file_is_run_and_the_seed_repeats_it(genorisk, small_files, tmp_path):
    (tmp_path / "mine.toml").write_text(
        '[[steps]]\nkind = "association"\nmax_variants = 7\n[[learners]]\nkind = "logistic"\n'
    )
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        genorisk(
            "run", small_files.prefix, "--recipe", tmp_path / "mine.toml", "--seed", seed, "--out", tmp_path / name
        )
    first, again, other = ((tmp_path / name / "model.zip").read_bytes() for name in "abc")
    assert first == again != other
    assert best_of(results(tmp_path / "a")[0])["features"] == 7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--recipe", "pretrem"), "no recipe 'pretrem'"),
        (("--recipe", "absent.toml"), "absent.toml"),
        (("--folds", "1"), "folds: Input should be greater than or equal to 2"),
        (("--seed", "many"), "seed: Input should be a valid integer"),
        (("--recipe", "preterm", "--set", "pretraining.rate=0.005"), "ADADELTA would ignore rate"),
        (("--label", "status"), "'status'"),
        (("--phenotypes", "absent.tsv"), "absent.tsv"),
    ],
)
def test_a_bad_request_exits_2_before_anything_is_written(genorisk, small_files, tmp_path, arguments, message):
    done = genorisk("run", small_files.prefix, *arguments, "--out", tmp_path / "out")
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_failed_run_leaves_earlier_results_whole(genorisk, small_files, tmp_path, monkeypatch):
    genorisk("run", small_files.prefix, "--recipe", "linear", "--set", "thresholds=1e-3", "--out", tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pipelines.report.page.write_page", full_disk)
    done = genorisk("run", small_files.prefix, "--recipe", "linear", "--set", "thresholds=1e-4", "--out", tmp_path)
    assert done.returncode == 1
    assert "No space left" in done.stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_help_describes_each_command_as_it_does_itself_and_imports_none():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "app", "--help"], capture_output=True, text=True, check=True
    )
    listed = dict(line.split(maxsplit=1) for line in done.stdout.partition("Commands:\n")[2].splitlines())
    assert {"run", "qc", "assoc", "epistasis", "predict", "simulate", "serve"} <= set(listed)
    for name, description in listed.items():
        assert commands.get_command(None, name).help.startswith(description.removesuffix("..."))
    assert "pydantic" not in done.stderr


def test_the_help_of_commands_imports_no_engine_kernel_or_plotting():
    script = "import sys; from app.cli.main import commands as c\n"
    script += "for name in c.list_commands(None): c.get_command(None, name)\nprint(*sys.modules)"
    imported = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "pipelines.tasks.train" in imported
    assert not imported & {"h2o", "torch", "numba", "matplotlib", "pandas", "sklearn", "dbos", "fastapi"}


def test_covariates_alone_compete_with_the_features(genorisk, small_files, tmp_path):
    arguments = ("--phenotypes", small_files.phenotypes, "--covariates", "genetic_value", "--set", "thresholds=0.5")
    genorisk("run", small_files.prefix, "--recipe", "linear", *arguments, "--out", tmp_path)
    models = {model["name"]: model for model in results(tmp_path)[0]["models"]}
    assert models["covariates-only"]["features"] == 0
    assert models["covariates-only"]["test"]["auc"] > 0.85


@pytest.mark.parametrize("words", ["assoc DATA --pcs 2", "epistasis DATA --chromosomes 1 --order 2", "simulate"])
def test_short_commands_import_no_slow_library(words, small_files, tmp_path):
    arguments = [small_files.prefix if word == "DATA" else word for word in words.split()]
    command = [sys.executable, "-X", "importtime", "-m", "app", *arguments, "--out", tmp_path]
    imported = set(subprocess.run(command, check=True, capture_output=True, text=True).stderr.split())
    assert "numba" in imported
    assert not imported & {"pandas", "matplotlib", "statsmodels", "scipy.stats", "sklearn"}
