import json

import numpy as np
import pandas as pd
import pytest

from benchmarks import measure, preterm_table2
from pipelines.data.matrix import PackedMatrix
from pipelines.formats.load import read_dataset
from pipelines.formats.options import ReadOptions
from pipelines.formats.plink import BED_MAGIC
from pipelines.runtime import Runtime
from pipelines.tasks.audit import AuditTask
from pipelines.tasks.task import Inputs

QUICK = ["--recipe", "linear", "--set", "thresholds=[0.05,0.005]", "--set", "penalties=0.3"]
NO_SELECTION = {"steps": [{"kind": "log_transform"}], "learners": [{"kind": "logistic", "penalties": 0.3}]}


@pytest.fixture
def audit(genorisk, tmp_path):
    def run(*arguments):
        done = genorisk("audit", *arguments, "--out", tmp_path / "out")
        assert done.returncode == 0, done.stderr
        figures = json.loads((tmp_path / "out" / "audit.json").read_text())
        assert all(sentence in done.stderr for sentence in figures["sentences"])
        return figures

    return run


def run_task(dataset, out, runtime=None, **settings):
    task = AuditTask.parse(settings)
    task.check(Inputs.of(dataset))
    task.run(Inputs.of(dataset), out, runtime or Runtime())
    return json.loads((out / "audit.json").read_text())


def write_table(path, values, **columns):
    genes = pd.DataFrame(values, columns=[f"gene{number}" for number in range(values.shape[1])])
    ids = {"sample": [f"s{number}" for number in range(len(values))]}
    pd.concat([pd.DataFrame({**ids, **columns}), genes], axis=1).to_csv(path, index=False, float_format="%.3f")
    return path


def test_the_sentences_say_when_the_covariates_explain_the_auc(tmp_path):
    random = np.random.default_rng(0)
    labels = np.arange(200) % 2
    age = 2 * labels + random.normal(size=200)
    table = write_table(tmp_path / "levels.csv", random.normal(size=(200, 20)), label=labels, age=age)
    dataset = read_dataset(table, options=ReadOptions(trait_columns=["age"]))
    sentences = run_task(dataset, tmp_path, recipe=NO_SELECTION, covariates=["age"], folds=2, permutations=1)[
        "sentences"
    ]
    assert sentences[0].endswith("it may all be owed to the covariates.")
    assert "covariates alone reach AUC 0.9" in sentences[-2] and "not clearly better" in sentences[-2]


def test_random_labels_look_predictable_only_in_the_leaky_order(audit, simulate, tmp_path):
    figures = audit(simulate(samples=400, variants=4000, causal=0, ld_block=1).prefix, *QUICK)
    assert min(figures["leaky_auc"], figures["permuted_leaky_auc"]) > 0.85
    for name in ("honest", "permuted", "missingness", "missing_rate", "pcs"):
        assert figures[f"{name}_auc"] == pytest.approx(0.5, abs=0.1), name
    assert figures["concerns"] == ["no_signal"]
    assert figures["leak"] == {"steps": ["variant_qc", "association"], "screened": None}
    assert (figures["test_sets"], figures["permutations"]["count"], figures["permutation_p"]) == (5, 2, None)
    assert (figures["batch_auc"], figures["relatives_across_partitions"]) == (None, 0)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["audit.json", "report.html"]
    assert "LEAKY" in (tmp_path / "out" / "report.html").read_text()


def test_the_honest_auc_is_that_of_a_run_and_real_signal_is_believed(audit, genorisk, small_files, tmp_path):
    figures = audit(small_files.prefix, *QUICK, "--folds", 3, "--seed", 4)
    genorisk("run", small_files.prefix, *QUICK, "--folds", 3, "--seed", 4, "--out", tmp_path / "run")
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    by_name = {model["name"]: model["test"]["auc"] for model in metrics["models"]}
    assert figures["honest_auc"] == pytest.approx(by_name[metrics["best"]])
    assert all(row["honest_auc"] == pytest.approx(by_name[row["name"]]) for row in figures["candidates"])
    assert figures["honest_auc"] > 0.7 > 0.6 > figures["permuted_auc"]
    assert figures["sentences"][0].endswith("That is the figure to believe.")


