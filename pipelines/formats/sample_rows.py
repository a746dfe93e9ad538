"""Tables with one row per sample: GAMETES, PLINK's .raw and labelled expression tables."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pipelines import limits
from pipelines.data.cohort import Samples, as_texts
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.features import UNKNOWN
from pipelines.data.vocabulary import (
    DONOR_NAMES,
    FAMILY_NAMES,
    ID_NAMES,
    ROW_NAME_HEADERS,
    is_number,
    is_trait_name,
    name_key,
)
from pipelines.errors import InputError
from pipelines.formats import layout
from pipelines.formats.grid import Grid, read_grid
from pipelines.formats.options import ReadOptions
from pipelines.formats.pedigree import PEDIGREE_FIELDS, read_pedigree
from pipelines.formats.sample_ids import as_r_name
from pipelines.formats.table_parts import (
    DECLARED_KINDS,
    build_cohort,
    build_dataset,
    features_of,
    is_trait,
    own_traits,
    summary_notes,
    with_named_alleles,
    without_summaries,
)
from pipelines.formats.table_values import Measured, are_not_genotypes, kind_by_values
from pipelines.formats.text import Table

_EDGE_COLUMNS = 4
_FEWEST_SERIALS = 10


def read_sample_rows(table: Table, options: ReadOptions, ids_at: int | None) -> Dataset:
    header = table.header
    is_raw = list(map(name_key, header[:PEDIGREE_FIELDS])) == layout.RAW_HEADER
    # PLINK names every variant without an id alike.
    table.check_names([name for name in header if not (is_raw and name.startswith("._"))])
    as_text = {
        place
        for place, name in enumerate(header)
        if not name or place == ids_at or is_trait(name, options) or (is_raw and name.endswith("_HET"))
    }
    limits.check_limit(table.file, "features", len(header) - len(as_text), limits.MAX_FEATURES)
    summaries: list[str] = []
    rows = table.rest if is_raw else without_summaries(table.rest, ids_at or 0, summaries)
    grid = read_grid(table, rows, as_text, find_text=not is_raw, max_rows=limits.MAX_SAMPLES)
    names = [header[place] for place in grid.columns]
    samples, traits, notes = _raw_samples(table, grid) if is_raw else _samples(table, grid, ids_at)
    values = grid.values.T
    kind = DECLARED_KINDS.get(options.values) or ("variant" if is_raw or grid.pairs else layout.kind_by_name(names))
    kind = kind or kind_by_values(values)
    measured = Measured(
        table.file,
        features_of(table.file, {"id": names})[0],
        values,
        lambda feature, sample: f"{table.file}, line {grid.lines[sample]}, column {names[feature]!r}",
    )
    aside = np.zeros(len(names), bool)
    if not (is_raw or grid.pairs):
        aside = are_not_genotypes(measured) if kind == "variant" else _are_serial_numbers(values)
        aside[_edges(len(names))] |= [_are_row_numbers(values[at]) for at in _edges(len(names))]
    numbers = {names[at]: [np.format_float_positional(x, trim="-") for x in values[at]] for at in np.flatnonzero(aside)}
    traits |= {name: Trait(as_texts(texts), table.file, in_data=True) for name, texts in numbers.items()}
    if aside.all():
        raise InputError(f"{table.file}: no column holds genotypes. For expression levels, pass --values expression.")
    cohort, more = build_cohort(samples, measured, ~aside, kind, grid, options)
    if kind == "variant" and not grid.pairs:
        cohort = replace(cohort, features=with_named_alleles(table.file, cohort.features, is_raw=is_raw))
    return build_dataset(table, cohort, traits, "rows", [*notes, *summary_notes(table.file, summaries), *more])


def sample_id_column(header: Sequence[str], head: Sequence[Sequence[str]], known_ids: Collection[str]) -> int | None:
    """By its name, else by holding the phenotype table's ids, else the first that holds names. From the first rows."""
    keys = list(map(name_key, header))
    columns = {place: [row[place] for row in head] for place in _edges(len(header))}
    distinct = [place for place, cells in columns.items() if len(set(cells)) == len(cells)]
    names = [place for place in distinct if _are_names(columns[place])]
    has_row_names = keys[0] in ROW_NAME_HEADERS
    if named := [keys.index(key) for key in ID_NAMES if key in keys]:
        # Row names outrank a column such as `patient`, which may repeat.
        return 0 if not keys[0] and 0 in names and "iid" not in keys else named[0]
    # Numbers count only where ids are expected, and row numbers last: both can match by chance.
    for place in (*names, *(place for place in (int(has_row_names), 0) if place in distinct)):
        if 2 * sum(as_r_name(name) in known_ids for name in columns[place]) > max(3, len(head)):
            return place
    first = int(has_row_names and all(map(str.isdecimal, columns[0])))
    if first in names and not is_trait_name(header[first]):
        return first
    return 0 if not keys[0] or keys[0].startswith("unnamed") or (has_row_names and 0 in names) else None


