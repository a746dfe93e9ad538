"""Learning curves as they grow. Each child appends to a file of its own, so machines never write to the same one."""

import json
import threading
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from pydantic_core import to_json

from app.children.shifts import entries
from pipelines.findings import Row


class CurveWriter:
    def __init__(self, folder: Path) -> None:
        self._path, self._lock = folder / f"{time.time_ns()}.jsonl", threading.Lock()

    def add(self, curve: str, row: Row) -> None:
        line = to_json([curve, dict(row)], inf_nan_mode="null", fallback=lambda number: number.item())
        with self._lock:
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as file:
                file.write(line + b"\n")


def curves_as_json(folder: Path) -> bytes:
    """A network that was trained again, after an interruption, has its latest curve."""
    files = sorted((path.stat().st_mtime_ns, path.stat().st_size, path) for path in entries(folder))
    return _merged(tuple(files))


@lru_cache(16)
def _merged(files: tuple[tuple[int, int, Path], ...]) -> bytes:
    curves: dict[str, list[Row]] = {}
    for _, _, path in files:
        own: dict[str, list[Row]] = {}
        for line in path.read_bytes().splitlines():
            # The last line may be half written.
            with suppress(ValueError):
                curve, row = json.loads(line)
                own.setdefault(curve, []).append(row)
        curves |= own
    return to_json(curves)
