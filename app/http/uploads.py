"""Multipart uploads, written straight to their files. Starlette's parser would spool a second copy in /tmp."""

from collections.abc import AsyncIterator, Callable
from contextlib import closing
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from app.http.bodies import chunks_within
from pipelines.errors import InputError

MULTIPART = "multipart/form-data"
MAX_PARTS = 1000
_MAX_FIELD_BYTES = 2**16
_MAX_NAME_BYTES = 240
_BATCH_BYTES = 4 * 2**20


class Upload:
    """Collects the parser's callbacks into `files` and `fields`."""

    def __init__(self, folder: Path) -> None:
        self.roles: dict[Path, str] = {}
        """Each file, with the name of its part."""
        self.fields: dict[str, str] = {}
        self.complete = False
        self._folder, self._parts = folder, 0
        self._header_name, self._header_value, self._disposition = b"", b"", b""
        self._field, self._text = "", b""
        self._file: BinaryIO | None = None

    @property
    def files(self) -> list[Path]:
        return list(self.roles)

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header_name,
                "on_header_value": self._on_header_value,
                "on_header_end": self._on_header_end,
                "on_headers_finished": self._on_headers_finished,
                "on_part_data": self._on_data,
                "on_part_end": self._on_part_end,
                "on_end": self._on_end,
            },
        )

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _on_header_name(self, data: bytes, start: int, end: int) -> None:
        self._header_name += data[start:end]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._header_value += data[start:end]

    def _on_header_end(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            self._disposition = self._header_value
        self._header_name = self._header_value = b""

    def _on_headers_finished(self) -> None:
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise InputError(f"The upload has more than {MAX_PARTS:,} files and fields. Merge some of the files.")
        _, options = parse_options_header(self._disposition)
        self._field, self._text, self._disposition = options.get(b"name", b"").decode(errors="replace"), b"", b""
        if b"filename" in options:
            path = self._folder / _safe_name(options[b"filename"].decode(errors="replace"))
            if path.exists():
                raise InputError(f"Two files are called {path.name!r}. Rename one.")
            self._file = path.open("wb")
            self.roles[path] = self._field

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if self._file:
            self._file.write(memoryview(data)[start:end])
            return
        self._text += data[start:end]
        if self._field == "files" or len(self._text) > _MAX_FIELD_BYTES:
            raise InputError(f"The field {self._field!r} came without a file name. With curl, use -F files=@FILE.")

    def _on_part_end(self) -> None:
        # Forms send their blank fields too.
        if self._text:
            if self._field in self.fields:
                raise InputError(f"The field {self._field!r} is given twice. Join a list with commas.")
            self.fields[self._field] = self._text.decode(errors="replace")
        self.close()

    def _on_end(self) -> None:
        self.complete = True


def _safe_name(sent: str) -> str:
    """Without any folder, whichever way its slashes lean."""
    name = PureWindowsPath(sent).name
    if name in ("", "..") or min(name) < " " or len(name.encode()) > _MAX_NAME_BYTES:
        raise InputError(f"The file name {sent[:80]!r} is refused: use 1 to {_MAX_NAME_BYTES} bytes of plain text.")
    return name


async def receive_multipart(request: Request, folder: Path, limit: int, advice: str) -> Upload:
    folder.mkdir()
    boundary = parse_options_header(request.headers["content-type"])[1].get(b"boundary")
    if not boundary:
        raise InputError("The Content-Type names no boundary. Leave that header to your HTTP client.")
    with closing(Upload(folder)) as upload:
        try:
            await _feed(chunks_within(request, limit, advice), upload.parser(boundary).write)
        except FormParserError as error:
            raise InputError(f"The multipart body is malformed: {error}") from None
    if not upload.complete:
        raise InputError("The multipart body ends before its last boundary: the upload was cut off.")
    if not upload.files:
        raise InputError("The upload holds no file. Send each in a field called 'files'.")
    return upload


async def receive_file(request: Request, path: Path, limit: int, advice: str) -> None:
    with path.open("wb") as file:
        await _feed(chunks_within(request, limit, advice), file.write)


async def _feed(chunks: AsyncIterator[bytes], write: Callable[[bytes], object]) -> None:
    """A slow disk must not stall other requests, and a thread hop for each small chunk would slow the upload."""
    batch: list[bytes] = []
    size = 0
    async for chunk in chunks:
        batch.append(chunk)
        size += len(chunk)
        if size >= _BATCH_BYTES:
            await run_in_threadpool(write, b"".join(batch))
            batch, size = [], 0
    await run_in_threadpool(write, b"".join(batch))
