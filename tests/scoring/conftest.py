import csv
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from pipelines.archive import load_model
from pipelines.data.cohort import Cohort, Samples
from pipelines.data.features import Features
from pipelines.data.matrix import PackedMatrix
from pipelines.data.roles import Roles, Subjects, assign_roles
from pipelines.data.training import CASE_CONTROL
from pipelines.fitted.linear import Linear
from pipelines.formats.load import read_dataset
from pipelines.formats.plink import write_plink
from pipelines.model import Model
from pipelines.runtime import Runtime
from pipelines.tasks.task import Inputs
from pipelines.tasks.train import TrainTask


@dataclass
class Trained:
    folder: Path
    model: Model
    training: Subjects
    new: Subjects
    """Other people of the same population, also written as the fileset `new`."""


@pytest.fixture(scope="session")
def trained(simulate, tmp_path_factory):
    files = simulate(samples=800, variants=2000, causal=8, heritability=0.8, missing_rate=0.004, ld_block=4, seed=3)
    folder = tmp_path_factory.mktemp("trained")
    everyone = assign_roles(read_dataset(files.prefix), Roles())
    training, new = everyone.take_rows(np.arange(600)), everyone.take_rows(np.arange(600, 799))
    write_plink(folder / "training", training.cohort, training.labels)
    write_plink(folder / "new", new.cohort, new.labels)
    task = TrainTask(recipe="linear", set={"association.thresholds": [0.05]})
    task.run(Inputs.of(read_dataset(folder / "training")), folder, Runtime())
    return Trained(folder, load_model(folder / "model.zip"), training, new)


@pytest.fixture(scope="session")
def variants():
    """`variants("rs1 1 100 A G", ...)`: id, chromosome, position, counted and other allele."""

    def build(*rows):
        ids, chrom, pos, counted, other = map(list, zip(*map(str.split, rows), strict=True))
        return Features.of(ids, chrom=chrom, pos=list(map(int, pos)), counted_allele=counted, other_allele=other)

    return build


@pytest.fixture(scope="session")
def cohort_of():
    def build(features, dosages, ids=None, **covariates):
        dosages = np.array(dosages, np.float32)
        samples = Samples.of(ids or [f"p{row}" for row in range(len(dosages))])
        return Cohort(samples, features, PackedMatrix.from_dosages(dosages), covariates)

    return build


@pytest.fixture(scope="session")
def model_of():
    """Feature `i` has weight `10 ** -i`, so the digits of a score are the dosages. Every training mean is 0.5."""

    def build(features, covariates=()):
        weights = 10.0 ** -np.arange(len(features) + len(covariates))
        missing = weights * 0.5
        linear = Linear(weights, 0 * weights, missing, 0.0)
        return Model("digits", features, np.full(len(features), 0.5), covariates, (linear,), CASE_CONTROL)

    return build


@pytest.fixture(scope="session")
def with_columns():
    def change(cohort, **columns):
        table = {**cohort.features.table.to_pydict(), **columns}
        return replace(cohort, features=Features.of(table.pop("id"), cohort.features.kind, **table))

    return change


@pytest.fixture(scope="session")
def read_rows():
    return lambda path: list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))
