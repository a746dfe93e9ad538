"""Reading a PGS Catalog scoring file, original or harmonised, as a model."""

import json
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import Field

from pipelines import limits
from pipelines.data.arrow import from_numpy, from_texts, to_numpy
from pipelines.data.covariates import CovariateColumn
from pipelines.data.features import SCHEMA, UNKNOWN, Features
from pipelines.data.training import CASE_CONTROL
from pipelines.data.vocabulary import NUMBER
from pipelines.errors import InputError, some_of
from pipelines.fitted.linear import Linear
from pipelines.formats.text import SEPARATOR, cells_of, flat_cells, in_blocks, read_lines, split_lines, take_columns
from pipelines.model import Model
from pipelines.schema import Fraction, Settings

_MOST_HEADER_LINES = 1000
_UNSUPPORTED = ("is_haplotype", "is_diplotype", "is_interaction")
_BY_DOSAGE = ("dosage_0_weight", "dosage_1_weight", "dosage_2_weight")
_EMPTY = r"(?i)^(|\.|NA|NR|nan|None)$"
_LARGEST = 1e15


class _Covariate(Settings):
    covariate: str
    level: str | None
    mean: float
    sd: float = Field(gt=0)
    levels: tuple[str, ...]
    signed: bool
    weight: float


class _Header(Settings):
    """What genorisk's own export adds, to give risks rather than bare scores."""

    intercept: float | None = None
    threshold: Fraction = 0.5
    covariates: tuple[_Covariate, ...] = ()


@dataclass(frozen=True)
class _Rows:
    file: str
    table: pa.Table
    """Text, with column names in lower case."""
    lines: NDArray[np.int64]

    def has(self, name: str) -> bool:
        return name in self.table.column_names

    def filled(self, name: str) -> NDArray[np.bool_]:
        return ~self.matches(name, _EMPTY) if self.has(name) else np.zeros(len(self.lines), bool)

    def matches(self, name: str, pattern: str) -> NDArray[np.bool_]:
        return to_numpy(pc.match_substring_regex(self.table[name], pattern), bool)

    def refuse(self, rows: NDArray[np.bool_], name: str, cause: str) -> None:
        if rows.any():
            row = int(rows.argmax())
            value = self.table[name][row].as_py() if self.has(name) else ""
            raise InputError(f"{self.file}, line {self.lines[row]}, column {name}: {value[:80]!r} {cause}.")

    def texts(self, *names: str, otherwise: str) -> pa.Array:
        """In each row, the first of these columns that has a value."""
        texts = pa.repeat(from_texts([otherwise])[0], len(self.lines))
        for name in filter(self.has, reversed(names)):
            filled = from_numpy(self.filled(name).view(np.uint8)).cast(pa.bool_())
            texts = pc.if_else(filled, self.table[name].combine_chunks(), texts)
        return texts

    def numbers(self, name: str) -> NDArray[np.float64]:
        """NaN where there is none."""
        if not self.has(name):
            return np.full(len(self.lines), np.nan)
        self.refuse(self.filled(name) & ~self.matches(name, f"^{NUMBER}$"), name, "is not a number; correct it")
        numbers = to_numpy(self.texts(name, otherwise="nan"), np.float64)
        self.refuse(np.abs(numbers) > _LARGEST, name, "is too large; correct it")
        return numbers

    def flag(self, name: str) -> NDArray[np.bool_]:
        filled = self.filled(name)
        if not filled.any():
            return filled
        self.refuse(filled & ~self.matches(name, "(?i)^(true|false|1|0)$"), name, "must be True or False")
        return self.matches(name, "(?i)^(true|1)$")


def read_pgs(path: Path) -> Model:
    metadata, rows = _read(path)
    for name in _UNSUPPORTED:
        rows.refuse(rows.flag(name), name, "marks a row that is no single variant, which cannot be scored here")
    stated = metadata.get("variants_number", "")
    if stated.isdecimal() and stated != str(len(rows.lines)):
        raise InputError(
            f"{path.name} has {len(rows.lines):,} variants, but its header says {stated[:20]}. "
            "Download it again, or correct variants_number if you removed rows."
        )
    header = _own_header(path.name, metadata)
    features = _variants(rows)
    none, one, two = _terms_by_dosage(rows)
    frequency = rows.numbers("allelefrequency_effect")
    rows.refuse(np.abs(frequency - 0.5) > 0.5, "allelefrequency_effect", "is not from 0 to 1")
    frequency = np.nan_to_num(frequency)
    weights, dominance = (two - none) / 2, one - (none + two) / 2
    missing = 2 * frequency * (weights + (1 - frequency) * dominance)
    zeros = np.zeros(len(header.covariates))
    linear = Linear(
        np.append(weights, [covariate.weight for covariate in header.covariates]),
        np.append(dominance, zeros),
        np.append(missing, zeros),
        (header.intercept or 0.0) + float(none.sum()),
    )
    covariates = tuple(CovariateColumn(**covariate.model_dump(exclude={"weight"})) for covariate in header.covariates)
    if any(column.level not in (column.levels or [None]) for column in covariates):
        raise InputError(f"{path.name}: genorisk_covariates names a level that is not among its levels.")
    name = metadata.get("pgs_id") or metadata.get("pgs_name") or path.name
    provenance = {"pgs_catalog": {key: value for key, value in metadata.items() if not key.startswith("genorisk_")}}
    return Model(
        name,
        features,
        2 * frequency,
        covariates,
        (linear,),
        CASE_CONTROL,
        threshold=header.threshold,
        provenance=provenance,
        calibrated=header.intercept is not None,
    )


