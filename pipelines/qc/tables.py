"""The tables that `genorisk qc` writes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from pipelines.data.arrow import from_texts
from pipelines.data.cohort import Cohort
from pipelines.data.matrix import Indices
from pipelines.formats.tsv import Coded, Rounded, write_tsv
from pipelines.qc.ledger import Check
from pipelines.qc.samples import Inspection

_STATISTICS = ("missing", "heterozygosity", "sex_f", "pc1", "pc2")
_PAIR_COLUMNS = ("first", "second", "kinship", "pi_hat", "ibs0", "duplicate", "same_group")
_ANSWERS = ("false", "true", "")


def write_removed(path: Path, cohort: Cohort, checks: Sequence[Check]) -> None:
    ids = [
        from_texts(cohort.samples.id[check.removed].tolist())
        if check.kind == "sample"
        else cohort.features.take(check.removed).table["id"].combine_chunks()
        for check in checks
        if len(check.removed)
    ]
    owner = np.repeat(np.arange(len(checks)), [len(check.removed) for check in checks])
    write_tsv(
        path,
        {
            "kind": Coded(owner, [check.kind for check in checks]),
            "id": pa.concat_arrays([from_texts([]), *ids]),
            "step": Coded(owner, [check.step for check in checks]),
        },
    )


def write_samples(path: Path, inspection: Inspection) -> None:
    ledger = inspection.ledger
    samples = ledger.cohort.samples
    removed_by = np.full(len(samples), "", object)
    for check in ledger.checks:
        if check.kind == "sample":
            removed_by[check.removed] = check.step
    flags: list[list[str]] = [[] for _ in range(len(samples))]
    for name, rows in ledger.flags.items():
        for row in rows:
            flags[row].append(name)
    unmeasured = np.full(len(samples), np.nan)
    write_tsv(
        path,
        {
            "FID": from_texts(samples.family.tolist()),
            "IID": from_texts(samples.id.tolist()),
            "sex": samples.sex,
            **{name: Rounded(ledger.statistics.get(name, unmeasured)) for name in _STATISTICS},
            "flags": from_texts([",".join(names) for names in flags]),
            "removed_by": from_texts(removed_by.tolist()),
            "group": from_texts([str(group or "") for group in _group_numbers(inspection).tolist()]),
        },
    )


def write_related(path: Path, inspection: Inspection) -> None:
    if inspection.relatives is None:
        return write_tsv(path, dict.fromkeys(_PAIR_COLUMNS, from_texts([])))
    pairs, ids = inspection.relatives.pairs, inspection.ledger.cohort.samples.id.tolist()
    first, second = _group_numbers(inspection)[np.stack([pairs.first, pairs.second])]
    columns = [
        Coded(pairs.first, ids),
        Coded(pairs.second, ids),
        *map(Rounded, (pairs.kinship, pairs.pi_hat, pairs.ibs0)),
        Coded(inspection.relatives.duplicates.astype(np.int8), _ANSWERS),
        Coded(np.where(first * second, first == second, _ANSWERS.index("")), _ANSWERS),
    ]
    return write_tsv(path, dict(zip(_PAIR_COLUMNS, columns, strict=True)))


def _group_numbers(inspection: Inspection) -> Indices:
    """For every sample: from 1, or 0 if it was removed."""
    numbers = np.zeros(len(inspection.ledger.cohort.samples), np.int64)
    numbers[inspection.ledger.rows] = inspection.grouping.groups + 1
    return numbers
