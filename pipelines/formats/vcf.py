"""VCF and BCF files. ALT is the counted allele.

Both are parsed block by block on all threads.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from pipelines import limits
from pipelines.data.call_quality import BINS, MEASURES, CallQuality
from pipelines.data.cohort import Cohort, Samples
from pipelines.data.dataset import Dataset
from pipelines.data.features import Features
from pipelines.errors import InputError, some_of
from pipelines.formats import streams, vcf_block
from pipelines.formats.records import Block
from pipelines.formats.sites import RecordError, Tally, notes_of
from pipelines.formats.spool import MatrixSpool
from pipelines.formats.streams import Progress, StreamError, unreported
from pipelines.formats.variant_options import VariantFileOptions
from pipelines.formats.vcf_lines import COLUMNS
from pipelines.kernels.call_codes import SLACK
from pipelines.threads import in_threads

_BCF_MAGIC = b"BCF"

Blocks = Iterator[bytes | StreamError]
Parser = Callable[[bytes, list[str], VariantFileOptions], Block]


def read_vcf(path: Path, options: VariantFileOptions, on_progress: Progress = unreported) -> Dataset:
    """Read a VCF or a BCF, compressed or not; the content tells which."""
    with streams.reading(path.name):
        is_bcf = streams.leading_bytes(path, len(_BCF_MAGIC)) == _BCF_MAGIC
    with closing(streams.pieces_of(path, on_progress)) as pieces:
        return (_read_binary if is_bcf else _read_text)(path.name, pieces, options)


def _read_text(file: str, pieces: Iterator[bytes], options: VariantFileOptions) -> Dataset:
    texts = streams.line_blocks(file, pieces, SLACK)
    n_lines, names, rest = streams.skip_meta_lines(file, texts)
    samples = _samples(file, n_lines, names)
    return _collect(file, "vcf", chain([rest], texts), vcf_block.parse_block, samples, options, n_lines)


def _read_binary(file: str, pieces: Iterator[bytes], options: VariantFileOptions) -> Dataset:
    from pipelines.formats.bcf_block import parse_block, record_blocks
    from pipelines.formats.bcf_header import read_header

    header, rest = read_header(file, pieces)
    n_lines, names, _ = streams.skip_meta_lines(file, iter([header.text]))
    blocks = record_blocks(chain([rest], pieces))
    return _collect(file, "bcf", blocks, partial(parse_block, header), _samples(file, n_lines, names), options, 0)


def _collect(
    file: str, form: str, blocks: Blocks, parser: Parser, samples: list[str], options: VariantFileOptions, done: int
) -> Dataset:
    """`done` is how many lines or records come before the blocks."""

    def parse(block: bytes | StreamError) -> Block:
        if isinstance(block, StreamError):
            raise block
        return parser(block, samples, options)

    unit = "record" if form == "bcf" else "line"
    spool, tables, tally = MatrixSpool(len(samples)), [], Tally()
    histograms = np.zeros((len(MEASURES), BINS), np.int64)
    try:
        for block in in_threads(parse, blocks):
            spool.append(block.matrix)
            tables.append(block.features)
            tally.update(block.tally)
            histograms += block.histograms
            done += block.length
            limits.check_limit(file, "variants", spool.n_features, limits.MAX_FEATURES)
    except RecordError as error:
        raise InputError(f"{file}, {unit} {done + error.record + 1}: {error}.") from None
    except StreamError as error:
        raise InputError(f"{file}, after {unit} {done}: {error}.") from None
    notes = notes_of(file, tally, spool.n_features)
    quality = CallQuality({name: getattr(options, name) for name in VariantFileOptions.model_fields}, histograms)
    cohort = Cohort(Samples.of(samples), Features(pa.concat_tables(tables)), spool.finish(), call_quality=quality)
    return Dataset(cohort, notes=notes, format=form)


def _samples(file: str, number: int, line: bytes) -> list[str]:
    place, line = f"{file}, line {number}", line.strip()
    limits.check_limit(file, "samples", line.count(b"\t") + 1 - len(COLUMNS), limits.MAX_SAMPLES)
    try:
        names = [name.strip() for name in line.decode().split("\t")]
    except UnicodeDecodeError:
        raise InputError(f"{place}: this is not UTF-8 text. Give a BCF, or a VCF in UTF-8, plain or gzipped.") from None
    fixed, samples = [name.upper().removeprefix("#") for name in names[: len(COLUMNS)]], names[len(COLUMNS) :]
    if fixed not in (list(COLUMNS), list(COLUMNS[:-1])):
        raise InputError(
            f"{place}: expected a VCF's header, #{', '.join(COLUMNS)} and the samples, separated by tabs, "
            f"and found {line[:60].decode(errors='replace')!r}."
        )
    if not samples:
        raise InputError(f"{place}: there are no sample columns. This file lists sites; give one with genotypes.")
    for column, name in enumerate(samples, len(COLUMNS) + 1):
        if not name or min(name) < " ":
            raise InputError(f"{place}: the sample name in column {column}, {name!r}, is empty or garbled. Rename it.")
    if repeated := [name for name, count in Counter(samples).items() if count > 1]:
        raise InputError(f"{place}: these samples appear more than once: {some_of(repeated)}. Rename or remove them.")
    return samples
