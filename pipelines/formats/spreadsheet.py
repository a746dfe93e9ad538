"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from pipelines import limits
from pipelines.errors import InputError, some_of

Rows = list[tuple[int, list[str]]]


def read_sheet(path: Path, name: str | None) -> tuple[Iterator[tuple[int, list[str]]], list[str]]:
    """Numbered rows, as text, of that sheet or else of the first visible one that holds a table; and notes.

    A formula gives its saved result.
    """
    rows, notes = _read_rows(path, name)
    width = max((len(cells) for _, cells in rows), default=0)
    limits.check_limit(path.name, "cells", width * len(rows), limits.MAX_TABLE_BYTES // 2)
    return ((number, cells + [""] * (width - len(cells))) for number, cells in rows), notes


def _read_rows(path: Path, name: str | None) -> tuple[Rows, list[str]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        limits.check_limit(path.name, "bytes when unpacked", size, limits.MAX_TABLE_BYTES)
        # openpyxl warns about styles and extensions that it drops, none of which are values.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
            titles = some_of((sheet.title for sheet in visible), 20)
            # Excel itself allows no two names that differ only in letter case.
            named = [sheet for sheet in sheets if name and sheet.title.strip().casefold() == name.strip().casefold()]
            if name and not named:
                raise InputError(f"{path.name}: there is no sheet {name!r}; the sheets are {titles}.")
            for sheet in named or visible:
                # Some programs record a wrong size, which would cut the table short.
                sheet.reset_dimensions()
                texts = ([_as_text(value) for value in row] for row in sheet.iter_rows(values_only=True))
                rows = [(number, cells) for number, cells in enumerate(texts, 1) if any(cells)]
                if any(sum(map(bool, cells)) > 1 for _, cells in rows):
                    return rows, [f"{path.name}: read the sheet {sheet.title!r} of {titles}."] * (len(visible) > 1)
    except InputError:
        raise
    except Exception as error:  # a damaged workbook fails in the zip, XML or cell layer, each in its own way
        raise InputError(
            f"{path.name}: this cannot be read as an .xlsx workbook ({error}). Save it as .xlsx or CSV."
        ) from None
    return [], []


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value).strip()
