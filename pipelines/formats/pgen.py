"""PLINK 2 filesets (.pgen, .pvar, .psam). ALT is the counted allele."""

import re
import struct
from collections.abc import Mapping
from contextlib import closing
from itertools import islice, repeat
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pipelines import limits
from pipelines.data.arrow import from_texts, text_buffers
from pipelines.data.cohort import Cohort, as_texts
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.features import UNKNOWN, Features
from pipelines.data.matrix import DenseMatrix
from pipelines.errors import InputError, some_of
from pipelines.formats import streams
from pipelines.formats.columns import read_columns
from pipelines.formats.pedigree import Pedigree, read_fam, read_pedigree
from pipelines.formats.pgen_matrix import read_matrix
from pipelines.formats.sites import RecordError, Sites, notes_of, select_sites
from pipelines.formats.sources import Source
from pipelines.formats.text import cells_of, open_table
from pipelines.formats.variant_options import VariantFileOptions
from pipelines.threads import in_threads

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
    samples, traits, sample_notes = _read_samples(psam)
    sites = _read_sites(pvar, options)
    notes = notes_of(pvar.name, sites.tally, len(sites.records))
    may_hold_dosages = _check_header(pgen, {pvar.name: len(sites.allele_counts), psam.name: len(samples)})
    matrix = read_matrix(pgen, sites, len(samples), dosages=may_hold_dosages and options.prefer == "dosages")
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
    with streams.reading(path.name), closing(streams.pieces_of(path)) as pieces:
        number, line, _ = streams.skip_meta_lines(path.name, streams.line_blocks(path.name, pieces, 0))
    names = _pvar_names(path.name, number, line)
    wanted = [name for name in names or _BIM if name in (*_PVAR, "FILTER")]
    return read_columns(path, names or _BIM, wanted=wanted, skip=number if names else number - 1)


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
    dot, unknown = from_texts([".", UNKNOWN])

    def select(batch: pa.RecordBatch) -> Sites:
        columns = {"FILTER": pa.repeat(dot, len(batch))} | dict(zip(batch.schema.names, batch.columns, strict=True))
        # A monomorphic site stays, with its unseen allele spelled as in a .bim.
        for name in ("REF", "ALT"):
            if (text_buffers(columns[name])[1] == ord(".")).any():
                columns[name] = pc.if_else(pc.equal(columns[name], dot), unknown, columns[name])
        return select_sites(columns, options)

    parts: list[Sites] = []
    try:
        for part in in_threads(select, table.to_batches()):
            parts.append(part)
    except RecordError as error:
        done = sum(len(part.allele_counts) for part in parts)
        raise InputError(f"{pvar.name}, variant {done + error.record + 1}: {error}.") from None
    return Sites.joined(parts)


def _check_header(pgen: Path, counts: Mapping[str, int]) -> bool:
    """`counts` are the rows of the variant and the sample file. Returns whether there may be dosages."""
    with streams.reading(pgen.name), pgen.open("rb") as file:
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
