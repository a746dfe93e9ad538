"""From the records of a VCF or .pvar to variants: one per ALT allele, which is the one counted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.data.arrow import from_numpy, from_texts, to_numpy
from pipelines.data.features import SCHEMA
from pipelines.errors import InputError
from pipelines.formats.variant_options import VariantFileOptions

MAX_ALTS = 254
"""As in PLINK 2. It also bounds how many variants one line can become."""
_FILTERED = "whose FILTER is not PASS (--keep-filtered reads them)"

Tally = Counter[str]
"""From a note, with `{}` where its count goes, to that count."""


class RecordError(Exception):
    """A fault in the record with this index. The reader adds the file's name and the line."""

    def __init__(self, record: int, message: str) -> None:
        super().__init__(message)
        self.record = record


@dataclass(frozen=True, eq=False)
class Sites:
    features: pa.Table
    records: NDArray[np.int64]
    """The record that each variant comes from."""
    alleles: NDArray[np.int64]
    """Each variant's allele in its record: 1 is the first ALT."""
    allele_counts: NDArray[np.int64]
    """Of every record, REF included."""
    tally: Tally

    @classmethod
    def joined(cls, parts: Sequence["Sites"]) -> "Sites":
        """Of consecutive blocks of records."""
        tally, records, done = Tally(), [], 0
        for part in parts:
            tally.update(part.tally)
            records.append(part.records + done)
            done += len(part.allele_counts)
        return cls(
            pa.concat_tables(part.features for part in parts),
            np.concatenate(records),
            np.concatenate([part.alleles for part in parts]),
            np.concatenate([part.allele_counts for part in parts]),
            tally,
        )


def select_sites(
    columns: Mapping[str, pa.Array],
    options: VariantFileOptions,
    *,
    readable: NDArray[np.bool_] | None = None,
) -> Sites:
    """`columns` are CHROM, POS (text or int64), ID, REF, ALT and FILTER. Only `readable` records hold calls."""
    positions = columns["POS"] if columns["POS"].type == pa.int64() else _positions(columns["POS"])
    lists = pc.split_pattern(pc.ascii_upper(columns["ALT"]), ",")
    offsets, alts = to_numpy(lists.offsets, np.int64), lists.flatten()
    n_alts = np.diff(offsets)
    records = np.repeat(np.arange(len(n_alts)), n_alts)
    refs = pc.ascii_upper(columns["REF"])
    spelled = _flags(pc.ascii_is_alnum(alts))
    if not spelled.all():
        spelled = spelled | _among(alts, "-")
    n_spelled = np.bincount(records[spelled], minlength=len(n_alts))

    tally = Tally({"Read {} records.": len(n_alts)})
    kept = np.ones(len(n_alts), bool)
    for skipped, which in (
        (~_among(columns["FILTER"], "PASS", ".", "", "Pass", "pass") & (not options.keep_filtered), _FILTERED),
        (n_spelled == 0, "with no ALT allele, or only a symbolic one or a gVCF block"),
        (np.zeros_like(kept) if readable is None else ~readable, "with none of GT, DS and GP"),
        ((n_spelled > 1) & (options.multiallelic == "skip"), "with several ALT alleles"),
        (n_alts > MAX_ALTS, f"with more than {MAX_ALTS} ALT alleles"),
    ):
        tally[f"Skipped {{}} records {which}."] = int((kept & skipped).sum())
        kept &= ~skipped
    tally["Split {} multi-allelic records into one variant per ALT allele."] = int((kept & (n_spelled > 1)).sum())
    tally["Skipped {} symbolic or * alleles of records that were read."] = int((kept[records] & ~spelled).sum())

    chosen = np.flatnonzero(kept[records] & spelled)
    ids, chromosomes = columns["ID"], columns["CHROM"]
    if not len(chosen) == len(records) == len(n_alts):
        rows, alts = from_numpy(records[chosen]), alts.take(from_numpy(chosen))
        ids, chromosomes, positions, refs = (column.take(rows) for column in (ids, chromosomes, positions, refs))
        alts, refs = _trimmed(alts, refs, n_alts[records[chosen]] > 1)
    table = pa.Table.from_arrays([ids, chromosomes, positions, alts, refs], schema=SCHEMA)
    if options.snvs_only:
        single = np.flatnonzero((_lengths(alts) == 1) & (_lengths(refs) == 1) & ~_among(alts, "-") & ~_among(refs, "-"))
        tally["Skipped {} variants that are not SNVs."] = len(chosen) - len(single)
        table, chosen = table.take(from_numpy(single)), chosen[single]
    return Sites(table, records[chosen], chosen - offsets[records[chosen]] + 1, n_alts + 1, tally)


def notes_of(file: str, tally: Tally, n_variants: int) -> tuple[str, ...]:
    """Refuses a file that leaves no variant."""
    notes = [note.format(f"{count:,}") for note, count in tally.items() if count]
    if not n_variants:
        raise InputError(f"{file}: there are no variants to work with. {' '.join(notes) or 'It has no records.'}")
    return tuple(f"{file}: {note}" for note in notes)


def _positions(texts: pa.Array) -> pa.Array:
    if (_flags(pc.ascii_is_decimal(texts)) & (_lengths(texts) < 13)).all():
        return texts.cast(pa.int64())
    # R writes 100000 as 1e+05.
    numeric = _flags(pc.match_substring_regex(texts, r"^ *[0-9]+(\.[0-9]*)?([eE]\+?[0-9]{1,2})? *$"))
    values = np.full(len(texts), np.nan)
    values[numeric] = to_numpy(pc.ascii_trim_whitespace(texts.filter(pa.array(numeric))), np.float64)
    for record in np.flatnonzero((values != np.rint(values)) | (values >= 1e12))[:1]:
        raise RecordError(record, f"POS is {texts[record].as_py()[:40]!r}, and must be a whole number from 0")
    return from_numpy(values.astype(np.int64))


def _trimmed(alts: pa.Array, refs: pa.Array, split: NDArray[np.bool_]) -> tuple[pa.Array, pa.Array]:
    """Drop the last bases that an ALT shares with REF only because another ALT of its record needs them.

    AT>CT from the record AT>A,CT is the SNV A>C, and has to be spelled so to be found in another cohort.
    """
    padded = split & (_lengths(alts) > 1) & (_lengths(refs) > 1)
    if not padded.any():
        return alts, refs
    mask = from_numpy(padded.view(np.uint8)).cast(pa.bool_())
    pairs = []
    for alt, ref in zip(alts.filter(mask).to_pylist(), refs.filter(mask).to_pylist(), strict=True):
        shared = 0
        while shared + 1 < min(len(alt), len(ref)) and alt[-1 - shared] == ref[-1 - shared]:
            shared += 1
        pairs.append((alt[: len(alt) - shared], ref[: len(ref) - shared]))
    new_alts, new_refs = zip(*pairs, strict=True)
    alts = pc.replace_with_mask(alts, mask, from_texts(new_alts))
    return alts, pc.replace_with_mask(refs, mask, from_texts(new_refs))


def _among(texts: pa.Array, *values: str) -> NDArray[np.bool_]:
    return _flags(pc.is_in(texts, from_texts(values)))


def _lengths(texts: pa.Array) -> NDArray[np.int32]:
    return to_numpy(pc.binary_length(texts), np.int32)


def _flags(flags: pa.Array) -> NDArray[np.bool_]:
    return to_numpy(flags, bool)
