"""The child's side: warm up, take one order, answer.

The two ends talk in pickles over a socket pair that nobody else holds.
"""

import importlib
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from app.stages.board import code_version
from app.threads import limit_threads
from pipelines.errors import EngineError, InputError
from pipelines.runtime import H2OAddress, Runtime

# In the order of need. These take longer to import than a small job takes to run.
_WARM_UP = (
    "app.children.work",
    "pipelines.kernels.genotypes",
    "pipelines.study",
    "pipelines.summary",
    "pipelines.report.study",
)


class Failure(Exception):
    """The work raised something other than the errors meant for users."""

    trace: str | None = None
    """Where it was raised, without the values that its message may quote."""


@dataclass(frozen=True)
class Order:
    work: Callable[[Runtime], Any]
    job: str
    threads: int | None
    log: Path | None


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


def main() -> None:
    channel = Connection(os.dup(1))
    os.dup2(2, 1)
    # Unwinding cancels this job's work on H2O and removes its keys.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # When memory runs out, the kernel is to kill this process and not its worker, H2O or the database.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    for module in _WARM_UP:
        if not channel.poll():
            importlib.import_module(module)
    code_version()  # of the code that was just imported, whatever is installed by the time of the order
    order: Order = channel.recv()
    limit_threads(order.threads)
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
