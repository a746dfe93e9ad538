"""VCF and BCF files. ALT is the counted allele.

Text is parsed by a kernel, block by block on all threads. BCF is first turned into that text by htslib.
"""

from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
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
from pipelines.formats import streams
from pipelines.formats.isolation import decoding
from pipelines.formats.sites import RecordError, Tally, notes_of
from pipelines.formats.spool import MatrixSpool
from pipelines.formats.streams import StreamError
from pipelines.formats.variant_options import VariantFileOptions
from pipelines.threads import in_threads

_BCF_MAGIC = b"BCF\x02"

Texts = Iterator[bytes | StreamError]


def read_vcf(path: Path, options: VariantFileOptions) -> Dataset:
    """Read a VCF (plain, gzip or bgzip) or a BCF; the content tells which."""
    from pipelines.kernels.scan import SLACK

    try:
        is_bcf = streams.leading_bytes(path, len(_BCF_MAGIC)) == _BCF_MAGIC
    except StreamError as error:
        raise InputError(f"{path.name}: {error}.") from None
    except OSError as error:
        raise InputError(f"{path.name}: cannot be read ({error.strerror}).") from None
    with closing(_decoded_bcf(path) if is_bcf else streams.pieces_of(path)) as pieces:
        return _read_text(path.name, streams.line_blocks(path.name, pieces, SLACK), options, is_bcf)


def _decoded_bcf(path: Path) -> Generator[bytes, None, None]:
    with path.open("rb") as file, decoding("bcf", stdin=file) as read:
        yield from iter(lambda: read(streams.PIECE_BYTES), b"")


def _read_text(file: str, texts: Texts, options: VariantFileOptions, is_bcf: bool) -> Dataset:
    from pipelines.formats.vcf_block import Block, parse_block

    header_lines, header, rest = streams.skip_meta_lines(file, texts)
    samples = _samples(file, header_lines, header)

    def parse(text: bytes | StreamError) -> Block:
        if isinstance(text, StreamError):
            raise text
        return parse_block(text, samples, options)

    unit, done = ("record", 0) if is_bcf else ("line", header_lines)
    spool, tables, tally = MatrixSpool(len(samples)), [], Tally()
    histograms = np.zeros((len(MEASURES), BINS), np.int64)
    try:
        for block in in_threads(parse, chain([rest], texts)):
            spool.append(block.matrix)
            tables.append(block.features)
            tally.update(block.tally)
            histograms += block.histograms
            done += block.n_lines
            limits.check_limit(file, "variants", spool.n_features, limits.MAX_FEATURES)
    except RecordError as error:
        raise InputError(f"{file}, {unit} {done + error.record + 1}: {error}.") from None
    except StreamError as error:
        raise InputError(f"{file}, after {unit} {done}: {error}.") from None
    notes = notes_of(file, tally, spool.n_features)
    quality = CallQuality({name: getattr(options, name) for name in VariantFileOptions.model_fields}, histograms)
    cohort = Cohort(Samples.of(samples), Features(pa.concat_tables(tables)), spool.finish(), call_quality=quality)
    return Dataset(cohort, notes=notes, format="bcf" if is_bcf else "vcf")


def _samples(file: str, number: int, line: bytes) -> list[str]:
    from pipelines.formats.vcf_block import COLUMNS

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
