"""Telling apart files that came together: data, phenotype tables and a relationship matrix."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pipelines.data.vocabulary import is_trait_name, name_key
from pipelines.errors import InputError, some_of
from pipelines.formats.layout import RAW_HEADER, TRAW_HEADER
from pipelines.formats.relationships import is_relationship_file
from pipelines.formats.sources import Source, find_source
from pipelines.formats.text import open_table

_NOT_NEEDED = {".tbi", ".csi", ".gzi", ".log", ".nosex", ".hh", ".md5"}
_PHENOTYPE_FILE = re.compile(
    r"phe|cov|clinical|label|meta|trait|status|outcome|samples?[._-]?(sheet|info|tsv|csv|xlsx)"
)
_COUNTED_CELLS = 50_000_000
_CLEARLY_LARGER = 3


@dataclass(frozen=True)
class Upload:
    sources: list[Source]
    phenotypes: list[Path]
    relationships: list[Path]
    notes: list[str]


def sort_upload(files: Sequence[Path]) -> Upload:
    ignored = [file for file in files if file.suffix.lower() in _NOT_NEEDED]
    relationships = [file for file in files if is_relationship_file(file)]
    _check_matrix_has_ids(relationships)
    others = [file for file in files if file not in ignored and file not in relationships]
    found = list(dict.fromkeys(find_source(file, others) for file in others))
    used = {member for source in found for member in source.members(others)}
    if extras := [file.name for file in others if file not in used]:
        raise InputError(f"{some_of(extras)} repeats a part of a fileset. Upload one copy of each part.")
    if len(prefixes := [source.path for source in found]) > len(set(prefixes)):
        raise InputError("The upload holds one fileset in two formats. Upload either of them.")
    tables = [source.path for source in found if source.format == "table" and not _is_plink_table(source.path)]
    if tables and len(tables) == len(found):
        tables.remove(_matrix_among(tables))
    notes = [f"Not needed, and ignored: {some_of(file.name for file in ignored)}."] if ignored else []
    return Upload([source for source in found if source.path not in tables], tables, relationships, notes)


def _check_matrix_has_ids(files: Sequence[Path]) -> None:
    """Left to itself, the reader would look for the absent one beside the other."""
    names = [file.name.lower() for file in files]
    has_ids = any(name.endswith(".id") for name in names)
    if files and not (has_ids and any(not name.endswith((".id", ".n.bin")) for name in names)):
        absent = "the matrix" if has_ids else "its .id file"
        raise InputError(f"{files[0].name} is part of a relationship matrix, but {absent} is missing. Upload both.")


def _is_plink_table(path: Path) -> bool:
    keys = list(map(name_key, open_table(path).header[:7]))
    return len(keys) > 6 and keys[:6] in (RAW_HEADER, TRAW_HEADER) and not is_trait_name(keys[6])


def _matrix_among(tables: Sequence[Path]) -> Path:
    """The table with by far the most values, or else the only one not named like a phenotype table."""
    if len(tables) == 1:
        return tables[0]
    sizes = {path: _count_values(path) for path in tables}
    largest, second = sorted(tables, key=sizes.__getitem__, reverse=True)[:2]
    if sizes[largest] >= _CLEARLY_LARGER * sizes[second]:
        return largest
    if len(unnamed := [path for path in tables if not _PHENOTYPE_FILE.search(path.name.lower())]) == 1:
        return unnamed[0]
    raise InputError(
        f"Either {largest.name} or {second.name} could be the data. "
        "Upload one table of genotypes or expression, and put 'phenotypes' in the name of the other."
    )


def _count_values(path: Path) -> int:
    table = open_table(path)
    width = sum(not is_trait_name(name) for name in table.header)
    return width * sum(1 for _ in islice(table.rest, _COUNTED_CELLS // len(table.header) + 1))
