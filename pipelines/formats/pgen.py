"""PLINK 2 filesets (.pgen, .pvar, .psam). ALT is the counted allele."""

import struct
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines import limits
from pipelines.data.arrow import from_texts
from pipelines.data.cohort import Cohort, Samples, as_texts
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.features import UNKNOWN, Features
from pipelines.data.matrix import DenseMatrix, Matrix, PackedMatrix
from pipelines.errors import InputError, some_of
from pipelines.formats import streams
from pipelines.formats.decoders import PACKED
from pipelines.formats.isolation import decoding
from pipelines.formats.pedigree import read_pedigree
from pipelines.formats.sites import RecordError, Sites, notes_of, select_sites
from pipelines.formats.spool import MatrixSpool
from pipelines.formats.streams import StreamError
from pipelines.formats.text import read_columns
from pipelines.formats.variant_options import VariantFileOptions
from pipelines.threads import blocks

BLOCK_CALLS = 1 << 20

_HEADER = struct.Struct("<2sBIIB")
_MAGIC = b"\x6c\x1b"
_BED, _FIXED_CALLS, _FIXED_DOSAGES, _VARIABLE = (1,), (2,), (3, 4), (0x10, 0x11)
"""The storage modes that need no other file."""
_PEDIGREE = ("FID", "IID", "PAT", "MAT", "SEX")
_FAM = (*_PEDIGREE, "PHENO1")
_BIM = ("CHROM", "ID", "CM", "POS", "ALT", "REF")


def read_pgen(prefix: Path, options: VariantFileOptions) -> Dataset:
    """A .bim or .fam may stand in for the .pvar or .psam, as after `plink2 --make-bpgen`."""
    pgen = _companion(prefix, ".pgen")
    pvar, psam = _companion(prefix, ".pvar", ".pvar.zst", ".pvar.gz", ".bim"), _companion(prefix, ".psam", ".fam")
    try:
        samples, traits = _read_samples(psam)
        sites = _read_sites(pvar, options)
        notes = notes_of(pvar.name, sites.tally, len(sites.records))
        may_hold_dosages = _check_header(pgen, {pvar.name: len(sites.allele_counts), psam.name: len(samples)})
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(f"{Path(error.filename).name}: cannot be read ({error.strerror}).") from None
    matrix = _read_matrix(pgen, sites, len(samples), may_hold_dosages and options.prefer == "dosages")
    if isinstance(matrix, DenseMatrix):
        notes += (f"{pgen.name}: Read the stored dosages (--prefer genotypes reads the hard calls).",)
    return Dataset(Cohort(samples, Features(sites.features), matrix), traits, notes, "plink2")


def _companion(prefix: Path, *suffixes: str) -> Path:
    for suffix in suffixes:
        if (path := Path(f"{prefix}{suffix}")).is_file():
            return path
    raise InputError(f"{prefix.name}{suffixes[0]} is missing. This format needs .pgen, .pvar and .psam under one name.")


def _read_table(path: Path, headless: Sequence[str], required: Sequence[str]) -> pa.Table:
    """Columns by the names on the # line, or else `headless`. PLINK's own names come in upper case."""
    with closing(streams.pieces_of(path)) as pieces, tempfile.TemporaryDirectory(prefix="genorisk-") as folder:
        texts = streams.line_blocks(path.name, pieces, 0)
        number, line, rest = streams.skip_meta_lines(path.name, texts)
        names = _names(path.name, number, line, required) if line.startswith(b"#") else None
        # The rows alone, on their own line numbers, are a plain table that the fast parser takes.
        body = Path(folder, path.name.removesuffix(".zst").removesuffix(".gz"))
        with body.open("wb") as file:
            for text in chain([b"\n" * (number - 1), b"\n" if names else line, rest], texts):
                if isinstance(text, StreamError):
                    raise InputError(f"{path.name}: {text}.")
                file.write(text)
                limits.check_limit(path.name, "bytes of text", file.tell(), limits.MAX_TABLE_BYTES)
        return read_columns(body, names or headless)