def test_missing_calls_batch_and_ancestry_are_each_caught(audit, simulate, tmp_path):
    files = simulate(samples=400, variants=1500, causal=0, ancestries=2, ancestry_effect=2, ld_block=1)
    dataset, random = read_dataset(files.prefix), np.random.default_rng(0)
    case, dosages = dataset.traits["phenotype"].values == "2", dataset.cohort.matrix.dense()
    # Each class loses as many calls, so only the pattern tells.
    for rows, columns in ((case, slice(0, 20)), (~case, slice(20, 40))):
        dosages[rows, columns] = np.where(random.random((rows.sum(), 20)) < 0.2, np.nan, dosages[rows, columns])
    files.prefix.with_suffix(".bed").write_bytes(BED_MAGIC + PackedMatrix.from_dosages(dosages).stored.tobytes())
    plates = np.where(case ^ (random.random(400) < 0.15), "<b>", "other")
    pd.DataFrame({"IID": dataset.cohort.samples.id, "Plate": plates}).to_csv(tmp_path / "plates.csv", index=False)
    figures = audit(files.prefix, *QUICK, "--folds", 3, "--permutations", 1, "--phenotypes", tmp_path / "plates.csv")
    assert figures["missingness_auc"] > 0.9 > 0.6 > figures["missing_rate_auc"]
    assert (figures["batch_column"], figures["batch_auc"]) == ("Plate", pytest.approx(0.85, abs=0.06))
    assert figures["intervals"]["pcs_auc"][0] > 0.7
    assert {"missingness", "batch", "pcs"} <= set(figures["concerns"])
    assert "figure to believe" not in figures["sentences"][0]


def test_families_are_counted_across_the_users_split_ours_and_a_random_one(simulate, tmp_path):
    files = simulate(samples=240, variants=3000, causal=0, relatives=0.5, ld_block=1)
    table = pd.read_csv(files.phenotypes, sep="\t")
    table.assign(fold=table.groupby("FID").cumcount().add(table.groupby("FID").ngroup()) % 2).to_csv(
        tmp_path / "folds.csv", index=False
    )
    dataset = read_dataset(files.prefix, tmp_path / "folds.csv")
    figures = run_task(dataset, tmp_path, recipe=NO_SELECTION, fold_column="fold", permutations=1)
    relatives, splits = figures["relatives"], figures["relatives"]["splits"]
    # Thirty families of four; the parents are unrelated, and the column puts two members on each side.
    assert (relatives["pairs"]["same family id"], relatives["pairs"]["first-degree relatives"]) == (180, 150)
    assert (splits["given"]["divided_pairs"]["same family id"], figures["relatives_across_partitions"]) == (120, 120)
    assert splits["ours"]["with_a_relative_across"] == 0
    assert splits["random"]["divided_pairs"]["same family id"] == pytest.approx(90, abs=25)
    assert "relatives_divided" in figures["concerns"]


def test_permuted_labels_expose_folds_that_divide_donors(tmp_path):
    random, donor = np.random.default_rng(0), np.repeat(np.arange(40), 3)
    values = 8 + random.normal(size=(40, 200))[donor] + random.normal(0, 0.3, (120, 200))
    values[random.random(values.shape) < 0.01] = np.nan
    table = write_table(tmp_path / "genes.csv", values, label=donor % 2, donor=donor, fold=np.arange(120) % 3)
    dataset, settings = read_dataset(table), {"recipe": NO_SELECTION, "permutations": 2}
    divided = run_task(dataset, tmp_path, fold_column="fold", **settings)
    assert min(divided["honest_auc"], divided["permuted_auc"]) > 0.9
    assert divided["concerns"][:2] == ["permuted_above_chance", "relatives_divided"]
    assert "Do not rely on it" in divided["sentences"][0]
    whole = run_task(dataset, tmp_path, folds=3, batch="donor", **settings)
    assert whole["concerns"] == ["no_signal"]
    assert "shares a batch" in whole["skipped"]["batch_auc"]


