"""Chores that a process of the service repeats in the background."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog

logger = structlog.get_logger(__name__)


@contextmanager
def repeating(name: str, chore: Callable[[], object], pause_seconds: float) -> Iterator[None]:
    """A chore that fails is tried again; only the first of a run of failures is logged."""
    stopping = threading.Event()

    def repeat() -> None:
        failing = False
        while not stopping.wait(pause_seconds):
            try:
                chore()
                failing = False
            except Exception:
                if not failing:
                    logger.warning("chore failed", chore=name, exc_info=True)
                failing = True

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        # The queue's calls wait for as long as the database is down.
        thread.join(15)
