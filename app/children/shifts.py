"""A shift is one child's part in a job, as its leader or as a helper.

It is a folder under `genorisk-work/JOB/shifts`. The child writes only there, and then renames or links what is whole.
Ending a shift removes the folder, so a child or worker that has been given up for dead can publish nothing.
"""

import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from app.home import Home


@dataclass(frozen=True)
class Shift:
    folder: Path

    @classmethod
    def named(cls, home: Home, job: str, name: str) -> Self:
        return cls(home.work / job / "shifts" / name)

    @classmethod
    def new(cls, home: Home, job: str) -> Self:
        return cls.named(home, job, f"{home.seat}.{secrets.token_hex(4)}")

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def worker(self) -> str:
        return self.name.partition(".")[0]

    @property
    def work(self) -> Path:
        """What all shifts of the job share."""
        return self.folder.parents[1]

    @property
    def job(self) -> str:
        return self.work.name

    @property
    def h2o_name(self) -> str:
        """Its keys can be removed without those of other shifts, and its models in Flow are still the job's."""
        return f"{self.name.partition('.')[2]}_{self.job}"

    @property
    def lease(self) -> Path:
        """The shift's claims on stages are links to this file, and lapse with it."""
        return self.folder / "lease"

    @property
    def progress(self) -> Path:
        return self.folder / "progress.json"

    @property
    def finish_request(self) -> Path:
        return self.work / "finish"

    def begin(self) -> None:
        self.folder.mkdir(parents=True)
        self.lease.touch()

    def end(self) -> None:
        self.lease.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)


def shifts_in(work: Path) -> list[Shift]:
    return list(map(Shift, entries(work / "shifts")))


def all_shifts(home: Home) -> list[Shift]:
    return [shift for work in entries(home.work) for shift in shifts_in(work)]


def entries(folder: Path) -> list[Path]:
    """Another process may remove any of these folders at any moment."""
    try:
        return sorted(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