def test_counts_of_three_classes_get_a_plain_screen_when_the_recipe_selects_nothing(tmp_path):
    counts = np.random.default_rng(0).negative_binomial(5, 0.01, (120, 1500))
    table = write_table(tmp_path / "counts.csv", counts, label=np.tile(["lung", "liver", "skin"], 40))
    figures = run_task(read_dataset(table), tmp_path, recipe=NO_SELECTION, folds=3, permutations=1)
    assert figures["leak"] == {"steps": [], "screened": 150}
    assert "150 most associated features" in figures["sentences"][2]
    assert figures["leaky_auc"] > 0.85 > 0.62 > max(figures["honest_auc"], figures["permuted_auc"])
    assert figures["skipped"]["missingness_auc"] == "No value is missing."


def test_a_search_is_fooled_by_the_screen_although_its_own_folds_are_honest(simulate, tmp_path):
    dataset = read_dataset(simulate(samples=300, variants=3000, causal=0, ld_block=1).prefix)
    figures = run_task(dataset, tmp_path, recipe="auto", set={"routes": "ridge"}, folds=2, permutations=1)
    assert figures["leak"] == {"steps": ["variant_qc"], "screened": 300}
    assert figures["leaky_auc"] > 0.85 > 0.6 > max(figures["honest_auc"], figures["permuted_auc"])
    assert "polygenic-score" in [row["name"] for row in figures["candidates"]]


def test_enough_permutations_give_a_p_value_and_a_request_to_finish_stops_them(tmp_path):
    labels = np.arange(80) % 2
    values = 8 + np.random.default_rng(0).normal(size=(80, 6)) + 1.5 * labels[:, None]
    dataset = read_dataset(write_table(tmp_path / "genes.csv", values, label=labels))
    settings = {"recipe": NO_SELECTION, "folds": 2, "permutations": 19}
    figures = run_task(dataset, tmp_path, **settings)
    assert figures["permutation_p"] == 1 / 20
    assert figures["permuted_auc"] == pytest.approx(np.mean(figures["permutations"]["aucs"]))
    assert len(set(figures["permutations"]["aucs"])) > 15
    finished = run_task(dataset, tmp_path, Runtime(asked_to_finish=lambda: True), **settings)
    assert finished["permutations"]["aucs"] == figures["permutations"]["aucs"][:1]


def test_an_audit_on_h2o_leaves_nothing_on_the_cluster(small_dataset, h2o_address, tmp_path):
    from pipelines.engines.h2o.connection import Connection

    runtime = Runtime(h2o=h2o_address, flow_name="audit")
    settings = {"thresholds": [0.01], "epochs": 2}
    figures = run_task(
        small_dataset, tmp_path, runtime, recipe="preterm-baseline", set=settings, holdout=True, permutations=1
    )
    assert (figures["test_sets"], len(figures["candidates"])) == (1, 1)
    with Connection(h2o_address()) as connection:
        assert not [key for kind in ("Models", "Frames") for key in connection.keys(kind) if runtime.job in key]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--batch", "lot"], "no column 'lot'"),
        (["--holdout", "--folds", 3], "only one of holdout"),
        (["--permutations", 0], "permutations"),
        (["--screened", 10], "own step 'association'"),
        (["--fold-column", "liability"], "2 to 100 folds"),
    ],
)
def test_bad_requests_are_refused_before_any_work(genorisk, small_files, tmp_path, arguments, message):
    data = [small_files.prefix, "--phenotypes", small_files.phenotypes]
    done = genorisk("audit", *data, *QUICK, *arguments, "--out", tmp_path / "out")
    assert (done.returncode, message in done.stderr, (tmp_path / "out").exists()) == (2, True, False)


def test_table_2_rises_with_the_threshold_on_random_labels(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(measure, "WORK", tmp_path)
    preterm_table2.main(["--size", "small", "--recipe", "linear", "--folds", "2", "--out", str(tmp_path)])
    rows = {row["name"].split()[0]: row for row in json.loads((tmp_path / "audit.json").read_text())["candidates"]}
    leaky = [rows[f"p<{threshold}"]["leaky_auc"] for threshold in (0.0005, 0.005, 0.05)]
    assert leaky == sorted(leaky)
    assert leaky[-1] > 0.9 > 0.6 > rows["p<0.05"]["honest_auc"]
    assert f"{leaky[-1]:.4g}" in capsys.readouterr().out
