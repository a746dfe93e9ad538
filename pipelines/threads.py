"""How work is spread over cores. Kernels release the GIL, so plain threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_chosen_count: int | None = None


def set_thread_count(count: int | None) -> None:
    """Use `count` threads in this process; None means every core that it may run on.

    A BLAS library that is loaded later reads its count from the environment instead.
    """
    global _chosen_count
    _chosen_count = count
    if count:
        import pyarrow
        from threadpoolctl import threadpool_limits

        pyarrow.set_cpu_count(count)
        threadpool_limits(count)


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _chosen_count or cores or 1


def blocks(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def in_threads(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on all threads. Results come in order, and only a few wait in memory at a time."""
    count = thread_count()
    pool = ThreadPoolExecutor(count)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def for_each_block(work: Callable[[slice], object], length: int, size: int) -> None:
    """Call `work` on consecutive slices of `range(length)`, on all threads."""
    deque(map(work, blocks(length, size)) if length <= size else in_threads(work, blocks(length, size)), 0)