def _read(path: Path) -> tuple[dict[str, str], _Rows]:
    lines, metadata = read_lines(path), {}
    for number, line in islice(lines, _MOST_HEADER_LINES):
        if "effect_allele" in line.lower() and "=" not in line:
            header_line = number
            break
        key, equals, value = line.lstrip("#").partition("=")
        if equals:
            metadata[key.strip()] = value.strip()
    else:
        raise InputError(
            f"{path.name} is neither a genorisk model.zip nor a PGS Catalog scoring file, which has a column "
            "effect_allele. The model comes first: genorisk predict MODEL DATA."
        )
    delimiter = next((mark for mark in "\t," if mark in line), " ")
    names = [
        name.lower() for name in cells_of(next(split_lines(path.name, [(number, line.lstrip("#"))], delimiter))[1])
    ]
    if len(set(names)) < len(names):
        raise InputError(f"{path.name}, line {header_line}: a column name is repeated among {some_of(names, 30)}.")
    tables, numbers, count = [], [], 0
    for block in in_blocks(split_lines(path.name, lines, delimiter)):
        for number, row in block:
            if row.count(SEPARATOR) + 1 != len(names):
                raise InputError(
                    f"{path.name}, line {number}: {row.count(SEPARATOR) + 1} fields, but the header has {len(names)}."
                )
        cells = flat_cells(block)
        tables.append(pa.table([take_columns(cells, len(names), [at]) for at in range(len(names))], names))
        numbers.append(np.array([number for number, _ in block]))
        limits.check_limit(path.name, "variants", count := count + len(block), limits.MAX_FEATURES)
    if not tables:
        raise InputError(f"{path.name}: there are no variants under the header on line {header_line}.")
    return metadata, _Rows(path.name, pa.concat_tables(tables), np.concatenate(numbers))


def _own_header(file: str, metadata: dict[str, str]) -> _Header:
    values: dict[str, Any] = {}
    for name in _Header.model_fields:
        if (text := metadata.get(f"genorisk_{name}")) is not None:
            try:
                values[name] = json.loads(text)
            except (ValueError, RecursionError):
                raise InputError(f"{file}: the header line genorisk_{name} is damaged; export it again.") from None
    return _Header.parse(values, f"{file}: header")


def _variants(rows: _Rows) -> Features:
    # A row that could not be harmonised stays unplaced: its original position is of another build.
    chrom, position = ("hm_chr", "hm_pos") if rows.has("hm_pos") else ("chr_name", "chr_position")
    positions = np.nan_to_num(rows.numbers(position))
    rows.refuse((positions % 1 != 0) | (positions >= 2**40), position, "is not a position")
    named = rows.filled("rsid") | rows.filled("hm_rsid") | rows.filled("chr_position")
    rows.refuse(~named & ~rows.filled(position), "rsid", "is no id, and the row has no position either")
    rows.refuse(~rows.filled("effect_allele") & ~rows.filled("other_allele"), "effect_allele", "is no allele")
    # Harmonised files list several inferred alleles, as A/T, where they could not tell which.
    other = pc.replace_substring_regex(
        rows.texts("other_allele", "hm_inferotherallele", otherwise=UNKNOWN), ".*/.*", "0"
    )
    ids = pc.replace_substring_regex(rows.texts("hm_rsid", "rsid", otherwise="."), r"^'([=+\-@])", r"\1")
    columns = [
        ids,
        rows.texts(chrom, otherwise=UNKNOWN),
        from_numpy(positions.astype(np.int64)),
        rows.texts("effect_allele", otherwise=UNKNOWN),
        other,
    ]
    return Features(pa.table(columns, schema=SCHEMA))


def _terms_by_dosage(rows: _Rows) -> NDArray[np.float64]:
    """(3, variants): what no, one and two copies of the effect allele add."""
    weights, by_dosage = rows.numbers("effect_weight"), np.array([rows.numbers(name) for name in _BY_DOSAGE])
    tabulated = ~np.isnan(by_dosage).any(axis=0)
    rows.refuse(np.isnan(weights) & ~tabulated, "effect_weight", "is no weight; give one, or all three dosage weights")
    dominant, recessive = rows.flag("is_dominant"), rows.flag("is_recessive")
    rows.refuse(dominant & recessive, "is_recessive", "contradicts is_dominant")
    copies = np.array([np.zeros(len(weights)), ~recessive, 2 - (dominant | recessive)])
    return np.where(tabulated, by_dosage, copies * weights)
