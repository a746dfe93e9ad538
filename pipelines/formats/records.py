"""From a block of VCF or BCF records to variants and their values. Blocks are independent, so threads take one each."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.data.arrow import text_buffers
from pipelines.data.call_quality import BINS, MEASURES
from pipelines.data.matrix import DenseMatrix, Matrix, PackedMatrix
from pipelines.formats.sites import RecordError, Sites, Tally, select_sites
from pipelines.formats.spool import packed_if_whole
from pipelines.formats.variant_options import VariantFileOptions
from pipelines.kernels.call_codes import KEYS, Outcome

_GT, _DS, _GP = (KEYS.index(key) for key in ("GT", "DS", "GP"))
_CALLS_SAMPLED = 2048
_LONGEST_STRIDE = 128
_NOTES = {
    Outcome.HAPLOID: "Counted {} haploid calls as 0 or 2 copies.",
    Outcome.HALF_CALL: "Set {} half-calls, such as 0/., to missing.",
    Outcome.POLYPLOID: "Set {} calls of more than two alleles to missing.",
    Outcome.NO_READS: "Set {} reference calls with no reads (DP 0) to missing.",
    Outcome.LOW_QUALITY: "Set {} calls with a GQ below the minimum to missing.",
    Outcome.LOW_DEPTH: "Set {} calls with a DP below the minimum to missing.",
    Outcome.FALLBACK: "Took {} calls from the other of GT and DS, because the preferred one was missing.",
}
_FAULTS = {
    Outcome.BAD_GENOTYPE: "GT must be allele numbers joined by / or |, such as 0/1, with . for missing",
    Outcome.UNKNOWN_ALLELE: "GT names an allele that REF and ALT do not list",
    Outcome.BAD_DOSAGE: (
        "DS must be one number per ALT allele, from 0 to 2 (to 1 in a haploid call). To read GT, use --prefer genotypes"
    ),
    Outcome.BAD_PROBABILITIES: "GP must be one probability per genotype, adding up to 1, or their Phred scores",
    Outcome.BAD_QUALITY: "GQ and DP must be numbers, or . for unknown",
}


@dataclass(frozen=True, eq=False)
class Records:
    """What the two encodings have in common."""

    data: NDArray[np.uint8]
    columns: Mapping[str, pa.Array]
    """As `select_sites` takes them."""
    layouts: NDArray[np.int64]
    """From `layouts_of`."""
    layout_of: NDArray[np.int32]
    read_calls: Callable[..., tuple[int, int, int]]
    """Takes the arguments of `vcf_calls.read_calls` from `layouts` on."""
    count_qualities: Callable[[NDArray[np.int64], NDArray[np.int64]], None]
    """Adds the records with these indices to the histograms."""
    spell_call: Callable[[int, int], str]
    """Of a record and a sample."""


@dataclass(frozen=True, eq=False)
class Block:
    features: pa.Table
    matrix: Matrix
    tally: Tally
    length: int
    """In a VCF's lines or a BCF's records."""
    histograms: NDArray[np.int64]
    """As in `CallQuality`."""


def read_records(records: Records, length: int, samples: list[str], options: VariantFileOptions) -> Block:
    readable = (records.layouts[:, [_GT, _DS, _GP]] >= 0).any(axis=1)[records.layout_of]
    sites = select_sites(records.columns, options, readable=readable)
    matrix = _read_matrix(records, sites, samples, options)
    return Block(sites.features, matrix, sites.tally, length, _quality_histograms(records, sites, len(samples)))


def as_text(cells: pa.Array, name: str) -> pa.Array:
    """A column of bytes, checked."""
    bounds, letters = text_buffers(cells)
    if name in {"CHROM", "REF", "FORMAT"}:
        for record in np.flatnonzero(bounds[1:] == bounds[:-1])[:1]:
            raise RecordError(record, f"{name} is empty")
    for record, cell in enumerate([] if letters.max(initial=0) < 128 else cells.to_pylist()):
        if cell.decode(errors="ignore").encode() != cell:
            raise RecordError(record, f"{name} is not UTF-8 text. Save the file as UTF-8")
    return cells.view(pa.string())


def layouts_of(formats: list[str]) -> NDArray[np.int64]:
    """For each FORMAT, the place in it of each of `KEYS`, or -1."""
    keys = [text.upper().split(":") for text in formats]
    places = [[names.index(key) if key in names else -1 for key in KEYS] for names in keys]
    layouts = np.array(places, np.int64).reshape(-1, len(KEYS))
    # Callers that write GP beside GT scale it in ways of their own, so it is only the last resort.
    layouts[(layouts[:, [_GT, _DS]] >= 0).any(axis=1), _GP] = -1
    return layouts


def _quality_histograms(records: Records, sites: Sites, n_samples: int) -> NDArray[np.int64]:
    """Estimated from evenly spaced records, about one in a hundred of a full block."""
    stride = min(1 + len(sites.records) * n_samples // _CALLS_SAMPLED, _LONGEST_STRIDE)
    # The start varies, or with few records in a block each block's first would stand for many.
    chosen = np.unique(sites.records[zlib.crc32(records.data[:64].data) % stride :: stride])
    histograms = np.zeros((len(MEASURES), BINS), np.int64)
    records.count_qualities(chosen, histograms)
    return histograms * stride


def _read_matrix(records: Records, sites: Sites, samples: list[str], options: VariantFileOptions) -> Matrix:
    """Adds what became of the calls to the tally of `sites`."""
    rows, layouts = sites.records, records.layouts
    variants = np.column_stack([rows, sites.alleles, sites.allele_counts[rows], records.layout_of[rows]])
    dense = (layouts[:, [_DS, _GP]] >= 0).any()
    packed = np.empty((0 if dense else len(rows), (len(samples) + 3) // 4), np.uint8)
    dosages = np.empty((len(rows) if dense else 0, len(samples)), np.float32)
    counts, codes = np.zeros(len(Outcome), np.int64), np.zeros(4 * packed.shape[1], np.uint8)
    rules = options.min_gq, options.min_dp, int(options.prefer == "dosages")
    fault, record, sample = records.read_calls(layouts, variants, rules, packed, dosages, counts, codes)
    if fault:
        call = records.spell_call(record, sample)
        raise RecordError(record, f"sample {samples[sample]!r} has {call[:60]!r}, but {_FAULTS[Outcome(fault)]}")
    sites.tally.update({note: int(counts[outcome]) for outcome, note in _NOTES.items()})
    has_gt, has_ds, has_gp = layouts[:, [_GT, _DS, _GP]].T >= 0
    uses = np.bincount(variants[:, 3], minlength=len(layouts))
    from_ds = has_ds & (~has_gt | (options.prefer == "dosages"))
    sites.tally["Read {} variants as dosages (DS)."] = int(uses[from_ds].sum())
    sites.tally["Read {} variants as expected dosages from GP."] = int(uses[has_gp].sum())
    return packed_if_whole(DenseMatrix.of(dosages.T)) if dense else PackedMatrix.of(packed, len(samples))
