"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from pipelines import limits
from pipelines.errors import InputError


def read_sheet(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Numbered rows of the first visible sheet that holds a table, as text. A formula gives its saved result."""
    rows = _first_table(path)
    width = max((len(cells) for _, cells in rows), default=0)
    limits.check_limit(path.name, "cells", width * len(rows), limits.MAX_TABLE_BYTES // 2)
    return ((number, cells + [""] * (width - len(cells))) for number, cells in rows)


def _first_table(path: Path) -> list[tuple[int, list[str]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        limits.check_limit(path.name, "bytes when unpacked", size, limits.MAX_TABLE_BYTES)
        # openpyxl warns about styles and extensions that it drops, none of which are values.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                # Some programs record a wrong size, which would cut the table short.
                sheet.reset_dimensions()
                texts = ([_as_text(value) for value in row] for row in sheet.iter_rows(values_only=True))
                rows = [(number, cells) for number, cells in enumerate(texts, 1) if any(cells)]
                if sheet.sheet_state == "visible" and any(sum(map(bool, cells)) > 1 for _, cells in rows):
                    return rows
    except InputError:
        raise
    except Exception as error:  # a damaged workbook fails in the zip, XML or cell layer, each in its own way
        raise InputError(
            f"{path.name}: this cannot be read as an .xlsx workbook ({error}). Save it as .xlsx or CSV."
        ) from None
    return []


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value).strip()
