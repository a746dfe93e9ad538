"""Which cases run at which size and through which ways."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from benchmarks.case import Case
from benchmarks.ways import WAYS

PEERS = "peers"
USUAL_SIZES = ("small", "paper", "10x")
_LIGHT_RECIPES = ("train-linear", "train-mdr")
_QUICK_AT_SCALE = ("qc", "association", "epistasis", "predict", "read-*", "train-linear", "train-auto")
_NOT_QUICK = (
    *("qc-anderson", "predict-large-model", "service-start-with-h2o"),
    *("first-qc", "first-epistasis", "first-predict"),
)


@dataclass(frozen=True)
class Step:
    size: str
    case: Case
    ways: tuple[str, ...]


def matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def make_plan(
    cases: Sequence[Case], sizes: Sequence[str], ways: Sequence[str], only: Sequence[str], quick: bool
) -> list[Step]:
    steps = []
    for size in sizes:
        for case in cases:
            offered = [*(case.waits or WAYS), *([PEERS] if case.peers else [])]
            wanted = _quick_ways(case, size) if quick else offered
            chosen = tuple(way for way in offered if way in ways and way in wanted)
            # Starting takes as long at any size.
            again = case.waits and case.name != "h2o-transfer" and size != sizes[0]
            if chosen and matches(case.name, only) and not again:
                steps.append(Step(size, case, chosen))
    if quick:
        # What is least certain to end soon goes last, so that an interrupted run has lost the least.
        steps.sort(key=lambda step: _is_heavy(step.case) and (1 if step.case.name == "train-auto" else 2))
    return steps


def _is_heavy(case: Case) -> bool:
    return case.name.startswith("train-") and case.name not in _LIGHT_RECIPES


def _quick_ways(case: Case, size: str) -> Sequence[str]:
    if case.name in _NOT_QUICK:
        return ()
    if size not in ("paper", "10x"):
        return ("cli",) if _is_heavy(case) else (*WAYS, PEERS)
    if not matches(case.name, _QUICK_AT_SCALE):
        return ()
    if (size, case.name) == ("10x", "train-linear"):
        return ("cli",)  # its peer would repeat the minute of KING that the peer of `qc` takes
    return ("python" if case.reads else "cli", PEERS)