def _edges(width: int) -> list[int]:
    """The first and last few columns, where people put what is no measurement."""
    return sorted({*range(width)[:_EDGE_COLUMNS], *range(width)[-_EDGE_COLUMNS:]})


def _are_names(cells: Sequence[str]) -> bool:
    are_calls = all(len(cell) <= 3 and set(cell) <= set("ACGT/ ") for cell in cells)
    return not any(map(is_number, cells)) and max(map(len, cells)) > 1 and not are_calls


def _samples(table: Table, grid: Grid, ids_at: int | None) -> tuple[Samples, dict[str, Trait], list[str]]:
    header, ids, notes = table.header, None if ids_at is None else grid.texts[ids_at], []
    if ids and name_key(header[ids_at or 0]) in DONOR_NAMES and len(set(ids)) < len(ids):
        ids, ids_at = None, None
    if ids is None:
        ids = [str(row + 1) for row in range(len(grid.lines))]
        notes.append(f"{table.file} has no column of sample ids, so samples are named by their row, from 1.")
    if "" in ids:
        raise InputError(f"{table.file}, line {grid.lines[ids.index('')]}: the sample id is empty.")
    columns = {
        header[at] or f"column{at + 1}": texts for at, texts in grid.texts.items() if at != ids_at and any(texts)
    }
    samples = Samples.of(ids)
    for name, texts in columns.items():
        if name_key(name) in FAMILY_NAMES:
            samples = replace(samples, family=as_texts([family or UNKNOWN for family in texts]))
    return samples, own_traits(table, columns), notes


def _raw_samples(table: Table, grid: Grid) -> tuple[Samples, dict[str, Trait], list[str]]:
    people = zip(*(grid.texts[place] for place in range(PEDIGREE_FIELDS)), strict=True)
    samples, traits, notes = read_pedigree(table.file, list(zip(grid.lines, people, strict=True)))
    header = table.header
    others = {header[place]: texts for place, texts in grid.texts.items() if place >= PEDIGREE_FIELDS}
    traits |= own_traits(table, {name: texts for name, texts in others.items() if name and not name.endswith("_HET")})
    if n_dominance := sum(name.endswith("_HET") for name in others):
        notes.append(f"{table.file}: skipped {n_dominance:,} _HET columns.")
    return samples, traits, notes


def _are_row_numbers(values: NDArray[np.float32]) -> bool:
    """All of them, or those that a filter left."""
    if len(values) >= _FEWEST_SERIALS:
        return bool((np.floor(values) == values).all() and (values[1:] > values[:-1]).all())
    return len(values) > 3 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _are_serial_numbers(values: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Outer columns of whole numbers that never repeat, where the measurements between them have decimals."""
    serial, edges = np.zeros(len(values), bool), _edges(len(values))
    inner = values[_EDGE_COLUMNS : -_EDGE_COLUMNS : len(values) // 200 + 1]
    if values.shape[1] >= _FEWEST_SERIALS and len(inner) and (np.floor(inner) < inner).any(axis=1).all():
        serial[edges] = [len(np.unique(column[np.floor(column) == column])) == len(column) for column in values[edges]]
    return serial
