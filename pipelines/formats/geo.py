"""GEO series matrices, with the traits of their samples."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from pipelines.data.cohort import as_texts
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.vocabulary import DONOR_NAMES, name_key
from pipelines.errors import InputError, some_of
from pipelines.formats.feature_rows import read_feature_rows
from pipelines.formats.options import ReadOptions
from pipelines.formats.text import Line, Table, read_lines, split_lines

_BEGIN, _END = "!series_matrix_table_begin", "!series_matrix_table_end"
_FIELDS = {"title": "title", "source_name_ch1": "source", "description": "description"}
_FEWEST_DONORS = 8


def read_series_matrix(path: Path, options: ReadOptions) -> Dataset:
    lines = read_lines(path)
    fields = _read_sample_fields(path.name, lines)
    if len(platforms := sorted({name for row in fields.get("platform_id", []) for name in row if name})) > 1:
        raise InputError(
            f"{path.name} mixes the platforms {some_of(platforms)}, whose values are not comparable. "
            "GEO has one series matrix per platform: use one of those."
        )
    rows = split_lines(path.name, _until_end(path.name, lines), "\t")
    header, first = next(rows, None), next(rows, None)
    if header is None or first is None:
        raise InputError(
            f"{path.name}: the table of values is empty, as it is for most sequencing series. "
            "Use the counts among the series' supplementary files as the data."
        )
    table = Table.of(path.name, chain([header, first], rows), headed=False)
    dataset = read_feature_rows(table, options.model_copy(update={"values": options.values or "expression"}))
    ids = dataset.cohort.samples.id.tolist()
    accessions = list(filter(None, fields.get("geo_accession", [ids])[0]))
    if sorted(accessions) != sorted(ids):
        differing = some_of(sorted(set(accessions) ^ set(ids)))
        raise InputError(f"{path.name}: the table's samples differ from those of !Sample_geo_accession ({differing}).")
    columns = _traits(path.name, fields, accessions)
    notes = [f"{path.name}: read the sample traits {some_of(columns, 20)}."]
    if not set(map(name_key, columns)) & set(DONOR_NAMES) and (donors := _donors(columns.get("title", {}))):
        columns["donor"] = donors
        examples = some_of(dict.fromkeys(donors.values()), 3)
        notes.append(f"{path.name}: codes that recur in the sample titles ({examples}) became the column 'donor'.")
    traits = {
        name: Trait(as_texts([values.get(sample, "") for sample in ids]), path.name, in_data=True)
        for name, values in columns.items()
    }
    return replace(dataset, traits={**dataset.traits, **traits}).noting(*notes)


def _read_sample_fields(file: str, lines: Iterator[Line]) -> dict[str, list[list[str]]]:
    """The rows of each `!Sample_` field. Reads up to the table's marker."""
    fields: dict[str, list[list[str]]] = {}
    for _, line in lines:
        # GEO does not escape quotes inside its free text, so these lines are not CSV.
        name, *cells = (cell.strip().strip('"').strip() for cell in line.split("\t"))
        if name.lower() == _BEGIN:
            return fields
        if name.lower().startswith("!sample_"):
            fields.setdefault(name.lower().removeprefix("!sample_"), []).append(cells)
    raise InputError(f"{file}: there is no line {_BEGIN}. Download the series matrix again.")


def _until_end(file: str, lines: Iterator[Line]) -> Iterator[Line]:
    for number, line in lines:
        if line.strip('" \t').lower() == _END:
            if (more := next(lines, None)) is not None:
                raise InputError(f"{file}, line {more[0]}: more follows the table. Give one series matrix per file.")
            return
        yield number, line
    raise InputError(f"{file} is cut short: the line {_END} is missing. Download it again.")


def _traits(file: str, fields: Mapping[str, list[list[str]]], accessions: Sequence[str]) -> dict[str, dict[str, str]]:
    """By name, each sample's value. Characteristics go by their key, which samples list in any order."""
    columns: dict[str, dict[str, str]] = {}
    spellings: dict[str, str] = {}
    for field, rows in fields.items():
        is_characteristic = field.startswith("characteristics_")
        for row in rows if is_characteristic or field in _FIELDS else []:
            if len(row) < len(accessions) or any(row[len(accessions) :]):
                raise InputError(f"{file}: !Sample_{field} has {len(row)} values for {len(accessions)} samples.")
            for sample, cell in zip(accessions, row, strict=False):
                key, colon, value = cell.partition(":") if is_characteristic else ("", "", "")
                name, value = (key.strip(), value.strip()) if colon else (_FIELDS.get(field, field), cell)
                name += " (ch2)" if colon and field.endswith("ch2") else ""
                if value:
                    columns.setdefault(spellings.setdefault(name.casefold(), name), {}).setdefault(sample, value)
    return columns


def _donors(titles: Mapping[str, str]) -> dict[str, str]:
    """Each title's longest word with a digit, if those recur as the codes of donors would.

    A wrong guess only keeps unrelated samples in one partition; a missed donor leaks.
    """
    codes = {
        sample: max((word for word in re.findall(r"[^\W_]+", title) if not word.isalpha()), key=len, default="")
        for sample, title in titles.items()
    }
    count = len(set(codes.values()))
    return codes if all(codes.values()) and max(_FEWEST_DONORS, len(codes) / 8) <= count < len(codes) else {}
