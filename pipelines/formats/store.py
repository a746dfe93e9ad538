"""The folder in which the service keeps a dataset, converted once and then only mapped."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pipelines.data.call_quality import CallQuality
from pipelines.data.cohort import Cohort, Samples, as_texts
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix, PackedMatrix
from pipelines.data.pairs import Pairs
from pipelines.errors import InputError
from pipelines.formats.scratch import bytes_per_feature, keep_as
from pipelines.formats.spool import stored_pieces

FORMAT_VERSION = 1
_PAIR = np.dtype([("first", "<i8"), ("second", "<i8"), ("kinship", "<f8")])


def save_dataset(dataset: Dataset, folder: Path) -> None:
    cohort, matrix, table = dataset.cohort, dataset.cohort.matrix, dataset.cohort.features.table
    packed = isinstance(matrix, PackedMatrix)
    folder.mkdir(parents=True, exist_ok=True)
    # Removed, not overwritten: they may be mapped, even by this dataset.
    for name in ("dataset.json", "matrix.bin", "features.arrow"):
        (folder / name).unlink(missing_ok=True)
    with ThreadPoolExecutor(1) as pool:
        features = pool.submit(_write_features, folder / "features.arrow", table)
        if not keep_as(matrix, folder / "matrix.bin"):
            # Written, not mapped: a full disk is then an error instead of a bus fault.
            with (folder / "matrix.bin").open("wb") as file:
                file.writelines(piece.data for piece in stored_pieces(matrix, packed=packed))
        features.result()
    if (pairs := dataset.relatives) is not None:
        np.save(folder / "relatives.npy", np.rec.fromarrays([pairs.first, pairs.second, pairs.kinship], dtype=_PAIR))
    description = {
        "format_version": FORMAT_VERSION,
        "packed": packed,
        "feature_kind": cohort.features.kind,
        "source_format": dataset.format,
        "notes": dataset.notes,
        "has_relatives": pairs is not None,
        "samples": asdict(cohort.samples),
        "covariates": {name: [values.dtype.name, values] for name, values in cohort.covariates.items()},
        "call_quality": cohort.call_quality and vars(cohort.call_quality),
        "traits": {name: vars(trait) for name, trait in dataset.traits.items()},
    }
    # Last, so that a folder with this file is whole.
    (folder / "dataset.json").write_text(json.dumps(description, default=np.ndarray.tolist), "utf-8")


def _write_features(path: Path, table: pa.Table) -> None:
    with pa.ipc.new_file(str(path), table.schema) as writer:
        writer.write_table(table)


def open_dataset(folder: Path) -> Dataset:
    try:
        description = json.loads((folder / "dataset.json").read_text("utf-8"))
        if description["format_version"] <= FORMAT_VERSION:
            return _open(folder, description)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder.name}: the stored dataset is damaged ({error}). Upload its files again.") from error
    raise InputError(f"{folder.name}: this dataset was stored by a newer genorisk; upgrade to open it.")


def _open(folder: Path, description: dict[str, Any]) -> Dataset:
    columns = description["samples"]
    sex = np.array(columns.pop("sex"), np.int8)
    samples = Samples(sex=sex, **{name: as_texts(values) for name, values in columns.items()})
    table = pa.ipc.open_file(pa.memory_map(str(folder / "features.arrow"))).read_all()
    width = bytes_per_feature(len(samples), packed=description["packed"])
    stored = np.memmap(folder / "matrix.bin", np.uint8, "r").reshape(table.num_rows, width)
    matrix = PackedMatrix.of(stored, len(samples)) if description["packed"] else DenseMatrix.of(stored.view("<f4").T)
    covariates = {name: np.array(values, dtype) for name, (dtype, values) in description["covariates"].items()}
    traits = {
        name: Trait(**{**trait, "values": as_texts(trait["values"])}) for name, trait in description["traits"].items()
    }
    relatives = None
    if description["has_relatives"]:
        pairs = np.load(folder / "relatives.npy")
        relatives = Pairs(pairs["first"].copy(), pairs["second"].copy(), pairs["kinship"].copy())
    quality = None
    if summary := description.get("call_quality"):
        quality = CallQuality(summary["filters"], np.array(summary["histograms"], np.int64))
    cohort = Cohort(samples, Features(table, description["feature_kind"]), matrix, covariates, quality)
    return Dataset(cohort, traits, tuple(description["notes"]), description["source_format"], relatives)
