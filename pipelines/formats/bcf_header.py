"""The header of a BCF: a VCF's, whose lines also number the contigs and keys that records refer to."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines import limits
from pipelines.data.arrow import from_texts
from pipelines.errors import InputError
from pipelines.formats import streams
from pipelines.formats.streams import StreamError
from pipelines.kernels.bcf_records import FIELD_KEYS, FIRST_ROLE, UNUSED

MAX_INDEX = 1 << 24

_START = struct.Struct("<3sBBI")
_VERSION = 2, 2
_DECLARATION = re.compile(r"^##(contig|FILTER|INFO|FORMAT)=<(.*)>", re.MULTILINE)
_PAIR = re.compile(r' *([^=,]*)=? *("(?:[^"\\]|\\.)*+"|[^,]*)[^,]*,?')


@dataclass(frozen=True, eq=False)
class Dictionary:
    names: pa.Array
    """The first is ".", and stands for no name."""
    rows: NDArray[np.int32]
    """By index in the file, the row in `names`."""

    @classmethod
    def of(cls, names: dict[int, str]) -> "Dictionary":
        rows = np.zeros(max(names, default=0) + 1, np.int32)
        rows[list(names)] = np.arange(1, len(names) + 1)
        return cls(from_texts([".", *names.values()]), rows)

    def rows_of(self, indices: NDArray[np.int32]) -> NDArray[np.int32]:
        """0 for an index that is not declared."""
        return self.rows.take(indices, mode="clip") * ((indices >= 0) & (indices < len(self.rows)))


@dataclass(frozen=True, eq=False)
class Header:
    text: bytes
    contigs: Dictionary
    keys: Dictionary
    """Of FILTER, INFO and FORMAT together."""
    roles: NDArray[np.uint8]
    """By a key's index, as `find_fields` takes them."""


def read_header(file: str, pieces: Iterator[bytes]) -> tuple[Header, bytes]:
    """Also returns what was read beyond it."""
    data = _at_least(file, b"", pieces, _START.size)
    _, major, minor, length = _START.unpack_from(data)
    if (major, minor) != _VERSION:
        raise InputError(f"{file}: this is BCF {major}.{minor}, and only 2.2 is read. Export it as a VCF.")
    limits.check_limit(file, "bytes of header", length, streams.MAX_HEADER_BYTES)
    data = _at_least(file, data, pieces, _START.size + length)
    text = data[_START.size : _START.size + length].rstrip(b"\0") + b"\n"
    contigs, keys = _numbered_names(file, text.decode(errors="replace"))
    roles = np.zeros(max(keys) + 1, np.uint8)
    role_of = {key: role for role, key in enumerate(FIELD_KEYS, FIRST_ROLE)}
    roles[list(keys)] = [role_of.get(name.upper(), UNUSED) for name in keys.values()]
    return Header(text, Dictionary.of(contigs), Dictionary.of(keys), roles), data[_START.size + length :]


def _at_least(file: str, data: bytes, pieces: Iterator[bytes], size: int) -> bytes:
    gathered = bytearray(data)
    try:
        while len(gathered) < size:
            gathered += next(pieces)
    except StopIteration:
        raise InputError(f"{file}, header: the file is cut short. Copy or export it again.") from None
    except StreamError as error:
        raise InputError(f"{file}, header: {error}.") from None
    return bytes(gathered)


def _numbered_names(file: str, text: str) -> tuple[dict[int, str], dict[int, str]]:
    """Contigs and keys. A name has its IDX or else the next number; PASS is always the first key."""
    names: tuple[dict[int, str], dict[int, str]] = {}, {0: "PASS"}
    seen, following = [set(known.values()) for known in names], [0, 1]
    for line in _DECLARATION.finditer(text):
        pairs, which = dict(_PAIR.findall(line[2])), line[1] != "contig"
        name, stated = pairs.get("ID", "").strip(' "'), pairs.get("IDX", str(following[which])).strip(' "')
        if name in seen[which]:
            continue
        index = int(stated) if re.fullmatch("[0-9]{1,9}", stated) else MAX_INDEX
        if not name or index >= MAX_INDEX or index in names[which]:
            raise InputError(
                f"{file}, header: {line[0][:60]!r} needs an ID, and an IDX of its own below {MAX_INDEX:,}. "
                "Copy or export the file again."
            )
        names[which][index], following[which] = name, max(following[which], index + 1)
        seen[which].add(name)
    return names
