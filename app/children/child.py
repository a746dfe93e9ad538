"""The child's side: take one order, answer.

The two ends talk in pickles over a socket pair that nobody else holds.
"""

import os
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from pipelines.errors import EngineError, InputError
from pipelines.runtime import H2OAddress, Runtime


class Failure(Exception):
    """The work raised something other than the errors meant for users."""

    trace: str | None = None
    """Where it was raised, without the values that its message may quote."""


@dataclass(frozen=True)
class Order:
    work: Callable[[Runtime], Any]
    job: str
    log: Path | None
    scratch: Path
    """Temporary files may hold genotypes, and a killed child cannot remove its own."""


class _Parent:
    """Sends (what, value), where what is `progress`, `h2o`, `returned` or `raised`."""

    def __init__(self, channel: Connection) -> None:
        self._channel = channel
        self._sending, self._asking = threading.Lock(), threading.Lock()

    def send(self, what: str, value: object = None) -> None:
        # The parent hangs up when it cancels; cleaning up must go on.
        with self._sending, suppress(ConnectionError):
            self._channel.send((what, value))

    def report(self, fraction: float, message: str) -> None:
        self.send("progress", (float(fraction), message))

    def h2o(self) -> H2OAddress:
        with self._asking:
            self.send("h2o")
            answer = self._channel.recv()
        if isinstance(answer, EngineError):
            raise answer
        return answer


def take_order(channel: Connection) -> None:
    # Unwinding cancels this job's work on H2O and removes its keys.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # When memory runs out, the kernel is to kill this process and not its worker, H2O or the database.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    order: Order = channel.recv()
    tempfile.tempdir = os.environ["TMPDIR"] = str(order.scratch)
    parent = _Parent(channel)
    try:
        # Warnings and tracebacks quote the data, so they never go to the service's own log.
        with (order.log or Path(os.devnull)).open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        parent.send("returned", order.work(Runtime(parent.report, parent.h2o, order.job)))
    except (InputError, EngineError) as error:
        parent.send("raised", (InputError if isinstance(error, InputError) else EngineError)(str(error)))
    except CancelledError:
        parent.send("raised", Failure("The work was stopped from outside."))
    except MemoryError:
        parent.send(
            "raised", Failure("The work ran out of memory. Use fewer threads or features, or a larger machine.")
        )
    except Exception as error:
        with suppress(OSError):  # the log is on the same disk, which may be full
            traceback.print_exc()
        if isinstance(error, OSError) and error.errno:
            parent.send("raised", OSError(error.errno, error.strerror))
        else:
            parent.send("raised", _crash(error))


def _crash(error: Exception) -> Failure:
    from app.logs import trace_of

    failure = Failure(f"{type(error).__name__}: {error}")
    failure.trace = trace_of(error)
    return failure
