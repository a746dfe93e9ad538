"""Numbers as much of Europe writes them."""

import re
from collections.abc import Iterable, Mapping, Sequence

from pipelines.data.vocabulary import is_missing

_WITH_COMMA = re.compile(r"[+-]?[0-9]+,[0-9]+([eE][+-]?[0-9]+)?")
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_NUMBER = re.compile(r"[+-]?([0-9]+|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]+)?([eE][+-]?[0-9]+)?")


def has_decimal_commas(cells: Iterable[str], delimiter: str) -> bool:
    """Without semicolons between the cells, `1,234` alone is no proof."""
    numbers = (cell for cell in cells if "," in cell and _WITH_COMMA.fullmatch(cell))
    return any(delimiter == ";" or not _COULD_BE_THOUSANDS.fullmatch(cell) for cell in numbers)


def with_decimal_points(columns: Mapping[str, Sequence[str]], delimiter: str) -> dict[str, Sequence[str]]:
    """Where commas mark decimals, rewrite each column of such numbers. Between semicolons, points mark thousands."""
    rewritten = dict(columns)
    proven = {name for name, cells in columns.items() if has_decimal_commas(cells, delimiter)}
    for name in columns if proven and delimiter == ";" else proven:
        if all(is_missing(cell) or _NUMBER.fullmatch(cell) for cell in set(columns[name])):
            rewritten[name] = [cell.replace(".", "").replace(",", ".") for cell in columns[name]]
    return rewritten
