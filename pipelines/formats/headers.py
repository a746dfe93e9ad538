"""Finding the header among the first rows of a table."""

from collections import Counter
from collections.abc import Sequence

from pipelines.data.vocabulary import FAMILY_NAMES, ID_NAMES, is_missing, is_number, name_key
from pipelines.formats.layout import FEATURE_ID_NAMES

Cells = Sequence[str]


def extent(cells: Cells) -> int:
    """The number of cells up to the last one that is filled."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1]), 0)


def count_titles(rows: Sequence[Cells]) -> int:
    """A row is a title if a later row is evidently the header, or if it is a comment or nearly empty."""
    extents = Counter(map(extent, rows))
    width = max(extents, key=lambda count: (extents[count], count))
    filled = [len(row) - row.count("") for row in rows]
    full = next((place for place, row in enumerate(rows) if extent(row) == filled[place] == width), 0)
    if full and name_key(rows[full][0]) in (*ID_NAMES, *FAMILY_NAMES):
        return full
    # A header may lack its first cell, or name a last column that is mostly empty.
    header_above = any(
        filled[place] >= max(2, width - 1) and len(rows[full]) - len(row) in (0, 1)
        for place, row in enumerate(rows[:full])
    )
    if full and not header_above and not _has_values(rows[full]) and any(map(_has_values, rows[full + 1 : full + 2])):
        return full
    for place, row in enumerate(rows[:-1]):
        below = rows[place + 1]
        is_comment = row[0].startswith("#") and (below[0].startswith("#") or len(below) - len(row) not in (0, 1))
        is_nearly_empty = filled[place] <= 2 and 2 * filled[place] < width
        if not (is_comment or is_nearly_empty or row[0].lower().startswith("sep=")):
            return place
    return len(rows) - 1


def is_one_short(header: Cells, body: Sequence[Cells]) -> bool:
    """R writes no header cell above the row names."""
    if not all(len(row) > len(header) for row in body) or max(map(extent, body), default=0) != extent(header) + 1:
        return False
    if name_key(header[0]) not in (*ID_NAMES, *FEATURE_ID_NAMES):
        return True
    # Moved one place on, that name must still stand above ids; otherwise the header has lost a later cell.
    distinct = 2 * len({row[1] for row in body}) > len(body)
    return distinct and all(row[0].isdecimal() or row[0] == row[1] or not is_number(row[1]) for row in body)


def _has_values(cells: Cells) -> bool:
    return any(cell and (is_missing(cell) or is_number(cell.replace(",", "."))) for cell in cells[1:])
