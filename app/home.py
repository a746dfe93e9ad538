"""The service's data folder."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pipelines.errors import InputError


@dataclass(frozen=True)
class Home:
    """Results are written in `scratch` and renamed into place when whole."""

    root: Path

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
        """Emptied at each start, hence a name that no folder of the user's would have."""
        return self.root / "genorisk-scratch"

    def dataset(self, id: str) -> Path:
        return self.root / "datasets" / id

    def model(self, id: str) -> Path:
        return self.root / "models" / id

    def job(self, id: str) -> Path:
        return self.root / "jobs" / id

    def job_log(self, id: str) -> Path:
        return self.job(id) / "log.txt"

    def artifacts(self, job: str) -> Path:
        return self.job(job) / "artifacts"

    @contextmanager
    def draft(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as folder:
            yield Path(folder)


@contextmanager
def open_home(path: Path) -> Iterator[Home]:
    """Claim the folder for this process. Whatever the process creates from now on is private to its user."""
    os.umask(0o077)
    home = Home(path.expanduser().resolve())
    with ExitStack() as stack:
        try:
            home.root.mkdir(parents=True, exist_ok=True)
            # A folder that holds other things keeps its permissions.
            if not any(home.root.iterdir()):
                home.root.chmod(0o700)
            lock = stack.enter_context((home.root / "genorisk.lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(home.scratch, ignore_errors=True)
            home.scratch.mkdir(exist_ok=True)
        except BlockingIOError:
            raise InputError(f"--home {path}: another genorisk service uses it. Stop that or pick another.") from None
        except OSError as error:
            raise InputError(f"--home {path}: cannot write there ({error.strerror}).") from None
        yield home


def flush_to_disk(folder: Path) -> None:
    """So that after a power cut, no record points at files that were never written."""
    for path in (*folder.rglob("*"), folder):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def move_into_place(draft: Path, place: Path) -> None:
    """Call before committing the record. Anything in the way is from an attempt that died before its commit."""
    place.parent.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(place, ignore_errors=True)
    draft.rename(place)
