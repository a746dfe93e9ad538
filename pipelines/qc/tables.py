"""The tables that `genorisk qc` writes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from pipelines.data.cohort import Cohort
from pipelines.formats.tsv import write_tsv
from pipelines.qc.ledger import Check
from pipelines.qc.samples import Inspection

_STATISTICS = ("missing", "heterozygosity", "sex_f", "pc1", "pc2")


def write_removed(path: Path, cohort: Cohort, checks: Sequence[Check]) -> None:
    ids = [
        pa.array(cohort.samples.id[check.removed], pa.string())
        if check.kind == "sample"
        else cohort.features.take(check.removed).table["id"].combine_chunks()
        for check in checks
    ]
    owner = np.repeat(np.arange(len(checks)), [len(check.removed) for check in checks])
    kinds, steps = pa.array([check.kind for check in checks]), pa.array([check.step for check in checks])
    write_tsv(path, {"kind": kinds.take(owner), "id": pa.concat_arrays(ids), "step": steps.take(owner)})


def write_samples(path: Path, inspection: Inspection) -> None:
    ledger = inspection.ledger
    samples = ledger.cohort.samples
    removed_by, groups = np.full(len(samples), None), np.full(len(samples), None)
    for check in ledger.checks:
        if check.kind == "sample":
            removed_by[check.removed] = check.step
    groups[ledger.rows] = inspection.grouping.groups + 1
    flags: list[list[str]] = [[] for _ in range(len(samples))]
    for name, rows in ledger.flags.items():
        for row in rows:
            flags[row].append(name)
    unmeasured = np.full(len(samples), np.nan)
    write_tsv(
        path,
        {
            "FID": samples.family,
            "IID": samples.id,
            "sex": samples.sex,
            **{name: ledger.statistics.get(name, unmeasured).astype(np.float32) for name in _STATISTICS},
            "flags": [",".join(names) for names in flags],
            "removed_by": pa.array(removed_by, pa.string()),
            "group": pa.array(groups, pa.int64()),
        },
    )


def write_related(path: Path, inspection: Inspection) -> None:
    names = ("first", "second", "kinship", "pi_hat", "ibs0", "duplicate", "same_group")
    if inspection.relatives is None:
        return write_tsv(path, {name: pa.array([], pa.string()) for name in names})
    pairs, ledger = inspection.relatives.pairs, inspection.ledger
    ids = pa.array(ledger.cohort.samples.id, pa.string())
    groups = np.full(len(ids), -1)
    groups[ledger.rows] = inspection.grouping.groups
    first, second = groups[pairs.first], groups[pairs.second]
    columns = [
        ids.take(pairs.first),
        ids.take(pairs.second),
        *(values.round(4) for values in (pairs.kinship, pairs.pi_hat, pairs.ibs0)),
        inspection.relatives.duplicates,
        pa.array(first == second, mask=(first < 0) | (second < 0)),
    ]
    return write_tsv(path, dict(zip(names, columns, strict=True)))
