"""The folder in which the service keeps a dataset, converted once and then only mapped."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pyarrow as pa

from pipelines.data.cohort import Cohort, Samples, as_texts
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix, PackedMatrix
from pipelines.errors import InputError
from pipelines.threads import blocks

FORMAT_VERSION = 1


def save_dataset(dataset: Dataset, folder: Path) -> None:
    cohort, matrix = dataset.cohort, dataset.cohort.matrix
    is_packed = isinstance(matrix, PackedMatrix)
    folder.mkdir(parents=True, exist_ok=True)
    # Written, not mapped: a full disk is then an error instead of a bus fault.
    with (folder / "matrix.bin").open("wb") as file:
        for block in blocks(len(cohort.features), matrix.block_size):
            part = matrix.take_columns(block)
            values = part.compact().stored if isinstance(part, PackedMatrix) else part.dense().T
            file.write(np.ascontiguousarray(values).data)
    with pa.ipc.new_file(str(folder / "features.arrow"), cohort.features.table.schema) as writer:
        writer.write_table(cohort.features.table)
    description = {
        "format_version": FORMAT_VERSION,
        "packed": is_packed,
        "feature_kind": cohort.features.kind,
        "source_format": dataset.format,
        "notes": dataset.notes,
        "samples": asdict(cohort.samples),
        "traits": {name: asdict(trait) for name, trait in dataset.traits.items()},
    }
    (folder / "dataset.json").write_text(json.dumps(description, default=np.ndarray.tolist), "utf-8")


def open_dataset(folder: Path) -> Dataset:
    description = json.loads((folder / "dataset.json").read_text("utf-8"))
    if description["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder.name}: this dataset was stored by a newer genorisk; upgrade to open it.")
    columns = description["samples"]
    sex = np.array(columns.pop("sex"), np.int8)
    samples = Samples(sex=sex, **{name: as_texts(values) for name, values in columns.items()})
    table = pa.ipc.open_file(pa.memory_map(str(folder / "features.arrow"))).read_all()
    stored = np.memmap(folder / "matrix.bin", np.uint8, "r").reshape(table.num_rows, -1)
    matrix = PackedMatrix.of(stored, len(samples)) if description["packed"] else DenseMatrix.of(stored.view("<f4").T)
    traits = {
        name: Trait(**{**trait, "values": as_texts(trait["values"])}) for name, trait in description["traits"].items()
    }
    cohort = Cohort(samples, Features(table, description["feature_kind"]), matrix)
    return Dataset(cohort, traits, tuple(description["notes"]), description["source_format"])
