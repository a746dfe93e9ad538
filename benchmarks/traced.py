"""`python -m benchmarks.traced FILE run ...` is `genorisk run ...`, which also writes how long H2O was training.

`metrics.json` adds up models that train side by side. This is the time in which at least one did.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from app.__main__ import start
from pipelines.runtime import Runtime

spans: list[tuple[float, float]] = []
_timed = Runtime.timed


@contextmanager
def _traced(runtime: Runtime, stage: str) -> Iterator[None]:
    started = time.perf_counter()
    with _timed(runtime, stage):
        yield
    if stage == "h2o_training":
        spans.append((started, time.perf_counter()))


def covered_seconds() -> float:
    seconds = reached = 0.0
    for begun, ended in sorted(spans):
        seconds += max(0.0, ended - max(begun, reached))
        reached = max(reached, ended)
    return seconds


if __name__ == "__main__":
    file = Path(sys.argv.pop(1))
    try:
        with patch.object(Runtime, "timed", _traced):
            start()
    finally:
        file.write_text(str(covered_seconds()))
