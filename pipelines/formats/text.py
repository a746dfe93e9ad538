"""The one reader of delimited text."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from pyarrow import csv


def read_columns(path: Path, names: Sequence[str] | None = None) -> pa.Table:
    """Every column as text. Without `names`, the first line is the header."""
    with path.open() as file:
        first = file.readline().rstrip("\n")
    delimiter = "\t" if "\t" in first else " "
    return csv.read_csv(
        path,
        csv.ReadOptions(column_names=names),
        csv.ParseOptions(delimiter=delimiter),
        csv.ConvertOptions(column_types=dict.fromkeys(names or first.split(delimiter), pa.string())),
    )
