"""The content of a file that may be compressed, and a large text in blocks of whole lines."""

import os
import re
import struct
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
from isal import isal_zlib as zlib

from pipelines import limits
from pipelines.errors import InputError
from pipelines.threads import in_threads

PIECE_BYTES = 1 << 22
MAX_LINE_BYTES = 1 << 29
MAX_HEADER_BYTES = 1 << 28

# zstd may open with a frame to skip.
_CODECS = re.compile(rb"(?P<gzip>\x1f\x8b)|(?P<zstd>\x28\xb5\x2f\xfd|[P-_]\x2a\x4d\x18)|(?P<bz2>BZh[1-9]1AY&SY)")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_NOT_META = re.compile(rb"^(?!##)[ \t\r]*[^\s].*\n", re.MULTILINE)
_BGZF_HEADER = struct.Struct("<4s6x6sH")
_BGZF_MARKS = (b"\x1f\x8b\x08\x04", b"\x06\x00BC\x02\x00")
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_BGZF_BLOCK_BYTES = 1 << 16
_DAMAGED = "the compressed data are damaged or cut short. Copy or download the file again"

Progress = Callable[[float, str], None]
"""Gets the share that is read, and what is being read."""


class StreamError(Exception):
    """The bytes stopped coming. The reader adds the file's name and how far it got."""


def unreported(fraction: float, message: str) -> None:
    """For a caller that shows no progress."""


@contextmanager
def reading(file: str) -> Iterator[None]:
    """Turn the ways in which a file can fail to give its bytes into an `InputError`."""
    try:
        yield
    except StreamError as error:
        raise InputError(f"{file}: {error}.") from None
    except FileNotFoundError:
        raise InputError(f"{file}: there is no such file. Check the name.") from None
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"{file}: it cannot be read ({cause}). Check that the file is whole and readable.") from None


def open_content(path: Path) -> pa.NativeFile:
    """A plain, gzip, bgzip, bzip2 or zstd file, decompressed as it is read. The first bytes tell which."""
    file = pa.OSFile(str(path))
    return pa.input_stream(file, _codec_of(file), 1 << 16)


def leading_bytes(path: Path, count: int) -> bytes:
    with open_content(path) as content:
        return next(_serial_pieces(content, count), b"")


def pieces_of(path: Path, on_progress: Progress = unreported) -> Generator[bytes, None, None]:
    """What `open_content` gives, but bgzip is inflated on all threads. A file of one piece reports no progress."""
    size = 0
    with path.open("rb") as file:
        codec = _codec_of(file)
        if _is_bgzf(_head(file)):
            pieces = in_threads(_inflate, _bgzf_batches(file))
        else:
            pieces = _serial_pieces(pa.input_stream(file, codec), PIECE_BYTES)
        for piece in pieces:
            if size:
                on_progress(file.tell() / os.fstat(file.fileno()).st_size, f"Reading {path.name}")
            size += len(piece)
            limits.check_limit(path.name, "bytes once decompressed", size, limits.MAX_STREAM_BYTES)
            yield piece


def line_blocks(file: str, pieces: Iterable[bytes], slack: int) -> Iterator[bytes | StreamError]:
    """Blocks that end with a line feed and then `slack` zeros.

    A last line without its line feed comes as a block of its own, marked by `is_unterminated`. A `StreamError` comes
    in turn instead of being raised, so that a reader that works ahead on threads can still say where it happened.
    """
    waiting: list[bytes | memoryview] = []
    try:
        for piece in pieces:
            if cut := piece.rfind(b"\n") + 1:
                yield b"".join([*waiting, memoryview(piece)[:cut], bytes(slack)])
                waiting = []
            waiting.append(piece[cut:])
            limits.check_limit(file, "bytes in one line", sum(map(len, waiting)), MAX_LINE_BYTES)
    except StreamError as error:
        yield error
        return
    if any(waiting):
        yield b"".join([*waiting, b"\n", b"\x01" * slack])


def skip_meta_lines(file: str, texts: Iterator[bytes | StreamError]) -> tuple[int, bytes, bytes]:
    """The number and text of the first line that is not blank or a ## line, and the rest of its block."""
    n_lines = size = 0
    for text in texts:
        if isinstance(text, StreamError):
            raise InputError(f"{file}, header: {text}.")
        text = text if size else text.removeprefix(_BYTE_ORDER_MARK)
        if (line := _NOT_META.search(text)) and b"\r" in line[0].strip():
            break
        if line:
            return n_lines + text.count(b"\n", 0, line.end()), line[0], text[line.end() :]
        n_lines, size = n_lines + text.count(b"\n"), size + len(text)
        limits.check_limit(file, "bytes of header", size, MAX_HEADER_BYTES)
    raise InputError(f"{file}: the file is empty, or cut short within its ## lines, or its lines end in CR alone.")


def is_unterminated(block: bytes) -> bool:
    return block[-1] != 0


def _head(file: BinaryIO) -> bytes:
    head = file.read(_BGZF_HEADER.size)
    file.seek(0)
    return head


def _codec_of(file: BinaryIO) -> str | None:
    """A bgzip file that lacks its end is refused: cut between two members, it would pass for whole."""
    head = _head(file)
    if _is_bgzf(head):
        file.seek(max(0, file.seek(0, os.SEEK_END) - len(_BGZF_END)))
        if file.read() != _BGZF_END:
            raise StreamError("the file is cut short: bgzip's end mark is missing. Copy or download it again")
        file.seek(0)
    match = _CODECS.match(head)
    return match.lastgroup if match else None


def _serial_pieces(content: pa.NativeFile, size: int) -> Iterator[bytes]:
    try:
        yield from iter(lambda: content.read(size), b"")
    except OSError:
        raise StreamError(_DAMAGED) from None


def _is_bgzf(head: bytes) -> bool:
    return len(head) >= _BGZF_HEADER.size and _BGZF_HEADER.unpack_from(head)[:2] == _BGZF_MARKS


def _bgzf_batches(file: BinaryIO) -> Iterator[list[bytes]]:
    """bgzip writes a series of small gzip members, each of which states its length."""
    batch: list[bytes] = []
    while head := file.read(_BGZF_HEADER.size):
        if not _is_bgzf(head):
            raise StreamError(_DAMAGED)
        batch.append(head + file.read(max(0, _BGZF_HEADER.unpack(head)[2] + 1 - len(head))))
        if int.from_bytes(batch[-1][-4:], "little") > _BGZF_BLOCK_BYTES:
            raise StreamError(_DAMAGED)
        if len(batch) * _BGZF_BLOCK_BYTES >= PIECE_BYTES:
            yield batch
            batch = []
    yield batch


def _inflate(members: list[bytes]) -> bytes:
    try:
        return b"".join([zlib.decompress(member, 16 + zlib.MAX_WBITS, _BGZF_BLOCK_BYTES) for member in members])
    except zlib.error:  # type: ignore[misc]  # isal's stubs declare an instance, not a class
        raise StreamError(_DAMAGED) from None
