"""Features from the text columns of a .bim, a .map or a table with variants in rows."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.data.arrow import from_numpy, from_texts, text_buffers, to_numpy
from pipelines.data.features import MAX_POSITION, SCHEMA, UNKNOWN, Features
from pipelines.data.vocabulary import is_missing, is_number
from pipelines.errors import InputError


def features_from(file: str, columns: pa.Table) -> tuple[Features, list[str]]:
    """From `id` and any other columns named as in `SCHEMA`. Also returns notes."""
    absent = [name for name in SCHEMA.names if name not in columns.column_names]
    for name in absent:
        columns = columns.append_column(name, pa.repeat(from_texts([UNKNOWN])[0], columns.num_rows))
    positions = _positions(file, columns)
    alleles = [_alleles(columns[name]) for name in ("counted_allele", "other_allele")]
    notes = []
    if "pos" not in absent and (unplaced := np.count_nonzero(positions <= 0)):
        positions = np.maximum(positions, 0)
        notes.append(f"{file}: {unplaced:,} variants have no position and can be matched by id only.")
    table = pa.table([columns["id"], columns["chrom"], from_numpy(positions), *alleles], schema=SCHEMA)
    return Features(table), notes


def _positions(file: str, columns: pa.Table) -> NDArray[np.int64]:
    with suppress(pa.ArrowInvalid):
        positions = to_numpy(columns["pos"], np.int64)
        if positions.max(initial=0) <= MAX_POSITION:
            return positions
    # R writes 100000 as 1e+05.
    texts = columns["pos"].to_pylist()
    numbers = np.array([float(text) if is_number(text) else 0 if is_missing(text) else np.nan for text in texts])
    if (bad := (numbers != np.rint(numbers)) | (np.abs(numbers) > MAX_POSITION)).any():
        row = int(bad.argmax())
        raise InputError(
            f"{file}, variant {row + 1} ({columns['id'][row].as_py()!r}): the position {texts[row]!r} "
            "is not a whole number of bases. Write 0 if it is unknown."
        )
    return numbers.astype(np.int64)


def _alleles(alleles: pa.ChunkedArray) -> pa.ChunkedArray:
    """Bases in upper case, and `UNKNOWN` for an allele that was not seen."""
    letters = [text_buffers(chunk)[1] for chunk in alleles.chunks if len(chunk)]
    if all(ord("0") <= part.min(initial=255) and part.max(initial=0) <= ord("Z") for part in letters):
        return alleles
    bases = pc.match_substring_regex(alleles, "^[acgtn]+$", ignore_case=True)
    return pc.replace_substring_regex(pc.if_else(bases, pc.ascii_upper(alleles), alleles), r"^\.$", UNKNOWN)
