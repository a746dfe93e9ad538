"""The files through which the shifts of a job share out its stages. A rename or link makes each change whole."""

import hashlib
import json
import os
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import pipelines
from app.children.shifts import Shift, entries, shifts_in

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "pyarrow", "pydantic", "cloudpickle")


@cache
def code_version() -> str:
    """Stages are shared only between processes that would compute, store and read them alike."""
    digest = hashlib.sha256(json.dumps([sys.version_info[:2], *map(version, _LIBRARIES)]).encode())
    for package in (Path(pipelines.__file__).parent, Path(__file__).parent):
        for path in sorted([*package.rglob("*.py"), *package.rglob("*.toml")]):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class Stage:
    """A folder, with the stages inside it as its subfolders."""

    work: Path
    path: tuple[str, ...]

    @property
    def folder(self) -> Path:
        return self.work.joinpath("stages", code_version(), *self.path)

    @property
    def result(self) -> Path:
        return self.folder / "result"

    @property
    def begun(self) -> Path:
        """Unlike the result, it holds for any version of the code."""
        return self.work / "begun" / hashlib.sha256("/".join(self.path).encode()).hexdigest()

    @property
    def is_claimed(self) -> bool:
        return (self.folder / "claim").exists()

    @property
    def needs_a_taker(self) -> bool:
        return not (self.is_claimed or self.result.exists() or (self.folder / "unstored").exists())

    def claim(self, shift: Shift) -> bool:
        """Two shifts that take over a lapsed claim at once may both succeed. That costs time and nothing else."""
        link = self.folder / "claim"
        # Missing when the stage around it has just ended.
        with suppress(FileExistsError, FileNotFoundError):
            self.folder.mkdir(parents=True, exist_ok=True)
            if link.is_symlink() and not link.exists():
                link.unlink()
            # Relative, as machines may mount the folder in different places.
            link.symlink_to(os.path.relpath(shift.lease, self.folder))
            return True
        return False

    def release(self) -> None:
        (self.folder / "claim").unlink(missing_ok=True)

    def keep(self, draft: Path) -> None:
        with suppress(FileExistsError, FileNotFoundError):
            os.link(draft, self.result)
        draft.unlink(missing_ok=True)
        for inner in entries(self.folder):
            if inner.is_dir():
                shutil.rmtree(inner, ignore_errors=True)

    def mark_unstored(self) -> None:
        """Its result is in the memory of the shift that needs it, so no helper need find it again."""
        with suppress(FileNotFoundError):
            (self.folder / "unstored").touch()


@dataclass(frozen=True)
class Offer:
    """Stages that wait in a shift. The notice names them; the parcel, made once a helper has come, has their work."""

    notice: Path
    stages: tuple[Stage, ...]

    @property
    def parcel(self) -> Path:
        return self.notice.with_suffix(".parcel")

    @property
    def is_open(self) -> bool:
        return any(stage.needs_a_taker for stage in reversed(self.stages))

    def post(self) -> None:
        draft = self.notice.with_suffix(".draft")
        draft.write_text(json.dumps([stage.path for stage in self.stages]))
        draft.rename(self.notice)

    def withdraw(self) -> None:
        self.notice.unlink(missing_ok=True)
        self.parcel.unlink(missing_ok=True)


def new_offer(shift: Shift, number: int, stages: tuple[Stage, ...]) -> Offer:
    return Offer(shift.folder / f"{number}.{code_version()}.notice", stages)


def open_offers(work: Path) -> list[Offer]:
    """The outermost first: a whole fold is more work for the same overhead than one of its candidates."""
    offers = []
    for shift in shifts_in(work):
        for notice in entries(shift.folder):
            if notice.name.endswith(f".{code_version()}.notice"):
                with suppress(OSError, ValueError):
                    paths = json.loads(notice.read_text())
                    offers.append(Offer(notice, tuple(Stage(work, tuple(path)) for path in paths)))
    return sorted((offer for offer in offers if offer.is_open), key=lambda offer: len(offer.stages[0].path))
