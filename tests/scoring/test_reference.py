import zipfile
from dataclasses import replace

import numpy as np
import pytest

from pipelines.archive import save_model
from pipelines.data.cohort import Cohort, Samples
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix, PackedMatrix
from pipelines.formats.load import read_dataset
from pipelines.scoring.reference import remember_training


def seen(model, cohort):
    return model.predict(cohort).flags["seen_in_training"]


def named(cohort, ids):
    return replace(cohort, samples=Samples.of(list(ids)))


@pytest.fixture(scope="module")
def model(trained):
    return remember_training(trained.model, trained.training.cohort, 0)


def test_exactly_the_training_and_validation_rows_are_flagged(trained, read_rows):
    partitions = {row["sample"]: row["partition"] for row in read_rows(trained.folder / "predictions.tsv")}
    cohort = trained.training.cohort
    expected = [partitions.get(name) in ("train", "validation") for name in cohort.samples.id]
    assert seen(trained.model, cohort).tolist() == expected
    assert not seen(trained.model, trained.new.cohort).any()


def test_renamed_samples_are_recognised_even_when_genotyped_again(trained, model):
    cohort = named(trained.training.cohort, (f"renamed-{row}" for row in range(600)))
    assert seen(model, cohort).all()
    dosages, chance = cohort.matrix.dense(), np.random.default_rng(0).random(cohort.matrix.shape)
    dosages = np.where(chance < 0.005, np.nan, np.where(chance > 0.999, 1, dosages))
    assert seen(model, replace(cohort, matrix=PackedMatrix.from_dosages(dosages))).mean() > 0.98


def test_strangers_with_training_ids_are_not_flagged(trained, model):
    assert not seen(model, named(trained.new.cohort, trained.training.cohort.samples.id[:199])).any()


def test_a_known_id_is_confirmed_on_another_array(trained, model):
    kept = np.random.default_rng(0).random(2000) < 0.85
    assert seen(model, trained.training.cohort.take_columns(kept)).mean() > 0.98


@pytest.mark.parametrize(("spelling", "flagged"), [("{}", False), ("UKB-{}-x", True)])
def test_an_id_that_cannot_be_confirmed_counts_unless_it_is_a_running_number(trained, model_of, spelling, flagged):
    cohort = named(trained.training.cohort, map(spelling.format, range(600)))
    few = cohort.take_columns(slice(3))
    scores = remember_training(model_of(few.features), cohort, 0).predict(few)
    assert (scores.flags["seen_in_training"] == flagged).all()
    assert ("running number" in " ".join(scores.notes)) != flagged


@pytest.mark.parametrize("n_variants", [1, 2, 20, 70])
def test_row_numbers_raise_no_false_alarm_on_a_tiny_panel(model_of, cohort_of, n_variants):
    features, ids = Features.of([f"N{index}" for index in range(n_variants)]), list(map(str, range(1, 801)))
    random = np.random.default_rng(n_variants)
    training, other = (cohort_of(features, random.binomial(2, 0.3, (800, n_variants)), ids) for _ in range(2))
    model = remember_training(model_of(features), training, 0)
    assert not seen(model, other).any()
    assert seen(model, training).all() or n_variants < 20


def test_expression_samples_are_recognised_and_another_base_of_logs_is_flagged(model_of):
    genes = Features.of([f"gene{index}" for index in range(400)], "expression")
    values = np.random.default_rng(0).normal(8, 1, (80, 400))

    def cohort(rows, prefix):
        return Cohort(Samples.of([f"{prefix}{row}" for row in range(len(rows))]), genes, DenseMatrix.of(rows))

    model = remember_training(model_of(genes.take(slice(5))), cohort(values[:40], "a"), 0)
    flags = model.predict(cohort(values.round(4), "b")).flags
    assert flags["seen_in_training"].tolist() == [True] * 40 + [False] * 40
    assert not flags["expression_outlier"].any()
    assert model.predict(cohort(values * np.log(2), "c")).flags["expression_outlier"].all()


@pytest.mark.parametrize("n_trained", [1, 2])
def test_people_of_an_ancestry_that_training_lacked_are_flagged(simulate, model_of, n_trained):
    files = simulate(samples=900, variants=5000, ancestries=3, fst=0.12, ld_block=2, seed=2)
    dataset = read_dataset(files.prefix, files.phenotypes)
    known = np.isin(dataset.traits["ancestry"].values, ["A", "B"][:n_trained])
    training = known & (np.arange(900) % 4 > 0)
    model = remember_training(model_of(dataset.cohort.features.take(slice(3))), dataset.cohort.take_rows(training), 0)
    outside = model.predict(dataset.cohort).flags["ancestry_outlier"]
    assert outside[~known].mean() > 0.9
    assert outside[known].mean() < 0.01


def test_asians_are_outside_a_european_training_cohort(shared_data, model_of):
    dataset = read_dataset(shared_data / "plink/cc_chr10", shared_data / "plink/cc_chr10.samples.tsv")
    european = dataset.traits["stratum"].values == "CEU"
    training = european & (np.arange(1000) % 4 > 0)
    model = remember_training(model_of(dataset.cohort.features.take(slice(3))), dataset.cohort.take_rows(training), 0)
    flags = model.predict(named(dataset.cohort, map(str, range(1000)))).flags
    assert flags["ancestry_outlier"][~european].mean() > 0.9
    assert flags["ancestry_outlier"][european].mean() < 0.01
    assert (flags["seen_in_training"] == training).all()


def test_the_archive_is_repeatable_and_holds_no_id(trained, model, tmp_path):
    save_model(model, tmp_path / "first.zip")
    save_model(remember_training(trained.model, trained.training.cohort, 0), tmp_path / "second.zip")
    assert (tmp_path / "first.zip").read_bytes() == (tmp_path / "second.zip").read_bytes()
    with zipfile.ZipFile(tmp_path / "first.zip") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not [name for name in trained.training.cohort.samples.id if name.encode() in content]
