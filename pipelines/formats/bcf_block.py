"""Cutting a BCF into blocks of whole records, and parsing one."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.data.arrow import from_numpy, from_texts, to_numpy
from pipelines.formats import streams
from pipelines.formats.bcf_header import Header
from pipelines.formats.records import Block, Records, as_text, layouts_of, read_records
from pipelines.formats.sites import RecordError
from pipelines.formats.streams import StreamError
from pipelines.formats.text import take_columns
from pipelines.formats.variant_options import VariantFileOptions
from pipelines.kernels.bcf_calls import count_qualities, read_calls
from pipelines.kernels.bcf_records import (
    CONTIG,
    FIELD_KEYS,
    FILTER,
    POSITION,
    PRESENT,
    SEVERAL_FILTERS,
    Damage,
    count_records,
    find_fields,
)
from pipelines.kernels.call_codes import KEYS, SLACK
from pipelines.kernels.call_fields import FLOAT, INT8, INT16, INT32

_NAMES = ("ID", "REF", "ALT")
_ADVICE = "Copy or export the file again"
_DAMAGE = {
    Damage.LAYOUT: "its fields do not fit its length",
    Damage.SAMPLES: "it has another number of samples than the header",
    Damage.KEY: "it has a FILTER, INFO or FORMAT key that the header does not declare",
    Damage.NAME: "its ID or an allele is garbled",
}
_TYPES = {INT8: "i1", INT16: "<i2", INT32: "<i4", FLOAT: "<f4"}


def record_blocks(pieces: Iterable[bytes]) -> Iterator[bytes | StreamError]:
    """Blocks of whole records, then the start of the next and `SLACK` zeros. Errors come as in `line_blocks`."""
    waiting: list[bytes] = []
    size = needed = 0
    try:
        for piece in pieces:
            waiting.append(piece)
            size += len(piece)
            if size >= needed:
                block = b"".join([*waiting, bytes(SLACK)])
                count, used, needed = count_records(np.frombuffer(block, np.uint8))
                if count:
                    yield block
                waiting, size = [block[used:size]], size - used
                if needed > streams.MAX_LINE_BYTES:
                    raise StreamError(
                        f"the next record claims {needed:,} bytes, and the limit is {streams.MAX_LINE_BYTES:,}. "
                        "The file may be damaged, or joined from several"
                    )
        if size:
            raise StreamError(f"the file is cut short within the next record. {_ADVICE}")
    except StreamError as error:
        yield error


def parse_block(header: Header, block: bytes, samples: list[str], options: VariantFileOptions) -> Block:
    """`block` comes from `record_blocks`."""
    data = np.frombuffer(block, np.uint8)
    count, _, _ = count_records(data)
    sites, bounds = np.empty((count, PRESENT + 1), np.int32), np.zeros(count * len(_NAMES) + 1, np.int32)
    names, fields = np.empty(2 * len(data), np.uint8), np.zeros((count, len(FIELD_KEYS), 3), np.int32)
    damage, record = find_fields(data, len(samples), header.roles, sites, names, bounds, fields)
    if damage:
        raise RecordError(record, f"the record is damaged: {_DAMAGE[Damage(damage)]}. {_ADVICE}")
    cells = pa.Array.from_buffers(pa.binary(), len(bounds) - 1, [None, pa.py_buffer(bounds), pa.py_buffer(names)])
    columns = {name: as_text(take_columns(cells, len(_NAMES), [place]), name) for place, name in enumerate(_NAMES)}
    present = from_numpy(sites[:, PRESENT].copy()).dictionary_encode()
    formats = [
        ":".join(key for place, key in enumerate(KEYS) if bits >> place & 1) for bits in present.dictionary.to_pylist()
    ]
    records = Records(
        data,
        columns | _numbered_columns(header, sites),
        layouts_of(formats),
        to_numpy(present.indices, np.int32),
        partial(read_calls, data, fields, len(samples)),
        lambda rows, histograms: count_qualities(data, fields[rows], len(samples), histograms),
        lambda record, sample: _spelled_call(block, fields[record], sample),
    )
    return read_records(records, count, samples, options)


def _numbered_columns(header: Header, sites: NDArray[np.int32]) -> dict[str, pa.Array]:
    contigs, positions = header.contigs.rows_of(sites[:, CONTIG]), sites[:, POSITION].astype(np.int64) + 1
    for record in np.flatnonzero(contigs == 0)[:1]:
        raise RecordError(record, f"CHROM is contig {sites[record, CONTIG]}, which the header lacks. {_ADVICE}")
    for record in np.flatnonzero(positions < 0)[:1]:
        raise RecordError(record, f"POS is {positions[record]}, and must be a whole number from 0")
    filters = header.keys.names.take(from_numpy(header.keys.rows_of(sites[:, FILTER])))
    several = from_numpy((sites[:, FILTER] == SEVERAL_FILTERS).view(np.uint8)).cast(pa.bool_())
    return {
        "CHROM": header.contigs.names.take(from_numpy(contigs)),
        "POS": from_numpy(positions),
        "FILTER": pc.if_else(several, from_texts(["several"])[0], filters),
    }


def _spelled_call(block: bytes, fields: NDArray[np.int32], sample: int) -> str:
    """The fields that are read, as a VCF has them."""
    places = sorted((field, key) for field, key in zip(fields.tolist(), KEYS, strict=False) if field[0])
    return ":".join(
        _spelled_field(block[start + sample * size : start + (sample + 1) * size][:256], kind, key)
        for (start, size, kind), key in places
    )


def _spelled_field(stored: bytes, kind: int, key: str) -> str:
    if kind not in _TYPES:
        return stored.rstrip(b"\0").decode(errors="replace")
    values = np.frombuffer(stored, _TYPES[kind])
    missing = 0x7F800001 if kind == FLOAT else np.iinfo(values.dtype).min
    codes = values.view("<i4") if kind == FLOAT else values
    pairs = [(value, code) for value, code in zip(values, codes.tolist(), strict=True) if code != missing + 1]
    if key == "GT" and kind != FLOAT:
        alleles = ("/|"[code & 1] + ("." if code in (0, 1) else str(code // 2 - 1)) for _, code in pairs)
        return "".join(alleles)[1:]
    return ",".join("." if code == missing else str(value).removesuffix(".0") for value, code in pairs)
