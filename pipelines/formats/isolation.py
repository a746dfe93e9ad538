"""Running pgenlib in a process of its own: a damaged file can crash it, and must not crash the service."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from pipelines.formats import decoders
from pipelines.formats.streams import StreamError

_MESSAGE_BYTES = 1 << 16
_PIPE_BYTES = 1 << 20
"""Room for a few blocks, so that a decoder works while another is read. It is the most that Linux grants anyone."""


@contextmanager
def decoding(pgen: str, stdin: IO[bytes]) -> Iterator[Callable[[int], bytes]]:
    """Start `decoders` and give a `read(count)` of its output, which raises `StreamError` where that broke off."""
    with (
        tempfile.TemporaryFile() as messages,
        subprocess.Popen(
            [sys.executable, "-P", decoders.__file__, pgen],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=messages,
            pipesize=_PIPE_BYTES,
        ) as process,
    ):

        def read(count: int) -> bytes:
            data = process.stdout.read(count) if process.stdout else b""
            if not data:
                _check_ending(process.wait(), messages)
            return data

        try:
            yield read
        finally:
            process.kill()


def _check_ending(status: int, messages: IO[bytes]) -> None:
    messages.seek(0)
    lines = messages.read(_MESSAGE_BYTES).decode(errors="replace").splitlines()
    if status:
        cause = "the decoder crashed" if status < 0 else (lines[-1:] or ["no reason given"])[0]
        raise StreamError(f"the file cannot be decoded ({cause[:200].rstrip('.')}). Copy or export it again")
