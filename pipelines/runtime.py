"""What a running job gets from its host: somewhere to report progress and keep stages, and an H2O cluster."""

import re
import secrets
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar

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
    message: str = "Starting"
    stopping: threading.Event = field(default_factory=threading.Event)

    def finished_share(self) -> float:
        share = covered = 0.0
        for start, stop in sorted(self.reached.items()):
            share += max(0.0, stop - max(start, covered))
            covered = max(covered, stop)
        return min(share, 1.0)


class StageKeeper(Protocol):
    def run(self, runtime: "Runtime", name: str, work: Callable[[T, "Runtime"], R], items: Sequence[T]) -> list[R]:
        """As `runtime.side_by_side`, but an item's result may come from an earlier attempt or another machine."""

    def has_begun(self, path: tuple[str, ...], *, now: bool) -> bool:
        """Whether this or an earlier attempt began the work at `path`. With `now`, this one does."""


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
    """Whether the user wants the best result so far. Before starting new work, ask `may_begin`."""
    keeper: StageKeeper | None = None
    path: tuple[str, ...] = ()
    """Names this piece of the job, alike in every attempt."""
    _uses: Counter[object] = field(default_factory=Counter)
    _span: tuple[float, float] = (0.0, 1.0)
    _shared: _Shared = field(default_factory=_Shared)

    def part(self, start: float, stop: float) -> "Runtime":
        """The runtime of the piece of this work from fraction `start` to `stop` of it."""
        return replace(self, _span=(self._overall(start), self._overall(stop)))

    def parts(self, name: str, count: int) -> list["Runtime"]:
        """Equal parts, each with a path of its own even if `name` has been used here before."""
        key = (name, count, self._span)
        with self._shared.lock:
            self._uses[key] += 1
            mark = zlib.crc32(repr((key, self._uses[key])).encode())
        stem = re.sub(r"[^A-Za-z0-9]+", "-", name)[:40]
        return [
            replace(
                self.part(index / count, (index + 1) / count),
                path=(*self.path, f"{stem}-{index + 1}.{mark:08x}"),
                _uses=Counter(),
            )
            for index in range(count)
        ]

    def afresh(self) -> "Runtime":
        """For running a stage: it starts with no times, and with no names used."""
        return replace(self, seconds={}, _uses=Counter())

    def report(self, fraction: float, message: str) -> None:
        """Long loops call this often: it is also where they are stopped when the job fails elsewhere."""
        self.advance({self._span[0]: self._overall(fraction)}, message)

    def advance(self, reached: Mapping[float, float], message: str | None = None) -> None:
        """Count progress, which may be what `reached` gave in another process."""
        shared = self._shared
        if shared.stopping.is_set():
            raise CancelledError
        with shared.lock:
            for start, stop in reached.items():
                shared.reached[start] = max(shared.reached.get(start, 0.0), stop)
            shared.message = message or shared.message
            self.on_progress(shared.finished_share(), shared.message)

    def reached(self) -> dict[float, float]:
        with self._shared.lock:
            return dict(self._shared.reached)

    def stop(self) -> None:
        """Each part of the job raises `CancelledError` at its next report."""
        self._shared.stopping.set()

    def of_this_process(self) -> dict[str, object]:
        """What a runtime that is sent elsewhere must exchange for that process's own."""
        names = ("on_progress", "h2o", "job", "on_epoch", "asked_to_finish", "keeper", "_shared")
        return {name: getattr(self, name) for name in names}

    def may_begin(self, name: str) -> bool:
        """No once asked to finish, except for work that an earlier attempt began: it is part of the best so far."""
        wanted = not self.asked_to_finish()
        return self.keeper.has_begun(self.parts(f"begin {name}", 1)[0].path, now=wanted) if self.keeper else wanted

    def stage(self, name: str, work: Callable[["Runtime"], R]) -> R:
        """Work whose result need not be found again if the job is interrupted later."""
        return self.stages(name, lambda _, part: work(part), [None])[0]

    def stages(self, name: str, work: Callable[[T, "Runtime"], R], items: Sequence[T]) -> list[R]:
        """`side_by_side`, where each item is a stage. Results must not depend on where or in what order they run.

        `work`, the items and the results may be copied to another process, so only what `work` returns may matter.
        """
        return self.keeper.run(self, name, work, items) if self.keeper else self.side_by_side(work, items)

    def side_by_side(self, work: Callable[[T, "Runtime"], R], items: Sequence[T]) -> list[R]:
        """Run `work` on each item as an equal part. The first failure or interrupt stops the others."""
        pairs = list(zip(items, self.parts("part", len(items)), strict=True))
        if len(pairs) < 2:
            return [work(*pair) for pair in pairs]
        from threadpoolctl import threadpool_limits

        # BLAS threads spin while they wait, which starves the other parts.
        with threadpool_limits(max(1, thread_count() // len(items))), self.pool() as pool:
            futures = [pool.submit(work, *pair) for pair in pairs]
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
                self.stop()
                pool.shutdown(cancel_futures=True)
                raise

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.add_seconds({stage: time.perf_counter() - started})

    def add_seconds(self, seconds: Mapping[str, float]) -> None:
        with self._shared.lock:
            for stage, spent in seconds.items():
                self.seconds[stage] = self.seconds.get(stage, 0.0) + spent

    def _overall(self, fraction: float) -> float:
        return self._span[0] + fraction * (self._span[1] - self._span[0])
