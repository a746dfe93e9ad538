"""One line of the benchmark table, at any size."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.inputs import Files
from benchmarks.measure import Measurement
from benchmarks.ways import Job
from pipelines.formats.sources import Format

Timer = Callable[[Files, Path], Measurement]
"""Is given a folder to write in. For a peer, that holds our results if we have just run."""
MakeJob = Callable[[Files], Job]


@dataclass(frozen=True)
class Case:
    name: str
    job: MakeJob | None = None
    peers: Mapping[str, Timer] = field(default_factory=dict)
    waits: Mapping[str, Timer] = field(default_factory=dict)
    """In place of a job, by way: something that users wait for."""
    reads: Format | None = None
