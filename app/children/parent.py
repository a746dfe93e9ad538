"""The service's side: start children, follow them and stop them."""

import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, TypeVar

from app.children.child import Order
from app.h2o_cluster import Cluster
from app.h2o_keys import clear_job
from app.home import Home
from app.processes import TiedProcess
from pipelines.errors import EngineError
from pipelines.runtime import Runtime

T = TypeVar("T")
Watch = Callable[[float, str], None]

_WATCH_SECONDS = 0.1
_CLUSTER_CHECK_SECONDS = 1
_GRACE_SECONDS = 10


class Interrupted(Exception):
    """The child or H2O died under the work. Another attempt may succeed."""


class ShuttingDown(BaseException):
    """Not an `Exception`: the queue must not record it as the outcome of a job."""


class _Child:
    def __init__(self, home: Home) -> None:
        self.channel, theirs = Pipe()
        self.uses_h2o = False
        with theirs, ExitStack() as stack:
            stack.enter_context(self.channel)
            # Temporary files may hold genotypes, and a killed child cannot remove its own.
            environment = {"TMPDIR": str(stack.enter_context(home.draft()))}
            command = [sys.executable, "-P", "-u", "-m", "app.children"]
            self.process = stack.enter_context(TiedProcess(command, None, environment, theirs.fileno()))
            self.close = stack.pop_all().close

    def cause_of_death(self) -> str:
        status = self.process.exit_status(_GRACE_SECONDS)
        if status == -signal.SIGKILL:
            return "The process was killed, perhaps for lack of memory."
        return f"The process ended early ({signal.strsignal(-status) if status and status < 0 else status})."


class Children:
    """Each piece of work gets a fresh process. One waits ready, with its imports done."""

    def __init__(self, home: Home, cluster: Cluster, threads: int | None) -> None:
        self._home, self._cluster, self._threads = home, cluster, threads
        self._changed = threading.Condition()
        self._busy, self._closing = 0, False
        self._spare = _Child(home)

    def run(self, work: Callable[[Runtime], T], job: str, log: Path | None = None, watch: Watch | None = None) -> T:
        """Return or raise what `work` does. `watch` gets the progress ten times a second, and may raise to stop it."""
        with self._changed:
            if self._closing:
                raise ShuttingDown
            child, self._spare = self._spare, _Child(self._home)
            self._busy += 1
        try:
            if child.process.exit_status() is not None:
                child.close()
                child = _Child(self._home)
            return self._follow(child, Order(work, job, self._threads, log), watch)
        except BaseException:
            child.channel.close()
            child.process.stop(_GRACE_SECONDS if child.uses_h2o else 0)
            if child.uses_h2o:
                self.sweep(job)
            raise
        finally:
            child.close()
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()

    def sweep(self, job: str) -> None:
        """Remove what a child that could not clean up has left on H2O."""
        clear_job(self._cluster, job)

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.wait_for(lambda: not self._busy)
        self._spare.close()

    def _follow(self, child: _Child, order: Order, watch: Watch | None) -> Any:
        progress, wants_h2o = (0.0, "Starting"), False
        watched = checked = time.monotonic()
        self._send(child, order)
        while not self._closing:
            what, value = self._receive(child)
            if what == "returned":
                return value
            if what == "raised":
                self._check_cluster(child)
                raise value
            progress = value if what == "progress" else progress
            wants_h2o |= what == "h2o"
            if wants_h2o and (status := self._cluster.status()).state != "starting":
                ready = status.state == "ready"
                self._send(child, status.address if ready else EngineError(status.problem))
                wants_h2o, child.uses_h2o = False, child.uses_h2o or ready
            if time.monotonic() >= checked + _CLUSTER_CHECK_SECONDS:
                self._check_cluster(child)
                checked = time.monotonic()
            if watch and time.monotonic() >= watched + _WATCH_SECONDS:
                watch(progress[0], "Waiting for H2O to start" if wants_h2o else progress[1])
                watched = time.monotonic()
        raise ShuttingDown

    def _check_cluster(self, child: _Child) -> None:
        if child.uses_h2o and self._cluster.status().state == "starting":
            child.uses_h2o = False
            raise Interrupted("H2O died. If it ran out of memory, raise GENORISK_H2O_MEMORY.")

    @staticmethod
    def _send(child: _Child, message: object) -> None:
        # The next receive tells why the child is gone.
        with suppress(ConnectionError):
            child.channel.send(message)

    @staticmethod
    def _receive(child: _Child) -> tuple[str | None, Any]:
        try:
            return child.channel.recv() if child.channel.poll(_WATCH_SECONDS) else (None, None)
        except (EOFError, OSError):
            raise Interrupted(child.cause_of_death()) from None
