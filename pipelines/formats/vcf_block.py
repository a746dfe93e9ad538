"""Parsing one block of a VCF's lines. Blocks are independent, so threads take one each."""

import zlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.data.arrow import to_numpy
from pipelines.data.call_quality import BINS, MEASURES
from pipelines.data.matrix import DenseMatrix, Matrix, PackedMatrix
from pipelines.formats.sites import RecordError, Sites, Tally, select_sites
from pipelines.formats.spool import packed_if_whole
from pipelines.formats.streams import is_unterminated
from pipelines.formats.variant_options import VariantFileOptions
from pipelines.kernels.vcf_calls import KEYS, Outcome, count_qualities, read_calls
from pipelines.kernels.vcf_columns import FIXED_COLUMNS, copy_column, find_columns

COLUMNS = ("CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")

_GT, _DS, _GP, _GQ, _DP = (KEYS.index(key) for key in ("GT", "DS", "GP", "GQ", "DP"))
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
class Block:
    features: pa.Table
    matrix: Matrix
    tally: Tally
    n_lines: int
    histograms: NDArray[np.int64]
    """As in `CallQuality`."""


def parse_block(text: bytes, samples: list[str], options: VariantFileOptions) -> Block:
    """`text` comes from `line_blocks`. The index in a `RecordError` is that of the line."""
    data = np.frombuffer(text, np.uint8)
    capacity = len(text) // (FIXED_COLUMNS + len(samples)) + 1
    bounds, lines = np.empty((capacity, 2 * FIXED_COLUMNS + 2), np.int32), np.empty(capacity, np.int64)
    n_records, n_lines, n_columns = find_columns(data, len(samples), bounds, lines)
    bounds = bounds[:n_records]
    try:
        for record in np.flatnonzero(data[bounds[:, 0]] == ord("#"))[:1]:
            raise RecordError(record, "a header line stands among the records. Give joined files one by one instead")
        if n_records and is_unterminated(text):
            _check_last_call(_calls(text, bounds[-1]))
        columns = {name: _column(data, bounds, name) for name in COLUMNS if name not in {"QUAL", "INFO"}}
        formats = columns["FORMAT"].dictionary_encode()
        layouts = _layouts(formats.dictionary.to_pylist())
        layout_of = to_numpy(formats.indices, np.int32)
        sites = select_sites(columns, options, readable=(layouts[:, [_GT, _DS, _GP]] >= 0).any(axis=1)[layout_of])
        matrix = _read_matrix(text, bounds, sites, layouts, layout_of, samples, options)
    except RecordError as error:
        raise RecordError(lines[error.record], str(error)) from None
    if n_columns:
        raise RecordError(
            n_lines,
            f"there are {n_columns:,} tab-separated columns, and the #CHROM line has {FIXED_COLUMNS + len(samples):,}. "
            "The file may be cut short, joined from several or saved with spaces for tabs",
        )
    histograms = _quality_histograms(data, bounds, sites, layouts[:, [_GQ, _DP]].take(layout_of, axis=0), len(samples))
    return Block(sites.features, matrix, sites.tally, n_lines, histograms)


def _quality_histograms(
    text: NDArray[np.uint8], bounds: NDArray[np.int32], sites: Sites, places: NDArray[np.int64], n_samples: int
) -> NDArray[np.int64]:
    """Estimated from evenly spaced records, about one in a hundred of a full block. `places` is per record."""
    stride = min(1 + len(sites.records) * n_samples // _CALLS_SAMPLED, _LONGEST_STRIDE)
    # The start varies, or with few records in a block each block's first would stand for many.
    records = np.unique(sites.records[zlib.crc32(text[:64].data) % stride :: stride])
    histograms = np.zeros((len(MEASURES), BINS), np.int64)
    count_qualities(text, bounds[records], places[records], histograms)
    return histograms * stride


def _column(text: NDArray[np.uint8], bounds: NDArray[np.int32], name: str) -> pa.Array:
    offsets, data = copy_column(text, bounds, COLUMNS.index(name))
    cells = pa.Array.from_buffers(pa.binary(), len(bounds), [None, pa.py_buffer(offsets), pa.py_buffer(data)])
    if name in {"CHROM", "REF", "FORMAT"}:
        for record in np.flatnonzero(offsets[1:] == offsets[:-1])[:1]:
            raise RecordError(record, f"{name} is empty")
    is_ascii = data[: offsets[-1]].max(initial=0) < 128
    for record, cell in enumerate([] if is_ascii else cells.to_pylist()):
        if cell.decode(errors="ignore").encode() != cell:
            raise RecordError(record, f"{name} is not UTF-8 text. Save the file as UTF-8")
    return cells.view(pa.string())


def _layouts(formats: list[str]) -> NDArray[np.int64]:
    keys = [text.upper().split(":") for text in formats]
    places = [[names.index(key) if key in names else -1 for key in KEYS] for names in keys]
    layouts = np.array(places, np.int64).reshape(-1, len(KEYS))
    # Callers that write GP beside GT scale it in ways of their own, so it is only the last resort.
    layouts[(layouts[:, [_GT, _DS]] >= 0).any(axis=1), _GP] = -1
    return layouts


def _read_matrix(
    text: bytes,
    bounds: NDArray[np.int32],
    sites: Sites,
    layouts: NDArray[np.int64],
    layout_of: NDArray[np.int32],
    samples: list[str],
    options: VariantFileOptions,
) -> Matrix:
    """Adds what became of the calls to the tally of `sites`."""
    records = sites.records
    variants = np.column_stack([records, sites.alleles, sites.allele_counts[records], layout_of[records]])
    dense = (layouts[:, [_DS, _GP]] >= 0).any()
    packed = np.empty((0 if dense else len(records), (len(samples) + 3) // 4), np.uint8)
    dosages = np.empty((len(records) if dense else 0, len(samples)), np.float32)
    counts = np.zeros(len(Outcome), np.int64)
    rules = options.min_gq, options.min_dp, int(options.prefer == "dosages")
    fault, record, sample = read_calls(
        np.frombuffer(text, np.uint8), bounds, layouts, variants, rules, packed, dosages, counts
    )
    if fault:
        call = _calls(text, bounds[record])[sample].decode(errors="replace")
        raise RecordError(record, f"sample {samples[sample]!r} has {call[:60]!r}, but {_FAULTS[Outcome(fault)]}")
    sites.tally.update({note: int(counts[outcome]) for outcome, note in _NOTES.items()})
    has_gt, has_ds, has_gp = layouts[:, [_GT, _DS, _GP]].T >= 0
    uses = np.bincount(variants[:, 3], minlength=len(layouts))
    from_ds = has_ds & (~has_gt | (options.prefer == "dosages"))
    sites.tally["Read {} variants as dosages (DS)."] = int(uses[from_ds].sum())
    sites.tally["Read {} variants as expected dosages from GP."] = int(uses[has_gp].sum())
    return packed_if_whole(DenseMatrix.of(dosages.T)) if dense else PackedMatrix.of(packed, len(samples))


def _calls(text: bytes, bounds: NDArray[np.int32]) -> list[bytes]:
    return text[bounds[-2] : bounds[-1]].split(b"\t")


def _check_last_call(calls: list[bytes]) -> None:
    """A file cut within its very last call has all its columns, and 0/1 cut to 0 would pass for haploid."""
    shapes = [(call.count(b":"), call.count(b"/") + call.count(b"|")) for call in calls]
    if shapes[-1] < min(shapes[:-1], default=(0, 1)):
        raise RecordError(0, "the file seems to be cut within its last call. If it is whole, end it with a line break")
