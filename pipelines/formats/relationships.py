"""Related pairs from a GCTA or PLINK relationship matrix.

pandas-plink reads the binary layouts that it knows, up to a size that it can hold. The rest is read row by row.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines import limits
from pipelines.data.arrow import to_numpy
from pipelines.data.cohort import Samples
from pipelines.data.pairs import Pairs
from pipelines.errors import InputError, some_of
from pipelines.formats.columns import read_columns
from pipelines.formats.sample_ids import match_samples
from pipelines.formats.text import cells_of, open_table, read_lines

RELATED = 0.185
"""The least matrix entry of a related pair: halfway between second and third degree, as for PI_HAT."""
MAX_PAIRS = 100_000_000

_IN_MEMORY_SAMPLES = range(10, 5_000)
"""pandas-plink can take a smaller binary file for text, and holds several copies of a larger one."""
_MATRIX = re.compile(r"(.*\.(?:grm|rel))(\.bin|\.gz|\.zst|\.sp)?", re.IGNORECASE)
_COMPANION = re.compile(r"(.*\.(?:grm|rel))(\.id|\.N\.bin)", re.IGNORECASE)

Entries = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]
"""Rows, columns and values of a matrix, numbered as in the .id file."""


def is_relationship_file(path: Path) -> bool:
    """Whether the name is that of a matrix or of a file that comes with one."""
    return bool(_MATRIX.fullmatch(path.name) or _COMPANION.fullmatch(path.name))


def read_relationships(files: Sequence[Path], samples: Samples) -> tuple[Pairs, list[str]]:
    """`files` are a matrix with or without its companions, or its prefix. Other people in it are left out.

    Also returns notes.
    """
    matrix, id_file = find_matrix_files(files)
    ids, families = _read_ids(id_file)
    rows, notes = match_samples(samples, id_file.name, ids, families)
    sample_of = np.full(len(ids), -1)
    for sample, row in enumerate(rows):
        if row is not None:
            sample_of[row] = sample
    found, count = [], 0
    try:
        for first, second, values in _entries(matrix, len(ids)):
            if np.isinf(values).any():
                raise ValueError("a value is infinite")
            ours, theirs = sample_of[first], sample_of[second]
            kept = (values >= RELATED) & (first != second) & (ours >= 0) & (theirs >= 0)
            found.append((np.minimum(ours, theirs)[kept], np.maximum(ours, theirs)[kept], values[kept] / 2))
            count += int(kept.sum())
            limits.check_limit(matrix.name, "related pairs", count, MAX_PAIRS)
    except InputError:
        raise
    except (ValueError, OSError) as error:
        raise InputError(
            f"{matrix.name}: this is not a relationship matrix of the {len(ids):,} samples in {id_file.name} "
            f"({str(error).strip()[:200]}). Give both files as GCTA or PLINK wrote them."
        ) from None
    pairs = Pairs(*(np.concatenate(column) for column in zip(*found, strict=True)))
    notes.append(f"The relationship matrix has {len(pairs):,} related pairs.")
    if absent := [name for name, row in zip(samples.id, rows, strict=True) if row is None]:
        notes.append(
            f"{id_file.name}: {len(absent):,} of the {len(samples):,} samples are not in the relationship matrix, "
            f"so it cannot show their relatives: {some_of(absent)}."
        )
    return pairs, notes


def find_matrix_files(files: Sequence[Path]) -> tuple[Path, Path]:
    matrices = [file for file in files if _MATRIX.fullmatch(file.name) and file.is_file()]
    if not matrices and len(files) == 1:
        prefix = files[0].with_name(_COMPANION.sub(r"\1", files[0].name)) if files[0].name else files[0]
        endings = product(("", ".grm", ".rel"), (".bin", "", ".gz", ".zst", ".sp"))
        candidates = (Path(f"{prefix}{kind}{storage}") for kind, storage in endings)
        matrices = [file for file in candidates if _MATRIX.fullmatch(file.name) and file.is_file()][:1]
    if len(matrices) != 1:
        raise InputError(
            f"{some_of(file.name for file in files)}: found {len(matrices)} relationship matrices. "
            "Give one .grm.bin, .grm.gz, .grm.sp, .rel or .rel.bin file, with its .id file."
        )
    name = _MATRIX.sub(r"\1.id", matrices[0].name, 1)
    id_file = next((file for file in files if file.name == name), matrices[0].with_name(name))
    if not id_file.is_file():
        raise InputError(f"{name} is missing. It names the samples of {matrices[0].name}.")
    return matrices[0], id_file


def _read_ids(path: Path) -> tuple[list[str], list[str] | None]:
    """Not left to pandas-plink, which reads 007 as 7."""
    table = open_table(path, headed=False)
    first = table.header[0].upper().removeprefix("#")
    lines = table.body() if first in {"FID", "IID"} else table.all_rows()
    rows = [cells_of(row) for _, row in islice(lines, limits.MAX_SAMPLES + 1)]
    limits.check_limit(path.name, "samples", len(rows), limits.MAX_SAMPLES)
    if first == "IID" or len(table.header) == 1:
        return [row[0] for row in rows], None
    return [row[1] for row in rows], [row[0] for row in rows]


def _entries(path: Path, n: int) -> Iterable[Entries]:
    name, size = path.name.lower(), path.stat().st_size
    if not name.endswith((".bin", ".rel", ".rel.gz", ".rel.zst")):
        return [_listed_entries(path, n, sparse=name.endswith(".sp"))]
    if not name.endswith(".bin"):
        rows: Iterable[NDArray[Any]] = _text_rows(path, n)
    elif n in _IN_MEMORY_SAMPLES and size == (2 * n * (n + 1) if name.endswith(".grm.bin") else 8 * n * n):
        rows = _with_pandas_plink(path, n)
    else:
        rows = _mapped_rows(path, n)
    return (_related_in(row, values[:row]) for row, values in enumerate(rows))


def _related_in(row: int, values: NDArray[Any]) -> Entries:
    columns = np.flatnonzero(values >= RELATED)
    return np.full(len(columns), row), columns, values[columns].astype(np.float64)


def _with_pandas_plink(path: Path, n: int) -> NDArray[np.float64]:
    from pandas_plink import read_grm, read_rel

    with tempfile.NamedTemporaryFile("w") as numbers:
        numbers.writelines(f"{row}\t{row}\n" for row in range(n))
        numbers.flush()
        if path.name.lower().endswith(".grm.bin"):
            return read_grm(str(path), numbers.name, os.devnull)[0].to_numpy()
        return read_rel(str(path), numbers.name).to_numpy()


def _mapped_rows(path: Path, n: int) -> Iterable[NDArray[Any]]:
    """PLINK writes a square or a lower triangle, in single or double precision; the size tells which."""
    size = path.stat().st_size
    for width in (4, 8):
        if size == width * n * n:
            return np.memmap(path, f"<f{width}", "r", shape=(n, n))
        if size == width * n * (n + 1) // 2:
            return np.split(np.memmap(path, f"<f{width}", "r"), np.arange(1, n).cumsum())
    raise ValueError(f"no layout for that many has {size:,} bytes")


def _text_rows(path: Path, n: int) -> Iterator[NDArray[np.float64]]:
    count = 0
    for count, (number, line) in enumerate(read_lines(path), 1):
        cells = line.split()
        if len(cells) not in (count, n) or count > n:
            raise ValueError(f"line {number} has {len(cells):,} values")
        try:
            yield np.array(cells[:count], np.float64)
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    if count < n:
        raise ValueError(f"it has {count:,} rows")


def _listed_entries(path: Path, n: int, *, sparse: bool) -> Entries:
    """GCTA lists every pair, counted from 1, or in a sparse matrix only the related ones, counted from 0."""
    table = read_columns(path, ["row", "column", *([] if sparse else ["variants"]), "value"])
    if not sparse and table.num_rows != n * (n + 1) // 2:
        raise ValueError(f"it lists {table.num_rows:,} pairs")
    rows, columns = (to_numpy(table[name], np.int64) - (not sparse) for name in ("row", "column"))
    for line in np.flatnonzero((np.minimum(rows, columns) < 0) | (np.maximum(rows, columns) >= n))[:1]:
        raise ValueError(f"row {line + 1} numbers a sample that is not among them")
    return rows, columns, to_numpy(table["value"], np.float64)
