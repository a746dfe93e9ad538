"""Tables of genotypes or expression levels, either way round."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import chain
from pathlib import Path

from pipelines.data.dataset import Dataset
from pipelines.data.vocabulary import is_missing, is_number
from pipelines.errors import InputError, some_of
from pipelines.formats import layout
from pipelines.formats.feature_rows import read_feature_rows
from pipelines.formats.options import ReadOptions
from pipelines.formats.sample_rows import read_sample_rows, sample_id_column
from pipelines.formats.text import SEPARATOR, cells_of, open_table, take_head

_HEAD_ROWS = 200
_BCFTOOLS_MARKS = re.compile(r"^[# ]*\[\d+\]|:(T?GT|DS)$")
"""`bcftools query -H` heads a sample's column `[6]NAME:GT`."""


def read_table(path: Path, options: ReadOptions, known_ids: Collection[str] = ()) -> Dataset:
    """`known_ids` are those of the phenotype table, as `as_r_name` spells them."""
    table = open_table(path, sheet=options.sheet)
    if table.header[0].lstrip("# ").startswith("[1]"):
        plain = (_BCFTOOLS_MARKS.sub("", name) for name in table.header)
        table = replace(table, first=(table.first[0], SEPARATOR.join(plain)))
    header, rows = table.header, table.body()
    if len(header) < 2 or (all(is_number(name) or is_missing(name) for name in header) and header[0]):
        raise InputError(
            f"{table.file}, line {table.first[0]}: expected a header that names the samples or features, "
            f"with tabs, commas, semicolons or spaces between them, but found {some_of(header)}."
        )
    head = take_head(rows, _HEAD_ROWS)
    table, cells = replace(table, rest=chain(head, rows)), [cells_of(row) for _, row in head]
    # Row numbers say nothing about the orientation; the names beside them do.
    names_at = layout.first_name_column(header, cells[0])
    first_column = [row[names_at] for row in cells]
    samples_in = options.samples_in or layout.where_samples_are(
        table.file, header[names_at:], cells[0][names_at:], first_column, known_ids, options.trait_columns
    )
    if samples_in == "columns":
        return read_feature_rows(table, options)
    return read_sample_rows(table, options, sample_id_column(header, cells, known_ids))
