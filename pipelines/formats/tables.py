"""Genotype tables with one row per sample: GAMETES and PLINK .raw."""

from pathlib import Path

import numpy as np

from pipelines.data.cohort import Cohort, Samples, as_texts
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.features import Features
from pipelines.data.matrix import PackedMatrix


def read_table(path: Path) -> Dataset:
    import pandas as pd

    table = pd.read_csv(path, sep=r"\s+", dtype=str, keep_default_na=False)
    raw = "PHENOTYPE" in table
    ids = table["IID"].tolist() if raw else [str(row + 1) for row in range(len(table))]
    outcome = table.pop("PHENOTYPE" if raw else "Class")
    table = table.iloc[:, 5 if raw else 0 :]
    names = [name.rpartition("_")[0] if raw else name for name in table.columns]
    matrix = PackedMatrix.from_dosages(table.replace("NA", "nan").to_numpy(np.float32))
    trait = Trait(as_texts(outcome.tolist()), path.name, plink_coded=raw, in_data=True)
    return Dataset(Cohort(Samples.of(ids), Features.of(names), matrix), {"phenotype": trait}, format="table")
