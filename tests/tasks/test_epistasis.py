"""`genorisk epistasis`, and the recipes `mdr` and `dpeh`, as commands."""

import json
from concurrent.futures import CancelledError

import numpy as np
import pandas as pd
import pytest

from pipelines.formats.load import read_dataset
from pipelines.runtime import Runtime
from pipelines.tasks.epistasis import EpistasisTask
from pipelines.tasks.task import Inputs
from pipelines.tasks.train import TrainTask

ORACLE_AUC = {
    "2way_20snp_h0.4": 0.868,
    "2way_20snp_h0.05": 0.604,
    "2way_1000snp_h0.4": 0.864,
    "2way_het50_20snp": 0.787,
    "3way_20snp_h0.2": 0.758,
}
TABLE_ONLY = '[[steps]]\nkind = "epistasis"\n[[steps]]\nkind = "subtypes"\n[[learners]]\nkind = "genotype_table"\n'


@pytest.fixture(scope="module")
def pair(simulate):
    return simulate(samples=1200, variants=30, epistasis=2, epistasis_heritability=0.3)


@pytest.fixture
def disguised(shared_data, tmp_path, name):
    """A GAMETES file with its columns shuffled and renamed, and its true sets under their new names."""
    table = pd.read_table(shared_data / "gametes" / f"{name}.tsv.gz")
    shuffled = np.random.default_rng(0).permutation(table.columns.drop("Class"))
    names = {old: f"s{index}" for index, old in enumerate(shuffled)}
    table[[*shuffled, "Class"]].rename(columns=names).to_csv(tmp_path / "data.tsv", sep="\t", index=False)
    truth = pd.read_table(shared_data / "gametes" / "truth.tsv", index_col="file").true_snps[f"{name}.tsv.gz"]
    return tmp_path / "data.tsv", {frozenset(names[old] for old in each.split(",")) for each in truth.split(";")}


def as_sets(column):
    return {frozenset(ids.split(",")) for ids in column}


def best_auc(folder):
    metrics = json.loads((folder / "metrics.json").read_text())
    return next(model["test"]["auc"] for model in metrics["models"] if model["name"] == metrics["best"])


def test_the_command_ranks_the_true_pair_first_and_draws_it(genorisk, pair, tmp_path):
    assert genorisk("epistasis", pair.prefix, "--out", tmp_path).returncode == 0
    listed, truth = pd.read_table(tmp_path / "interactions.tsv"), as_sets(pd.read_table(pair.interactions).variants)
    assert as_sets(listed.variants[listed.p < 0.05]) == as_sets(listed.variants[:1]) == truth
    assert listed.p.is_monotonic_increasing
    summary = json.loads((tmp_path / "epistasis.json").read_text())
    assert (summary["orders"], set(map(frozenset, summary["interactions"]))) == ([2, 3], truth)
    assert (tmp_path / "report.html").read_text().count("<img") == 3


def test_a_search_over_budget_is_refused_before_anything_is_written(genorisk, small_files, tmp_path):
    result = genorisk("epistasis", small_files.prefix, "--order", 3, "--budget", 1, "--out", tmp_path / "out")
    assert result.returncode == 2
    assert "chromosomes, regions, variants or min_maf" in " ".join(result.stderr.split())
    assert not (tmp_path / "out").exists()


def test_constant_variants_give_an_empty_list(genorisk, tmp_path):
    (tmp_path / "data.tsv").write_text("a\tb\tc\tClass\n" + "0\t1\t2\t0\n0\t1\t2\t1\n" * 10)
    assert genorisk("epistasis", tmp_path / "data.tsv", "--out", tmp_path).returncode == 0
    assert pd.read_table(tmp_path / "interactions.tsv").empty


def test_a_search_reports_the_time_left_and_can_be_cancelled(small_files, tmp_path):
    reached = []

    def cancel(fraction, message):
        if message.startswith("Searching triples: about"):
            reached.append(fraction)
            raise CancelledError

    with pytest.raises(CancelledError):
        EpistasisTask(order=3).run(Inputs.of(read_dataset(small_files.prefix)), tmp_path, Runtime(cancel))
    assert 0 < reached[0] < 0.1


def test_mdr_chooses_the_true_pair_in_every_fold_and_its_model_scores(genorisk, pair, tmp_path):
    assert genorisk("run", pair.prefix, "--recipe", "mdr", "--covariates", "sex", "--phenotypes", pair.phenotypes,
                    "--out", tmp_path).returncode == 0  # fmt: skip
    findings = json.loads((tmp_path / "metrics.json").read_text())["findings"]
    [chosen] = [row for finding in findings if finding["title"] == "MDR" for row in finding["table"] if row["chosen"]]
    assert as_sets([chosen["variants"]]) == as_sets(pd.read_table(pair.interactions).variants)
    assert chosen["consistency"] == "5/5"
    assert best_auc(tmp_path) > 0.7
    arguments = tmp_path / "model.zip", pair.prefix, "--phenotypes", pair.phenotypes
    assert genorisk("predict", *arguments, "--out", tmp_path / "again").returncode == 0
    first, again = (pd.read_table(folder / "predictions.tsv") for folder in (tmp_path, tmp_path / "again"))
    np.testing.assert_allclose(again.set_index("sample").risk[first["sample"]], first.risk, atol=1e-6)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * ("1000snp" in name)) for name in ORACLE_AUC]
)
def test_gametes_sets_rank_first_and_their_tables_reach_the_oracle(genorisk, disguised, name, tmp_path):
    data, truth = disguised
    assert genorisk("epistasis", data, "--out", tmp_path).returncode == 0
    assert as_sets(pd.read_table(tmp_path / "interactions.tsv").variants[: len(truth)]) == truth
    (tmp_path / "table.toml").write_text(TABLE_ONLY)
    assert genorisk("run", data, "--recipe", tmp_path / "table.toml", "--folds", 5, "--out", tmp_path).returncode == 0
    assert best_auc(tmp_path) > ORACLE_AUC[name] - 0.03


@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("name", ORACLE_AUC)
def test_dpeh_reaches_the_oracle_on_gametes(genorisk, disguised, name, tmp_path):
    assert genorisk("run", disguised[0], "--recipe", "dpeh", "--folds", 5, "--out", tmp_path).returncode == 0
    assert best_auc(tmp_path) > ORACLE_AUC[name] - 0.03


def test_a_small_dpeh_network_learns_a_pure_interaction_with_subtypes(pair, h2o_address, tmp_path):
    task = TrainTask(recipe="dpeh", set={"hidden": [128, 64, 16], "subtypes.count": 2, "split.test": 0.3})
    task.run(Inputs.of(read_dataset(pair.prefix)), tmp_path, Runtime(h2o=h2o_address))
    aucs = {
        model["name"]: model["test"]["auc"] for model in json.loads((tmp_path / "metrics.json").read_text())["models"]
    }
    assert aucs["128-64-16"] > aucs["genotype-table"] - 0.04 > 0.68
    predictions = pd.read_table(tmp_path / "predictions.tsv")
    np.testing.assert_allclose(predictions.risk, 1 - predictions.p_control, atol=1e-6)
    assert {"p_subtype 1", "p_subtype 2"} < set(predictions)
