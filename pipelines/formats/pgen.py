"""PLINK 2 filesets (.pgen, .pvar, .psam). ALT is the counted allele."""

import re
import struct
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from itertools import chain, cycle, islice, repeat
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines import limits
from pipelines.data.arrow import from_texts
from pipelines.data.cohort import Cohort, as_texts
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.features import UNKNOWN, Features
from pipelines.data.matrix import DenseMatrix, Matrix, PackedMatrix
from pipelines.errors import InputError, some_of
from pipelines.formats import streams
from pipelines.formats.decoders import PACKED
from pipelines.formats.isolation import decoding
from pipelines.formats.pedigree import Pedigree, read_fam, read_pedigree
from pipelines.formats.sites import RecordError, Sites, notes_of, select_sites
from pipelines.formats.sources import Source
from pipelines.formats.spool import MatrixSpool
from pipelines.formats.streams import StreamError
from pipelines.formats.text import cells_of, open_table, read_columns
from pipelines.formats.variant_options import VariantFileOptions
from pipelines.threads import blocks, thread_count

BLOCK_CALLS = 1 << 20

_MOST_DECODERS, _BLOCKS_PER_DECODER = 4, 100
"""A decoder takes as long to start as to decode that many blocks, and more of them would wait for the spool."""
_HEADER = struct.Struct("<2sBIIB")
_MAGIC = b"\x6c\x1b"
_BED, _FIXED_CALLS, _FIXED_DOSAGES, _VARIABLE = (1,), (2,), (3, 4), (0x10, 0x11)
"""The storage modes that need no other file."""
_PEDIGREE = ("FID", "IID", "PAT", "MAT", "SEX")
_PVAR = ("CHROM", "POS", "ID", "REF", "ALT")
_BIM = ("CHROM", "ID", "CM", "POS", "ALT", "REF")


def read_pgen(prefix: Path, options: VariantFileOptions) -> Dataset:
    """A .bim or .fam may stand in for the .pvar or .psam, as after `plink2 --make-bpgen`."""
    pgen, pvar, psam = Source("plink2", prefix).members()
    try:
        samples, traits, sample_notes = _read_samples(psam)
        sites = _read_sites(pvar, options)
        notes = notes_of(pvar.name, sites.tally, len(sites.records))
        may_hold_dosages = _check_header(pgen, {pvar.name: len(sites.allele_counts), psam.name: len(samples)})
    except PermissionError as error:
        raise InputError(f"{Path(error.filename).name}: cannot be read ({error.strerror}).") from None
    matrix = _read_matrix(pgen, sites, len(samples), may_hold_dosages and options.prefer == "dosages")
    if isinstance(matrix, DenseMatrix):
        notes += (f"{pgen.name}: Read the stored dosages (--prefer genotypes reads the hard calls).",)
    return Dataset(Cohort(samples, Features(sites.features), matrix), traits, (*notes, *sample_notes), "plink2")


def _read_samples(psam: Path) -> Pedigree:
    table = open_table(psam)
    names = [name.removeprefix("#") for name in table.header]
    names = [name.upper() if name.upper() in {*_PEDIGREE, "SID"} else name for name in names]
    if "IID" not in names:
        if table.header[0].startswith("#"):
            raise InputError(f"{psam.name}, line {table.first[0]}: the header has no column 'IID'. Name the ids so.")
        return read_fam(psam)
    table.check_names(names)
    numbers, rows = zip(*islice(table.body(), limits.MAX_SAMPLES + 1), strict=True)
    columns = dict(zip(names, zip(*map(cells_of, rows), strict=True), strict=True))
    pedigree = [columns.get(name, [UNKNOWN] * len(rows)) for name in _PEDIGREE]
    samples, _, notes = read_pedigree(psam.name, list(zip(numbers, zip(*pedigree, repeat("")), strict=True)))
    # NONE is PLINK 2's missing category.
    traits = {
        name: Trait(as_texts(["NA" if cell == "NONE" else cell for cell in cells]), psam.name, True, in_data=True)
        for name, cells in columns.items()
        if name not in {*_PEDIGREE, "SID", ""}
    }
    return samples, traits, notes


def _read_pvar(path: Path) -> pa.Table:
    """Columns by the names on the #CHROM line, or else those of a .bim."""
    with closing(streams.pieces_of(path)) as pieces, tempfile.TemporaryDirectory(prefix="genorisk-") as folder:
        texts = streams.line_blocks(path.name, pieces, 0)
        number, line, rest = streams.skip_meta_lines(path.name, texts)
        names = _pvar_names(path.name, number, line)
        # The rows alone, on their own line numbers, are a plain table that the fast parser takes.
        body = Path(folder, path.name.removesuffix(".zst").removesuffix(".gz"))
        with body.open("wb") as file:
            for text in chain([b"\n" * (number - 1), b"\n" if names else line, rest], texts):
                if isinstance(text, StreamError):
                    raise InputError(f"{path.name}: {text}.")
                file.write(text)
                limits.check_limit(path.name, "bytes of text", file.tell(), limits.MAX_TABLE_BYTES)
        return read_columns(body, names or _BIM)


def _pvar_names(file: str, number: int, line: bytes) -> list[str] | None:
    names = re.findall(r'[^\s,;"#]+', line.decode(errors="replace").upper())
    if not (line.startswith(b"#") or "CHROM" in names):
        return None
    if unclear := [name for name in _PVAR if names.count(name) != 1]:
        raise InputError(
            f"{file}, line {number}: the header needs exactly one column {some_of(unclear)}, and has {some_of(names)}."
        )
    return [name if names.index(name) == place else f"{name} {place}" for place, name in enumerate(names)]


def _read_sites(pvar: Path, options: VariantFileOptions) -> Sites:
    table = _read_pvar(pvar)
    limits.check_limit(pvar.name, "variants", table.num_rows, limits.MAX_FEATURES)
    columns = {name: table[name].combine_chunks() for name in (*_PVAR, "FILTER") if name in table.column_names}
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
    parts = blocks(len(sites.records), size)
    n_decoders = min(thread_count(), _MOST_DECODERS, len(parts) // _BLOCKS_PER_DECODER + 1)
    with ExitStack() as stack:
        readers = []
        for turn in range(n_decoders):
            plan = stack.enter_context(tempfile.TemporaryFile())
            own = np.arange(len(sites.records)) // size % n_decoders == turn
            np.savez(
                plan,
                n_samples=n_samples,
                block_size=size,
                dosages=dosages,
                records=sites.records[own].astype(np.uint32),
                alleles=sites.alleles[own].astype(np.uint8),
                allele_offsets=np.append(0, sites.allele_counts.cumsum()).astype(np.uintp),
            )
            plan.flush()
            plan.seek(0)
            readers.append(stack.enter_context(decoding(str(pgen.absolute()), stdin=plan)))
        for block, read in zip(parts, cycle(readers)):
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
