"""What it takes to repeat a run, and to tell whether two runs had the same data."""

import hashlib
import json
import platform
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.data.arrow import from_texts, text_buffers
from pipelines.data.dataset import Dataset
from pipelines.data.features import Features
from pipelines.data.matrix import Matrix, PackedMatrix
from pipelines.formats.plink import BED_MAGIC
from pipelines.recipe import Recipe
from pipelines.study import Study
from pipelines.threads import blocks, in_threads, thread_count

Bytes = bytes | memoryview

_PACKAGES = ("genorisk", "h2o", "numpy", "scipy", "numba", "scikit-learn")


def describe_run(recipe: Recipe, request: Mapping[str, Any], dataset: Dataset) -> dict[str, Any]:
    cohort = dataset.cohort
    packages = (*_PACKAGES, "torch") if "torch" in recipe.engines else _PACKAGES
    return {
        "versions": {"python": platform.python_version(), **{name: version(name) for name in packages}},
        "machine": {"system": platform.system(), "processor": platform.machine(), "threads": thread_count()},
        "request": dict(request),
        # Archives get shared, so they name nobody.
        "recipe": recipe.model_dump(mode="json", exclude={"qc": {"exclude"}}),
        "data": {
            "format": dataset.format,
            "samples": len(cohort.samples),
            "features": len(cohort.features),
            "sample_ids_sha256": _of_json(cohort.samples.id.tolist()),
            "features_sha256": _of_features(cohort.features),
            "values_sha256": _of_values(cohort.matrix),
        },
    }


def describe_study(study: Study, request: Mapping[str, Any], dataset: Dataset) -> dict[str, Any]:
    """`describe_run`, and who was analysed. Each hash includes the ids, so that it cannot be guessed without them."""
    subjects = study.subjects
    ids = subjects.cohort.samples.id.tolist()
    covariates = {name: values.tolist() for name, values in subjects.cohort.covariates.items()}
    splits = [[rows.tolist() for rows in vars(trial.split).values()] for trial in study.trials[study.best]]
    analysed = {
        "samples": len(ids),
        "classes": {name: int((subjects.labels == label).sum()) for label, name in enumerate(subjects.classes)},
        "outcome_sha256": _of_json([ids, subjects.classes, subjects.labels.tolist()]),
        "covariates_sha256": _of_json([ids, covariates]) if covariates else None,
        "partitions_sha256": _of_json([ids, splits]),
    }
    return {**describe_run(study.recipe, request, dataset), "analysed": analysed}


def _of_json(value: object) -> str:
    return _sha256([json.dumps(value).encode()])


def _of_features(features: Features) -> str:
    """Of a line per feature: id, chromosome, position, counted and other allele, with tabs between."""
    tab, end, nothing = from_texts(["\t", "\n", ""])

    def lines(batch: pa.RecordBatch) -> Bytes:
        joined = pc.binary_join_element_wise(*(column.cast(pa.string()) for column in batch.columns), tab)
        return text_buffers(pc.binary_join_element_wise(joined, end, nothing))[1].data

    return _sha256(in_threads(lines, features.table.to_batches(1 << 16)))


def _of_values(matrix: Matrix) -> str:
    """Hard calls are hashed as a .bed file, other values as float32, feature by feature."""

    def content(block: slice) -> Bytes:
        part = matrix.take_columns(block)
        if isinstance(part, PackedMatrix):
            return part.compact().stored.data
        values = part.dense().T
        return np.where(np.isnan(values), np.float32("nan"), values).tobytes()  # NaN has many spellings

    start = [BED_MAGIC] if isinstance(matrix, PackedMatrix) else []
    return _sha256(chain(start, in_threads(content, blocks(matrix.shape[1], matrix.block_size))))


def _sha256(pieces: Iterable[Bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()
