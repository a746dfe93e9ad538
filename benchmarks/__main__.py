"""Time every kind of job, recipe and reader through REST, the command line and Python, beside its peers."""

import argparse
import json
import secrets
import signal
import sys
import time
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from benchmarks.cases import all_cases
from benchmarks.inputs import SIZES
from benchmarks.measure import WORK
from benchmarks.plan import PEERS, USUAL_SIZES, make_plan, matches
from benchmarks.running import run_plan
from benchmarks.table import describe_machine, markdown
from benchmarks.ways import WAYS

_LIMIT_SECONDS, _QUICK_LIMIT_SECONDS = 1800, 120


def main(arguments: list[str] | None = None) -> int:
    """Returns 1 if a case failed."""
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a part that takes minutes, not hours")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=USUAL_SIZES)
    parser.add_argument("--ways", nargs="+", choices=(*WAYS, PEERS), default=(*WAYS, PEERS))
    parser.add_argument("--only", nargs="+", default=["*"], metavar="CASE", help="names, or patterns such as 'read-*'")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(2**31), help="by default a fresh one")
    parser.add_argument(
        "--limit",
        type=float,
        help=f"seconds for a run and its set-up: {_LIMIT_SECONDS}, or {_QUICK_LIMIT_SECONDS} if quick",
    )
    parser.add_argument("--list", action="store_true", help="only show what would run")
    parser.add_argument("--table", nargs="+", type=Path, metavar="FILE", help="only print the table of saved results")
    options = parser.parse_args(arguments)
    if options.table:
        print(markdown(chain.from_iterable(map(_read, options.table))))
        return 0
    cases = all_cases()
    if unknown := [name for name in options.only if not any(matches(case.name, [name]) for case in cases)]:
        parser.error(f"no case is called {', '.join(unknown)}. There are: {', '.join(case.name for case in cases)}")
    if not (steps := make_plan(cases, options.sizes, options.ways, options.only, options.quick)):
        parser.error("these filters leave nothing to run")
    if options.list:
        print("\n".join(f"{step.size:6} {step.case.name:24} {' '.join(step.ways)}" for step in steps))
        return 0

    WORK.mkdir(parents=True, exist_ok=True)
    path = WORK / f"results-{time.strftime('%Y%m%d-%H%M%S')}-{options.seed}.jsonl"
    print(f"Seed {options.seed}. Results go to {path}", file=sys.stderr)
    about = describe_machine() | {"Seed": options.seed} | {f"Size {it.size}": SIZES[it.size].describe() for it in steps}
    limit = options.limit or (_QUICK_LIMIT_SECONDS if options.quick else _LIMIT_SECONDS)
    try:
        _record(path, about, run_plan(steps, options.seed, limit))
    finally:
        print(markdown(_read(path)))
    return int(any(line.get("status") == "failed" for line in _read(path)))


def _record(path: Path, about: dict[str, Any], results: Iterable[dict[str, Any]]) -> None:
    started = time.monotonic()
    with path.open("w", buffering=1) as file:
        print(json.dumps({"about": about}), file=file)
        for result in results:
            print(json.dumps(result), file=file)
            outcome = f"{result['seconds']:.2f} s" if result["status"] == "ok" else result["status"].upper()
            minutes = (time.monotonic() - started) / 60
            print(
                f"[{minutes:4.1f} min] {result['size']} {result['case']}, {result['way']}: {outcome}", file=sys.stderr
            )


def _read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


if __name__ == "__main__":
    # Unwinding prints the table so far and deletes the cohorts.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    sys.exit(main())