def _names(file: str, number: int, line: bytes, required: Sequence[str]) -> list[str]:
    text = line[1:].decode(errors="replace").strip()
    spelled = [name.strip() for name in text.split("\t" if "\t" in text else None)]
    names = [name.upper() if name.upper() in {*_FAM, *_BIM, "SID", "FILTER"} else name for name in spelled]
    if absent := [name for name in required if name not in names]:
        raise InputError(
            f"{file}, line {number}: the header has no column {some_of(absent)}, only {some_of(names)}. "
            "Separate the columns by tabs or spaces."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{file}, line {number}: the column name {some_of(repeated)} is repeated. Rename one.")
    return names


def _read_samples(psam: Path) -> tuple[Samples, dict[str, Trait]]:
    table = _read_table(psam, _FAM, ["IID"])
    limits.check_limit(psam.name, "samples", table.num_rows, limits.MAX_SAMPLES)
    columns = table.to_pydict()
    columns.pop("SID", None)
    pedigree = [columns.pop(name, [UNKNOWN] * table.num_rows) for name in _PEDIGREE]
    if "" in pedigree[1]:
        raise InputError(f"{psam.name}, sample {pedigree[1].index('') + 1}: the IID is empty.")
    samples, _ = read_pedigree(psam.name, list(enumerate(zip(*pedigree, [""] * table.num_rows, strict=True), 1)))
    # NONE is PLINK 2's missing category.
    return samples, {
        name: Trait(as_texts(["NA" if cell == "NONE" else cell for cell in cells]), psam.name, True, in_data=True)
        for name, cells in columns.items()
    }


def _read_sites(pvar: Path, options: VariantFileOptions) -> Sites:
    required = ["CHROM", "POS", "ID", "REF", "ALT"]
    table = _read_table(pvar, _BIM, required)
    limits.check_limit(pvar.name, "variants", table.num_rows, limits.MAX_FEATURES)
    columns = {name: table[name].combine_chunks() for name in (*required, "FILTER") if name in table.column_names}
    dot, unknown = from_texts([".", UNKNOWN])
    columns.setdefault("FILTER", pa.repeat(dot, table.num_rows))
    # A monomorphic site stays, with its unseen allele spelled as in a .bim.
    columns |= {name: pc.if_else(pc.equal(columns[name], dot), unknown, columns[name]) for name in ("REF", "ALT")}
    try:
        return select_sites(columns, options)
    except RecordError as error:
        raise InputError(f"{pvar.name}, variant {error.record + 1}: {error}.") from None


def _check_header(pgen: Path, counts: Mapping[str, int]) -> bool:
    """`counts` are the rows of the variant and the sample file. Returns whether there may be dosages."""
    with pgen.open("rb") as file:
        magic, mode, *stated, control = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\0"))
    if magic != _MAGIC or mode not in _BED + _FIXED_CALLS + _FIXED_DOSAGES + _VARIABLE:
        raise InputError(f"{pgen.name} is not a self-contained PLINK 2 genotype file. Write one with --make-pgen.")
    for (name, count), expected, what in zip(counts.items(), stated, ("variants", "samples"), strict=True):
        if count != expected and mode not in _BED:
            raise InputError(
                f"{name} lists {count:,} {what}, and {pgen.name} holds {expected:,}. "
                "One of them is cut short or belongs to another fileset."
            )
    # Record types of four bits have no room for the dosage flags.
    return mode in _FIXED_DOSAGES or (mode in _VARIABLE and control & 0x0F >= 4)


def _read_matrix(pgen: Path, sites: Sites, n_samples: int, dosages: bool) -> Matrix:
    size, spool = max(1, BLOCK_CALLS // n_samples), MatrixSpool(n_samples)
    with tempfile.TemporaryFile() as plan:
        np.savez(
            plan,
            n_samples=n_samples,
            block_size=size,
            dosages=dosages,
            records=sites.records.astype(np.uint32),
            alleles=sites.alleles.astype(np.uint8),
            allele_offsets=np.append(0, sites.allele_counts.cumsum()).astype(np.uintp),
        )
        plan.flush()
        plan.seek(0)
        with decoding("pgen", str(pgen.absolute()), stdin=plan) as read:
            for block in blocks(len(sites.records), size):
                try:
                    spool.append(_next_block(read, block.stop - block.start, n_samples))
                except StreamError as error:
                    first, last = sites.records[[block.start, block.stop - 1]] + 1
                    raise InputError(f"{pgen.name}, variants {first:,} to {last:,}: {error}.") from None
    return spool.finish()


def _next_block(read: Callable[[int], bytes], n_variants: int, n_samples: int) -> Matrix:
    packed = read(len(PACKED)) == PACKED
    width = (n_samples + 3) // 4 if packed else 4 * n_samples
    data = read(n_variants * width)
    if len(data) < n_variants * width:
        read(1)  # raises with the decoder's own reason, if it gave one
        raise StreamError("the decoder stopped early")
    rows = np.frombuffer(data, np.uint8).reshape(n_variants, width)
    if packed:
        return PackedMatrix.of(rows, n_samples)
    if (rows.view(np.float32) > 2).any():
        raise StreamError("a dosage is above 2, so the file is damaged. Copy or export it again")
    return DenseMatrix.of(rows.view(np.float32).T)
