"""What the two orientations of a table share."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.data.arrow import from_texts
from pipelines.data.cohort import Cohort, Samples, as_texts
from pipelines.data.dataset import TABLE_FORMAT, Dataset, Trait
from pipelines.data.features import UNKNOWN, FeatureKind, Features
from pipelines.data.vocabulary import is_trait_name
from pipelines.errors import some_of
from pipelines.formats.decimal_commas import with_decimal_points
from pipelines.formats.grid import Grid
from pipelines.formats.options import ReadOptions
from pipelines.formats.table_values import Measured, as_expression, as_genotypes
from pipelines.formats.text import Line, Table, cell_at
from pipelines.formats.variant_columns import features_from

_SUMMARY_ROW = re.compile(
    r"__[a-z_]+|N_(unmapped|multimapping|noFeature|ambiguous)|EWEIGHT|(?i:(grand )?totals?:?|sum|mean)"
)
_RAW_NAME = re.compile(r"(.+)_([^_(]+)(?:\(/(.+)\))?")
_NAME_WITH_BASE = re.compile(r"(?!.*_[ACGT]+_[ACGT]+$)(.+[0-9].*)_([ACGT]+|0)(?:\(/(.+)\))?")
DECLARED_KINDS: dict[str | None, FeatureKind] = {"genotypes": "variant", "expression": "expression"}


def build_cohort(
    samples: Samples, measured: Measured, kept: NDArray[np.bool_], kind: FeatureKind, grid: Grid, options: ReadOptions
) -> tuple[Cohort, list[str]]:
    if grid.pairs:
        features, matrix, notes = grid.pairs.count(measured.file, measured.values, measured.features)
    elif kind == "variant":
        features = measured.features.take(kept)
        matrix, notes = as_genotypes(measured, kept, options.genotype_coding)
    else:
        features, matrix, notes = as_expression(measured, kept)
    return Cohort(samples, features, matrix), notes


def build_dataset(table: Table, cohort: Cohort, traits: dict[str, Trait], samples_in: str, notes: list[str]) -> Dataset:
    is_variant = cohort.features.kind == "variant"
    what = "genotypes" if is_variant else "expression levels"
    notes = [f"{table.file}: read as {what} with samples in {samples_in}.", *table.notes, *notes]
    if traits:
        notes.append(f"{table.file}: {len(traits):,} trait(s), not used as features ({some_of(traits, 20)}).")
    if is_variant and cohort.features.table["counted_allele"].unique().to_pylist() == [UNKNOWN]:
        notes.append(f"{table.file} names no alleles, so which allele is counted cannot be checked against other data.")
    return Dataset(cohort, traits, tuple(notes), TABLE_FORMAT)


def is_trait(name: str, options: ReadOptions) -> bool:
    return is_trait_name(name) or any(name.casefold() == named.casefold() for named in options.trait_columns)


def own_traits(table: Table, columns: Mapping[str, Sequence[str]]) -> dict[str, Trait]:
    columns = with_decimal_points(columns, table.delimiter)
    return {name: Trait(as_texts(values), table.file, in_data=True) for name, values in columns.items()}


def without_summaries(rows: Iterable[Line], names_at: int, skipped: list[str]) -> Iterator[Line]:
    """Leave out totals and the counters of HTSeq and STAR, adding their names to `skipped`."""
    for number, row in rows:
        if _SUMMARY_ROW.fullmatch(name := cell_at(row, names_at)):
            skipped.append(name)
        else:
            yield number, row


def summary_notes(file: str, skipped: Sequence[str]) -> list[str]:
    return [f"{file}: skipped {len(skipped):,} summary row(s) ({some_of(skipped)})."] if skipped else []


def features_of(file: str, columns: Mapping[str, Sequence[str]]) -> tuple[Features, list[str]]:
    return features_from(file, pa.table(list(map(from_texts, columns.values())), names=list(columns)))


def with_named_alleles(file: str, features: Features, *, is_raw: bool) -> Features:
    """PLINK names a column `rs1_A`, or `rs1_A(/G)`, for copies of A."""
    names = features.texts("id")
    matches = list(map((_RAW_NAME if is_raw else _NAME_WITH_BASE).fullmatch, names))
    if not is_raw and len({match[1] for match in matches if match}) < len(names):
        return features
    parts = (
        match.groups(UNKNOWN) if match else (name, UNKNOWN, UNKNOWN) for name, match in zip(names, matches, strict=True)
    )
    ids, counted, other = zip(*parts, strict=True)
    return features_of(file, {"id": ids, "counted_allele": counted, "other_allele": other})[0]
