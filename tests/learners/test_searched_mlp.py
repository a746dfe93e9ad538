import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import log_loss

from pipelines.data.roles import Roles, assign_roles
from pipelines.errors import InputError
from pipelines.fitted.form import apply_all
from pipelines.formats.load import read_dataset
from pipelines.learners.searched_mlp import PAPER_CHOICES, SearchedMlp
from pipelines.runtime import Runtime
from pipelines.split import Split

SMALL = {"layers": 2, "width": 16, "dropout": 0.2, "epochs": 6, "batch_size": 64, "learning_rate": 0.01}


@pytest.fixture(scope="module")
def training(simulate):
    pytest.importorskip("torch")
    files = simulate(samples=500, variants=20, causal=4, heritability=0.9, ld_block=1, seed=3)
    rows = np.arange(500)
    return Split(rows[:380], rows[380:], rows[:0]).training(assign_roles(read_dataset(files.prefix), Roles()), 0)


def fit(training, **settings):
    [fitted] = SearchedMlp(**{**SMALL, **settings}).fit(training, Runtime())
    return fitted


def test_the_default_grid_is_table_2_with_the_papers_choices_first():
    choices = SearchedMlp().choices(0)
    assert len(set(choices)) == len(choices) == 6912
    assert tuple(choices[:4]) == PAPER_CHOICES
    assert choices == SearchedMlp().choices(0) != SearchedMlp().choices(1)
    assert SearchedMlp(search="grid").round_sizes(3) == [6912] * 3


def test_a_fixed_setting_holds_for_the_papers_choices_too():
    assert {choice.width for choice in SearchedMlp(width=32).choices(0)} == {32}


def test_the_budget_is_never_exceeded():
    assert SearchedMlp().round_sizes(3) == [8, 4, 2]
    assert all(sum(SearchedMlp(max_networks=most).round_sizes(3)) <= most for most in range(60))


def test_an_endless_grid_is_refused():
    with pytest.raises(InputError, match="combinations, and the limit is 100,000"):
        SearchedMlp.parse({"width": list(range(1, 100))})


@pytest.mark.parametrize(
    ("activation", "optimiser"), [("sigmoid", "rmsprop"), ("tanh", "nadam"), ("rectifier", "adam"), ("tanh", "sgd")]
)
def test_the_stored_network_is_the_one_that_torch_trained(training, activation, optimiser):
    fitted = fit(training, activation=activation, optimiser=optimiser, layers=3)
    risks = apply_all(fitted.forms, training.validation.matrix.dense())
    lowest = min(row["validation_logloss"] for row in fitted.history)
    assert log_loss(training.validation_labels, risks) == pytest.approx(lowest, abs=1e-5)
    assert {layer.activation for layer in fitted.forms[1].layers} <= {"tanh", "rectifier", None}


@pytest.mark.parametrize("search", [{"search": "grid"}, {"max_networks": 7}])
def test_the_search_passes_over_rates_that_learn_nothing(training, search):
    fitted = fit(training, activation="tanh", optimiser="adam", learning_rate=[1e-9, 1e-8, 0.01], **search)
    table = fitted.findings[0].table
    assert table[0]["learning_rate"] == 0.01
    assert [row["folds"] for row in table] == ([3, 3, 3] if "search" in search else [3, 3, 1])
    assert min(row["validation_logloss"] for row in fitted.history) < 0.55


def test_only_the_final_network_has_a_live_curve(training):
    live = []
    [fitted] = SearchedMlp(**SMALL, max_networks=6).fit(training, Runtime(on_epoch=lambda _, row: live.append(row)))
    assert live == fitted.history


def test_with_one_group_there_is_no_search(training):
    [finding] = fit(replace(training, groups=np.zeros(380, int))).findings
    assert finding.text.startswith("No search was run")
    assert [row["activation"] for row in finding.table] == ["tanh"]


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_the_recipe_predicts_mice_of_unseen_families(genorisk, shared_data, tmp_path):
    pytest.importorskip("torch")
    mice = shared_data / "plink" / "hs_mice"
    by_family = ["--phenotypes", f"{mice}.samples.tsv", "--groups", "family", "--folds", 5]
    assert genorisk("run", mice, "--recipe", "jmi-mlp", *by_family, "--out", tmp_path).returncode == 0
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert next(model for model in metrics["models"] if model["name"] == metrics["best"])["test"]["auc"] >= 0.68
