"""Joining files that hold different variants of one cohort, such as one per chromosome."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines import limits
from pipelines.data.call_quality import CallQuality
from pipelines.data.cohort import Cohort, Samples
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.features import UNKNOWN, Features, Inheritance
from pipelines.data.matrix import DenseMatrix, Matrix
from pipelines.errors import InputError, some_of
from pipelines.formats.spool import MatrixSpool, packed_if_whole
from pipelines.threads import blocks

Part = tuple[str, Dataset]
Rows = NDArray[np.int64]

_NO_VALUE = {None, "", "NA", ".", "-9"}


def merge_datasets(parts: Sequence[Part]) -> Dataset:
    """Join (file name, dataset) parts in genome order, whatever their order and that of their samples."""
    kinds = {dataset.cohort.features.kind: file for file, dataset in parts}
    if len(kinds) > 1:
        raise InputError(f"{kinds['variant']} holds genotypes and {kinds['expression']} expression. Give one kind.")
    total = sum(len(dataset.cohort.features) for _, dataset in parts)
    limits.check_limit(f"{parts[0][0]} and the other files", "variants", total, limits.MAX_FEATURES)
    parts = _in_genome_order(parts)
    reference = next((part for part in parts if not _only_y(part)), parts[0])
    samples = reference[1].cohort.samples
    rows = [_rows_of(reference, part) for part in parts]

    spool = MatrixSpool(len(samples))
    notes = [note for _, dataset in parts for note in dataset.notes]
    notes.append(f"Joined {len(parts)} files with {total:,} features in all.")
    for (file, dataset), part_rows in zip(parts, rows, strict=True):
        if absent := int((part_rows < 0).sum()):
            notes.append(f"{file}: {absent:,} samples are not in this Y chromosome file; their calls are missing.")
            _append_with_gaps(spool, dataset.cohort.matrix, part_rows)
            continue
        if (part_rows != np.arange(len(samples))).any():
            notes.append(f"{file}: its samples were put in the order of {reference[0]}.")
        spool.append(dataset.cohort.matrix.take_rows(part_rows))
    features = Features(pa.concat_tables(dataset.cohort.features.table for _, dataset in parts), next(iter(kinds)))
    quality = CallQuality.joined(dataset.cohort.call_quality for _, dataset in parts)
    cohort = Cohort(_joined_samples(samples, parts, rows), features, spool.finish(), call_quality=quality)
    formats = "+".join(dict.fromkeys(dataset.format for _, dataset in parts))
    return Dataset(cohort, _joined_traits(samples, parts, rows), tuple(notes), formats)


def _in_genome_order(parts: Sequence[Part]) -> list[Part]:
    firsts = Features(pa.concat_tables(dataset.cohort.features.table[:1] for _, dataset in parts))
    return [parts[index] for index in firsts.genome_order()]


def _only_y(part: Part) -> bool:
    return bool((part[1].cohort.features.inheritance == Inheritance.Y).all())


def _rows_of(reference: Part, part: Part) -> Rows:
    """Where each sample of `reference` is in `part`; -1 only in a Y chromosome file, which often omits women."""
    both = reference[1].cohort.samples, part[1].cohort.samples
    unique = all(len(set(samples.id)) == len(samples) for samples in both)
    wanted, present = (list(samples.id if unique else samples.family + " " + samples.id) for samples in both)
    row_of = {key: row for row, key in enumerate(present)}
    rows = np.array([row_of.pop(key, -1) for key in wanted], np.int64)
    absent = [] if _only_y(part) else [key for key, row in zip(wanted, rows, strict=True) if row < 0]
    if absent or row_of:
        sides = [
            f"{len(keys):,} only in {file} ({some_of(keys)})"
            for keys, file in ((absent, reference[0]), (row_of, part[0]))
            if keys
        ]
        raise InputError(
            f"Files given together must hold the same samples, but there are {' and '.join(sides)}. "
            "Keep the same samples in each file, or merge different cohorts first."
        )
    return rows


def _append_with_gaps(spool: MatrixSpool, matrix: Matrix, rows: Rows) -> None:
    for block in blocks(matrix.shape[1], matrix.block_size // 32 + 1):
        values = matrix.take_columns(block).dense()[rows]
        values[rows < 0] = np.nan
        spool.append(packed_if_whole(DenseMatrix.of(values)))


def _joined_samples(samples: Samples, parts: Sequence[Part], rows: Sequence[Rows]) -> Samples:
    """What one file leaves unknown, another may state: often only the X chromosome's has sexes."""
    known = {name: getattr(samples, name).copy() for name in ("family", "father", "mother", "sex")}
    for (file, dataset), part_rows in zip(parts, rows, strict=True):
        theirs = dataset.cohort.samples.take(part_rows)
        for row in np.flatnonzero((known["sex"] * theirs.sex == 2) & (part_rows >= 0))[:1]:
            raise InputError(f"{file}: the sex of {samples.id[row]!r} differs from the other files. Make them agree.")
        for name, values in known.items():
            gaps = (values == (0 if name == "sex" else UNKNOWN)) & (part_rows >= 0)
            values[gaps] = getattr(theirs, name)[gaps]
    return replace(samples, **known)


def _joined_traits(samples: Samples, parts: Sequence[Part], rows: Sequence[Rows]) -> dict[str, Trait]:
    traits: dict[str, Trait] = {}
    for (file, dataset), part_rows in zip(parts, rows, strict=True):
        for name, trait in dataset.traits.items():
            theirs = replace(trait, values=np.where(part_rows < 0, None, trait.values[part_rows]))  # type: ignore[call-overload]
            ours = traits.setdefault(name, theirs)
            stated, known = _stated(theirs), _stated(ours)
            for row in np.flatnonzero(stated & known & (theirs.values != ours.values))[:1]:
                raise InputError(
                    f"{file}: {name} of {samples.id[row]!r} is {theirs.values[row]!r}, and {ours.values[row]!r} "
                    f"in {ours.file}. Make the files agree."
                )
            ours.values[stated & ~known] = theirs.values[stated & ~known]
    return traits


def _stated(trait: Trait) -> NDArray[np.bool_]:
    return np.array([value not in _NO_VALUE and not (trait.plink_coded and value == "0") for value in trait.values])
