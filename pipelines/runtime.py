"""What a running job gets from its host: somewhere to report progress, and an H2O cluster."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeVar

from pipelines.findings import Row
from pipelines.threads import thread_count

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class H2OAddress:
    url: str
    user: str | None = None
    password: str | None = field(default=None, repr=False)


@dataclass
class _Shared:
    """What the parts of one job have in common."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    reached: dict[float, float] = field(default_factory=dict)
    """From the start of each part's span to how far it has come."""
    stopping: threading.Event = field(default_factory=threading.Event)

    def finished_share(self) -> float:
        share = covered = 0.0
        for start, stop in sorted(self.reached.items()):
            share += max(0.0, stop - max(start, covered))
            covered = max(covered, stop)
        return min(share, 1.0)


@dataclass(frozen=True)
class Runtime:
    on_progress: Callable[[float, str], None] = lambda fraction, message: None
    """Gets the finished share of the whole job, which never falls, and what is being done now."""
    h2o: Callable[[], H2OAddress] | None = None
    """Called when a cluster is first needed; blocks until it is ready."""
    job: str = field(default_factory=lambda: secrets.token_hex(6))
    """Part of the name of each H2O key of this job."""
    flow_name: str | None = None
    """If set, finished networks stay on the cluster under names that contain it."""
    seconds: dict[str, float] = field(default_factory=dict)
    """Time so far by stage. Parts that run side by side add up."""
    on_epoch: Callable[[str, Row], None] = lambda curve, point: None
    """Gets a network's name and each row of its history as it is trained."""
    asked_to_finish: Callable[[], bool] = lambda: False
    """Whether the user wants the best result so far. A search then starts nothing new."""
    _span: tuple[float, float] = (0.0, 1.0)
    _shared: _Shared = field(default_factory=_Shared)

    def part(self, start: float, stop: float) -> "Runtime":
        """The runtime of the piece of this work from fraction `start` to `stop` of it."""
        return replace(self, _span=(self._overall(start), self._overall(stop)))

    def report(self, fraction: float, message: str) -> None:
        """Long loops call this often: it is also where they are stopped when the job fails elsewhere."""
        if self._shared.stopping.is_set():
            raise CancelledError
        with self._shared.lock:
            reached, start = self._shared.reached, self._span[0]
            reached[start] = max(reached.get(start, 0.0), self._overall(fraction))
            self.on_progress(self._shared.finished_share(), message)

    def stage(self, name: str, work: Callable[["Runtime"], R]) -> R:
        """Work whose result need not be found again if the job is interrupted later."""
        return work(self)

    def stages(self, name: str, work: Callable[[T, "Runtime"], R], items: Sequence[T]) -> list[R]:
        """`side_by_side`, where each item is a stage. Results must not depend on where or in what order they run."""
        return self.side_by_side(work, items)

    def side_by_side(self, work: Callable[[T, "Runtime"], R], items: Sequence[T]) -> list[R]:
        """Run `work` on each item as an equal part. The first failure or interrupt stops the others."""
        if len(items) == 1:
            return [work(items[0], self)]
        from threadpoolctl import threadpool_limits

        # BLAS threads spin while they wait, which starves the other parts.
        with threadpool_limits(max(1, thread_count() // len(items))), self.pool() as pool:
            futures = [
                pool.submit(work, item, self.part(index / len(items), (index + 1) / len(items)))
                for index, item in enumerate(items)
            ]
            for future in as_completed(futures):
                if not isinstance(future.exception(), CancelledError):
                    future.result()
            return [future.result() for future in futures]

    @contextmanager
    def pool(self) -> Iterator[ThreadPoolExecutor]:
        """Threads for parts of this job. An exception in the block stops the whole job."""
        with ThreadPoolExecutor(thread_count()) as pool:
            try:
                yield pool
            except BaseException:
                self._shared.stopping.set()
                pool.shutdown(cancel_futures=True)
                raise

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            with self._shared.lock:
                self.seconds[stage] = self.seconds.get(stage, 0.0) + time.perf_counter() - started

    def _overall(self, fraction: float) -> float:
        return self._span[0] + fraction * (self._span[1] - self._span[0])
