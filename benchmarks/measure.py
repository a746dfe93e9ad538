"""What every benchmark shares: timing whole processes, cached cohorts and the result table."""

import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from app.cli.console import print_table
from app.processes import TiedProcess
from pipelines.simulate.cohort import SimulatedFiles, simulate_cohort
from pipelines.simulate.settings import Simulation

WORK = Path(os.environ.get("GENORISK_BENCHMARK_DIR", Path(__file__).with_name("work")))
GENORISK = str(Path(sys.executable).with_name("genorisk"))
PAPER_SAMPLES, PAPER_VARIANTS = 1527, 1_927_820

_SAMPLE_SECONDS, _SAMPLES_PER_CENSUS = 0.05, 10

Command = Sequence[object]


class Failed(Exception):
    """What was measured did not succeed, so its time means nothing."""


class TimedOut(BaseException):
    """Not an `Exception`, which the interrupted code might catch."""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float | None = None
    """Peak resident memory of the processes, less mapped files; sampled every 50 ms."""


def cohort(**values: float) -> SimulatedFiles:
    """A simulated cohort, written once for each set of `Simulation` values."""
    folder = WORK / "-".join(f"{name}{value}" for name, value in sorted(values.items()))
    files = SimulatedFiles(folder / "cohort")
    if not files.truth.exists():
        folder.mkdir(parents=True, exist_ok=True)
        simulate_cohort(Simulation.parse(values), files.prefix)
    return files


def measure(*commands: Command, repeats: int = 1) -> Measurement:
    """Run the commands one after another; the median of `repeats` such runs."""
    runs = [in_sequence([_run(command) for command in commands]) for _ in range(repeats)]
    return median_of(runs)


def in_sequence(steps: Collection[Measurement]) -> Measurement:
    return Measurement(sum(step.seconds for step in steps), max(step.megabytes or 0 for step in steps))


def median_of(runs: Sequence[Measurement]) -> Measurement:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def _run(command: Command) -> Measurement:
    words = [str(part) for part in command]
    with tempfile.NamedTemporaryFile() as output:

        def run() -> None:
            with TiedProcess(words, Path(output.name), {}) as process:
                # Unlike a wait with a timeout, this returns the moment that the process ends.
                os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
                if status := process.exit_status():
                    raise Failed(f"{words} exited with {status}:\n{output.read().decode(errors='replace')[-3000:]}")

        return watch(run)


def watch(work: Callable[[], object]) -> Measurement:
    """The time of `work`, and the memory of all the processes that this one has started."""
    os.sync()  # or the writing of an earlier run's output would be charged to this one
    done = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        peak = pool.submit(_peak_bytes, done)
        started = time.perf_counter()
        try:
            work()
            seconds = time.perf_counter() - started
        finally:
            done.set()
    return Measurement(seconds, peak.result() / 1e6 if seconds > 2 * _SAMPLE_SECONDS else None)


def _peak_bytes(done: threading.Event) -> int:
    peak = taken = 0
    while not done.wait(_SAMPLE_SECONDS):
        # Finding the children reads all of /proc, on the cores that they need.
        if taken % _SAMPLES_PER_CENSUS == 0:
            members = psutil.Process().children(recursive=True)
        peak, taken = max(peak, sum(map(_private_bytes, members))), taken + 1
    return peak


def _private_bytes(process: psutil.Process) -> int:
    with suppress(psutil.NoSuchProcess):
        memory = process.memory_info()
        return memory.rss - memory.shared
    return 0


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raises `TimedOut` in the block, whose unwinding ends the processes that it started."""

    def give_up(number: int, frame: object) -> None:
        raise TimedOut

    handler = signal.signal(signal.SIGALRM, give_up)
    outer = signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *outer)
        signal.signal(signal.SIGALRM, handler)


def compare(title: str, peers: dict[str, Measurement], ours: dict[str, Measurement]) -> None:
    """Print each measurement with its speed-up over the fastest peer."""
    fastest = min((peer.seconds for peer in peers.values()), default=None)
    print(f"\n{title}")
    print_table(
        [
            {
                "program": name,
                "seconds": f"{run.seconds:.3g}",
                "peak MB": run.megabytes and round(run.megabytes),
                "speed-up": fastest and f"{fastest / run.seconds:.3g}x",
            }
            for name, run in {**peers, **ours}.items()
        ]
    )
    sys.stdout.flush()
