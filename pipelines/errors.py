"""The two failures that users are told about in plain words."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """A file, request or setting is refused. The message names the place, the cause and the fix."""


class EngineError(RuntimeError):
    """The training engine could not be reached or gave up."""


def some_of(values: Iterable[object], most: int = 5) -> str:
    """The first few values, quoted, for a message."""
    shown = [repr(str(value)) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")
