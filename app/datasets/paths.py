"""Paths that clients name stay under the data root."""

import os
from collections.abc import Iterable
from pathlib import Path

from app.errors import Forbidden
from pipelines.errors import InputError


def under_root(root: Path | None, named: str) -> Path:
    if root is None:
        raise Forbidden("This service reads no paths. Upload the files, or start it with GENORISK_DATA_ROOT set.")
    root = root.expanduser().resolve()
    refusal = Forbidden(f"The path {named[:200]!r} is not inside the data root, or leads out of it by a link.")
    try:
        path = root / named
        path = _real(path.parent) / path.name
        if not (path.parent.is_relative_to(root) and _real(path).parent.is_relative_to(root)):
            raise refusal
        # Readers also open a file's companions: cohort.bim for cohort or cohort.bed.
        stem = path.name.partition(".")[0] + "."
        companions = [other for other in path.parent.iterdir() if other.name.startswith(stem)]
        if not all(_real(other).is_relative_to(root) for other in companions):
            raise refusal
        if not (companions or path.exists()):
            raise InputError(f"There is no file or PLINK prefix {named[:200]!r} in the data root.")
    except InputError:
        raise
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"The path {named[:200]!r} cannot be read: {cause}.") from None
    return path


def refuse_private(root: Path | None, named: Iterable[str | None], private: Iterable[Path]) -> None:
    """The root may hold the service's own secrets, which a reader's complaint about them would quote."""
    places = list(map(_real, private))
    for name in filter(None, named):
        if any(map(_real(under_root(root, name)).is_relative_to, places)):
            raise Forbidden(f"The path {name[:200]!r} is one of the service's own files.")


def _real(path: Path) -> Path:
    """Unlike `Path.resolve`, leaves a loop of links for whoever opens it to report."""
    return Path(os.path.realpath(path))
