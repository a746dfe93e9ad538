"""What every benchmark shares: timing whole processes, cached cohorts and the result table."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from app.cli.console import print_table
from pipelines.simulate.cohort import SimulatedFiles, simulate_cohort
from pipelines.simulate.settings import Simulation

WORK = Path(os.environ.get("GENORISK_BENCHMARK_DIR", Path(__file__).with_name("work")))
GENORISK = str(Path(sys.executable).with_name("genorisk"))
PAPER_SAMPLES, PAPER_VARIANTS = 1527, 1_927_820

Command = Sequence[object]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float | None = None
    """Peak resident memory of the process and its children, less mapped files; sampled every 50 ms."""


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
    runs = []
    for _ in range(repeats):
        steps = [_run(command) for command in commands]
        runs.append(Measurement(sum(step.seconds for step in steps), max(step.megabytes or 0 for step in steps)))
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def _run(command: Command) -> Measurement:
    os.sync()  # or the writing of an earlier run's output would be charged to this one
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = psutil.Popen([str(part) for part in command], stdout=output, stderr=subprocess.STDOUT)
        peak, sampled = 0, 0.0
        while process.poll() is None:
            if time.perf_counter() - sampled > 0.05:
                peak, sampled = max(peak, _private_bytes(process)), time.perf_counter()
            time.sleep(0.005)
        seconds = time.perf_counter() - started
        if process.returncode:
            output.seek(0)
            raise SystemExit(f"{command} failed:\n{output.read().decode()[-3000:]}")
    return Measurement(seconds, peak / 1e6)


def _private_bytes(process: psutil.Process) -> int:
    try:
        memories = [member.memory_info() for member in (process, *process.children(recursive=True))]
    except psutil.NoSuchProcess:
        return 0
    return sum(memory.rss - memory.shared for memory in memories)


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
