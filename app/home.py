"""The data folder, which the API and its workers share."""

import errno
import fcntl
import itertools
import os
import re
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pipelines.errors import InputError

# What is in it gets deleted, hence a name that no folder of the user's would have.
_SCRATCH = "genorisk-scratch"


@dataclass(frozen=True)
class Home:
    """Results are written aside, and renamed into place when whole."""

    root: Path
    seat: str
    """This process's name. No other has it while this one lives, and a restart takes it again."""

    @property
    def database(self) -> Path:
        return self.root / "genorisk.sqlite"

    @property
    def queue_database(self) -> Path:
        return self.root / "genorisk-queue.sqlite"

    @property
    def flow_login(self) -> Path:
        return self.root / "flow-login.txt"

    @property
    def scratch(self) -> Path:
        """This process's own. It is emptied when the process has ended."""
        return self.root / _SCRATCH / self.seat

    @property
    def work(self) -> Path:
        """A folder for each unfinished job, with its drafts and finished stages."""
        return self.root / "genorisk-work"

    @property
    def changes(self) -> Path:
        """A note for each folder whose record is being added or deleted."""
        return self.root / "genorisk-changes"

    def dataset(self, id: str) -> Path:
        return self.root / "datasets" / id

    def model(self, id: str) -> Path:
        return self.root / "models" / id

    def job(self, id: str) -> Path:
        return self.root / "jobs" / id

    def job_log(self, id: str) -> Path:
        return self.job(id) / "log.txt"

    def curves(self, job: str) -> Path:
        return self.job(job) / "curves"

    def artifacts(self, job: str) -> Path:
        return self.job(job) / "artifacts"

    @contextmanager
    def draft(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def is_vacant(self, seat: str) -> bool:
        """The kernel frees a seat however its process ends, and keeps it for one that is only frozen."""
        with suppress(BlockingIOError), locked(self.root / _SCRATCH / f"{seat}.lock"):
            return True
        return False

    def clear_vacant_scratch(self) -> None:
        for folder in self.scratch.parent.iterdir():
            if folder.is_dir() and folder != self.scratch:
                with suppress(BlockingIOError), locked(folder.with_name(f"{folder.name}.lock")):
                    shutil.rmtree(folder, ignore_errors=True)


def host_name() -> str:
    return re.sub(r"[^A-Za-z0-9-]", "-", socket.gethostname())


@contextmanager
def locked(path: Path, how: int = fcntl.LOCK_EX | fcntl.LOCK_NB) -> Iterator[None]:
    """By default, raises `BlockingIOError` instead of waiting."""
    with path.open("a+") as lock:
        fcntl.flock(lock, how)
        yield


@contextmanager
def open_home(path: Path, *, as_api: bool) -> Iterator[Home]:
    """Take a seat in the folder. Whatever the process creates from now on is private to its user."""
    os.umask(0o077)
    root = path.expanduser().resolve()
    with ExitStack() as stack:
        try:
            root.mkdir(parents=True, exist_ok=True)
            # A folder that holds other things keeps its permissions.
            if not any(root.iterdir()):
                root.chmod(0o700)
            if as_api:
                stack.enter_context(locked(root / "genorisk.lock"))
            (root / _SCRATCH).mkdir(exist_ok=True)
            home = Home(root, _take_seat(root / _SCRATCH, "service" if as_api else "worker", stack))
            shutil.rmtree(home.scratch, ignore_errors=True)
            home.scratch.mkdir(exist_ok=True)
            home.work.mkdir(exist_ok=True)
            home.changes.mkdir(exist_ok=True)
        except BlockingIOError:
            raise InputError(
                f"--home {path}: another genorisk service uses it. Stop that, pick another, or add a `genorisk worker`."
            ) from None
        except OSError as error:
            raise InputError(f"--home {path}: cannot write there ({error.strerror}).") from None
        yield home


def _take_seat(folder: Path, role: str, stack: ExitStack) -> str:
    numbers = itertools.count(1)
    while True:
        seat = f"{host_name()}-{role}-{next(numbers)}"
        with suppress(BlockingIOError):
            stack.enter_context(locked(folder / f"{seat}.lock"))
            return seat


def append_to_log(path: Path, line: str) -> None:
    # On a full disk, the job's record must still get its outcome.
    with suppress(OSError), path.open("a", encoding="utf-8", errors="backslashreplace") as log:
        log.write(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {line}\n")


def means_a_full_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def flush_to_disk(folder: Path) -> None:
    """So that after a power cut, no record points at files that were never written."""
    for path in (*folder.rglob("*"), folder):
        flush_entry(path)


def flush_entry(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def move_into_place(draft: Path, place: Path) -> None:
    """Call before committing the record; it may be repeated.

    Anything in the way is from an attempt that died before its commit. It is moved beside the draft and not deleted,
    so an attempt whose folder has been taken from it can change nothing.
    """
    place.parent.mkdir(parents=True, exist_ok=True)
    if place.exists():
        if not draft.exists():
            return
        place.rename(draft.with_name(f"replaced-{draft.name}"))
    draft.rename(place)
    # The database may be on another disk, and its commit must not outlast the rename.
    flush_entry(place.parent)
