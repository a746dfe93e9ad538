"""The service's side: start children, follow them and stop them."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, TypeVar

import structlog

from app.children.child import Failure, Order
from app.children.sweeper import Sweeper
from app.children.template import Fork, Template
from app.h2o_cluster import Cluster, ClusterStatus
from app.home import Home
from pipelines.errors import EngineError
from pipelines.runtime import Runtime

T = TypeVar("T")
Watch = Callable[[float, str], None]

_WATCH_SECONDS = 0.1
_GRACE_SECONDS = 10

logger = structlog.get_logger(__name__)


class Interrupted(Exception):
    """The child or H2O died under the work. Another attempt may succeed."""


class ShuttingDown(BaseException):
    """Not an `Exception`: the queue must not record it as the outcome of a job."""


class _Child:
    def __init__(self, template: Template) -> None:
        self.channel, theirs = Pipe()
        self.h2o_generation: int | None = None
        """Of the cluster whose address it was given."""
        with theirs:
            try:
                self.process = Fork(template, theirs)
            except EOFError:
                raise Interrupted("The process could not be started, perhaps for lack of memory.") from None

    def close(self) -> None:
        self.process.stop()
        self.channel.close()

    def cause_of_death(self) -> str:
        status = self.process.exit_status(_GRACE_SECONDS)
        if status == -signal.SIGKILL:
            return "The process was killed, perhaps for lack of memory. Fewer threads need less."
        return f"The process ended early ({signal.strsignal(-status) if status and status < 0 else status})."


class Children:
    """Each piece of work gets a fresh process."""

    def __init__(self, home: Home, cluster: Cluster, threads: int | None, *, has_flow: bool) -> None:
        self._home, self._cluster, self._threads, self._has_flow = home, cluster, threads, has_flow
        self._changed = threading.Condition()
        self._busy, self._closing = 0, False
        self._template = Template(threads)
        self.sweeper = Sweeper(cluster, home)

    def run(self, work: Callable[[Runtime], T], job: str, log: Path | None = None, watch: Watch | None = None) -> T:
        """Return or raise what `work` does. `watch` gets the progress ten times a second, and may raise to stop it."""
        with self._counted() as template, self._home.draft() as scratch:
            child, has_cleaned_up = _Child(template), False
            try:
                result = self._follow(child, Order(work, job, log, scratch), watch)
                has_cleaned_up = True
                return result
            except BaseException:
                child.channel.close()
                can_clean_up = child.h2o_generation == self._cluster.status().generation
                child.process.stop(_GRACE_SECONDS if can_clean_up else 0)
                raise
            finally:
                child.close()
                if child.h2o_generation is not None:
                    if not (has_cleaned_up and self._has_flow):
                        self.sweeper.clear_job(job)
                        self.sweeper.wait()
                    self.sweeper.take_back()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.wait_for(lambda: not self._busy)
        self._template.close()
        self.sweeper.wait()

    @contextmanager
    def _counted(self) -> Iterator[Template]:
        with self._changed:
            if self._closing:
                raise ShuttingDown
            if not self._template.is_alive:
                self._template.close()
                self._template = Template(self._threads)
            self._busy += 1
        try:
            yield self._template
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()

    def _follow(self, child: _Child, order: Order, watch: Watch | None) -> Any:
        progress, wants_h2o, watched = (0.0, "Starting"), False, time.monotonic()
        error, failed_at = None, 0.0
        self._send(child, order)
        while not self._closing:
            if error is None:
                what, value = self._receive(child)
            else:
                what = None
                time.sleep(_WATCH_SECONDS)
            if what == "returned":
                return value
            if what == "raised":
                error, failed_at = value, time.monotonic()
                if isinstance(error, Failure) and error.trace:
                    logger.error("work crashed", exception=error.trace)
            status = self._cluster.status()
            if child.h2o_generation not in (None, status.generation):
                raise Interrupted(status.problem or "H2O was lost.")
            # Only the next probe tells whether H2O's loss caused the error.
            if error and (child.h2o_generation is None or status.confirmed_at > failed_at):
                raise error
            progress = value if what == "progress" else progress
            wants_h2o |= what == "h2o"
            if wants_h2o:
                wants_h2o = not self._answer_for_h2o(child, status)
            if watch and time.monotonic() >= watched + _WATCH_SECONDS:
                watch(progress[0], "Waiting for H2O to start" if wants_h2o else progress[1])
                watched = time.monotonic()
        raise ShuttingDown

    def _answer_for_h2o(self, child: _Child, status: ClusterStatus) -> bool:
        """False if the child has to wait."""
        if status.state == "ready" and (child.h2o_generation is not None or self.sweeper.lend()):
            child.h2o_generation = status.generation
            self._send(child, status.address)
        elif status.state != "ready" and not status.expected:
            self._send(child, EngineError(status.problem))
        else:
            return False
        return True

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
