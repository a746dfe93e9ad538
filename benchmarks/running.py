"""Running a plan. A case that fails or passes the time limit is recorded as such, and the next one starts."""

import json
import os
import shutil
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import pipelines.kernels
from benchmarks.case import Case
from benchmarks.inputs import SIZES, Files
from benchmarks.measure import WORK, Measurement, TimedOut, measure, median_of, time_limit
from benchmarks.plan import PEERS, Step
from benchmarks.ways import Service, command_line, python_script

_MOST_RUNS, _ENOUGH_SECONDS = 3, 4


def run_plan(steps: Sequence[Step], seed: int, limit: float) -> Iterator[dict[str, Any]]:
    """Yields each result as it comes. A size's files are deleted when it is done."""
    WORK.mkdir(parents=True, exist_ok=True)
    for size, group in groupby(steps, lambda step: step.size):
        with tempfile.TemporaryDirectory(prefix=f"{size}-", dir=WORK) as folder:
            yield from _run_size(list(group), Files(SIZES[size], seed, Path(folder).resolve()), limit)


def _run_size(steps: Sequence[Step], files: Files, limit: float) -> Iterator[dict[str, Any]]:
    out = files.folder / "out"

    def empty_out() -> None:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()

    def result(case: Case, way: str, timer: Callable[[], Measurement], peer: bool = False) -> dict[str, Any]:
        if not peer:
            empty_out()
        row = {"case": case.name, "size": files.size.name, "way": way, "peer": peer}
        outcome = attempt(timer, limit, prepare=partial(case.job, files) if case.job else None)
        return row | outcome | ({"stages": _stages(out)} if outcome["status"] == "ok" and not peer else {})

    # The service's jobs go first and together, so that it is not in the way of the others.
    with closing(Service(files.folder / "home")) as service:
        for case in (step.case for step in steps if step.case.job and "rest" in step.ways):
            yield result(case, "rest", lambda case=case: service.run(case.job(files), out))
    for step in steps:
        case = step.case
        timers = {way: partial(timer, files, out) for way, timer in case.waits.items()} or {
            "cli": lambda case=case: measure(command_line(case.job(files), out)),
            "python": lambda case=case: measure(python_script(case.job(files), out)),
        }
        empty_out()
        yield from (result(case, way, timer) for way, timer in timers.items() if way in step.ways)
        if PEERS in step.ways:
            yield from (result(case, name, partial(timer, files, out), peer=True) for name, timer in case.peers.items())


def attempt(
    timer: Callable[[], Measurement], limit: float, prepare: Callable[[], object] | None = None
) -> dict[str, Any]:
    """Short runs are repeated for their median. One that compiled a kernel does not count."""
    runs: list[Measurement] = []
    try:
        if prepare:
            prepare()
        for tries in range(_MOST_RUNS + 1):
            compiled = _last_compiled()
            with time_limit(limit):
                run = timer()
            if tries or _last_compiled() == compiled:
                runs.append(run)
            if runs and (runs[0].seconds > _ENOUGH_SECONDS or len(runs) == _MOST_RUNS):
                break
    except TimedOut:
        return {"status": "timed out", "seconds": limit}
    except Exception as error:
        traceback.print_exc()
        return {"status": "failed", "error": f"{type(error).__name__}: {error}"}
    return {"status": "ok", **vars(median_of(runs)), "runs": len(runs)}


def _last_compiled() -> float:
    cache = Path(os.environ.get("NUMBA_CACHE_DIR") or pipelines.kernels.__path__[0])
    return max((file.stat().st_mtime for file in cache.rglob("*.nbi")), default=0)


def _stages(out: Path) -> dict[str, float]:
    """The seconds by stage that a job reports itself."""
    return {
        stage: it
        for file in out.glob("*.json")
        for stage, it in json.loads(file.read_text()).get("seconds", {}).items()
    }
