"""Tables with one row per gene or variant: expression matrices and PLINK's .traw."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from pipelines import limits
from pipelines.data.cohort import Samples, as_texts
from pipelines.data.dataset import Dataset
from pipelines.data.vocabulary import (
    ROW_NAME_HEADERS,
    is_number,
    name_key,
)
from pipelines.errors import InputError, some_of
from pipelines.formats import layout
from pipelines.formats.grid import read_grid
from pipelines.formats.options import ReadOptions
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
from pipelines.formats.table_values import Measured, kind_by_values
from pipelines.formats.text import Line, Table, cell_at, cells_of


def read_feature_rows(table: Table, options: ReadOptions, *, n_annotations: int = 0, n_traits: int = 0) -> Dataset:
    """Samples in columns. A format may fix how many columns annotate the features and how many rows the samples."""
    header, keys = table.header, list(map(name_key, table.header))
    table.check_names(header)
    known = {*layout.PLACE_NAMES, *layout.ANNOTATION_NAMES, *layout.FEATURE_ID_NAMES}
    rows = table.body()
    first = next(rows)
    ids_at = _feature_id_column(keys, cells_of(first[1]))
    as_text = {
        ids_at,
        *range(1, n_annotations + 1),
        *_annotation_columns(keys, known),
        *([0] if keys[0] in ROW_NAME_HEADERS else []),
    }
    limits.check_limit(table.file, "samples", len(header) - len(as_text), limits.MAX_SAMPLES)
    trait_rows: dict[str, list[str]] = {}
    summaries: list[str] = []

    def feature_rows() -> Iterator[Line]:
        for index, (number, row) in enumerate(without_summaries(chain([first], rows), ids_at, summaries)):
            name = cell_at(row, ids_at)
            if index < n_traits or is_trait(name, options):
                trait_rows[name] = cells_of(row)
            elif name:
                yield number, row
            else:
                raise InputError(f"{table.file}, line {number}: the feature's name is empty.")

    grid = read_grid(table, feature_rows(), as_text, find_text=True, max_rows=limits.MAX_FEATURES)
    names = [header[place] for place in grid.columns]
    if "" in names:
        raise InputError(
            f"{table.file}, line {table.first[0]}: column {grid.columns[names.index('')] + 1} has no name."
        )
    samples = _split_traw_names(names) if layout.is_traw(keys) or layout.is_traw(keys[1:]) else Samples.of(names)
    kind = DECLARED_KINDS.get(options.values) or layout.kind_by_name(grid.texts[ids_at], header[ids_at])
    kind = kind or ("variant" if grid.pairs else kind_by_values(grid.values))
    places = _place_columns(keys, grid.texts) if kind == "variant" else {}
    features, notes = features_of(table.file, {"id": grid.texts[ids_at], **places})
    if kind == "variant" and not (places or grid.pairs):
        features = with_named_alleles(table.file, features, is_raw=False)
    if skipped := [
        header[place] for place in grid.texts if place != ids_at and not (places and keys[place] in layout.PLACE_NAMES)
    ]:
        notes.append(f"{table.file}: set aside {len(skipped):,} annotation column(s) ({some_of(skipped)}).")
    notes += summary_notes(table.file, summaries)
    traits = own_traits(table, {name: [cells[place] for place in grid.columns] for name, cells in trait_rows.items()})
    measured = Measured(
        table.file,
        features,
        grid.values,
        lambda feature, sample: f"{table.file}, line {grid.lines[feature]}, column {names[sample]!r}",
    )
    cohort, more = build_cohort(samples, measured, np.ones(len(features), bool), kind, grid, options)
    return build_dataset(table, cohort, traits, "columns", [*notes, *more])


def _annotation_columns(keys: Sequence[str], known: Collection[str]) -> list[int]:
    """A1 and A2 are alleles only beside a variant's id: they are also common names of samples."""
    of_variants = any(key in {"chr", "chrom", "snp", "rsid"} for key in keys)
    return [place for place, key in enumerate(keys) if key in known and (of_variants or key not in {"a1", "a2", "ref"})]


def _feature_id_column(keys: Sequence[str], first_row: Sequence[str]) -> int:
    """The first column, unless it holds places, row numbers or values and another is named like ids."""
    named = [place for place, key in enumerate(keys) if key in layout.FEATURE_ID_NAMES or key in {"id", "name"}]
    if named and (keys[0] in layout.PLACE_NAMES or is_number(first_row[0])):
        return named[0]
    return layout.first_name_column(keys, first_row)


def _place_columns(keys: Sequence[str], texts: Mapping[int, list[str]]) -> dict[str, list[str]]:
    columns = {layout.PLACE_NAMES[keys[at]]: cells for at, cells in texts.items() if keys[at] in layout.PLACE_NAMES}
    if alt := columns.pop("alt", None):
        columns.setdefault("other_allele" if "counted_allele" in columns else "counted_allele", alt)
    return columns


def _split_traw_names(names: Sequence[str]) -> Samples:
    """PLINK joins FID and IID with an underscore, which can be undone only if neither holds one."""
    if any(name.count("_") != 1 for name in names):
        return Samples.of(names)
    families, ids = zip(*(name.split("_") for name in names), strict=True)
    return replace(Samples.of(ids), family=as_texts(families))
