"""Tables of outcomes and covariates, with or without a header."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pipelines import limits
from pipelines.data.cohort import Samples, as_texts
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.features import UNKNOWN
from pipelines.data.vocabulary import FAMILY_NAMES, ID_NAMES, ROW_NAME_HEADERS, is_number, is_trait_name, name_key
from pipelines.errors import InputError, some_of
from pipelines.formats.decimal_commas import with_decimal_points
from pipelines.formats.sample_ids import as_r_name, match_samples
from pipelines.formats.text import Table, cells_of, open_table

_FEW_VALUES = 20
_FEWEST_TELLING_ROWS = 10


@dataclass(frozen=True)
class PhenotypeTable:
    """Read before the data, because its ids show which way round a matrix is."""

    source: Table
    columns: Sequence[Sequence[str]]
    """With the first row, which may be a header."""

    def possible_ids(self) -> set[str]:
        """In R's spelling, which also covers the literal one."""
        return {as_r_name(name) for place in self.id_candidates() for name in self.columns[place]}

    def id_candidates(self) -> list[int]:
        """Columns named like ids, best first; failing that, the first two."""
        keys = [name_key(column[0]) for column in self.columns]
        named = [keys.index(key) for key in ID_NAMES if key in keys]
        return named[:1] if "iid" in keys else named or [0, 1]


def read_phenotypes(path: Path, sheet: str | None = None) -> PhenotypeTable:
    table = open_table(path, sheet=sheet)
    rows = [cells_of(row) for _, row in islice(table.all_rows(), limits.MAX_SAMPLES + 2)]
    limits.check_limit(path.name, "rows", len(rows) - 1, limits.MAX_SAMPLES)
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    if len(columns) < 2:
        raise InputError(f"{path.name}: a phenotype table needs a column of sample ids and at least one more.")
    return PhenotypeTable(table, columns)


def join_phenotypes(dataset: Dataset, table: PhenotypeTable) -> Dataset:
    """Add the table's columns as traits. A sample that it lacks stays, with None in each."""
    file, samples = table.source.file, dataset.cohort.samples
    columns, id_name, family_name, notes = _named_columns(table, samples)
    ids = columns.pop(id_name)
    families = [family or UNKNOWN for family in columns[family_name]] if family_name else None
    rows, matching_notes = match_samples(samples, file, ids, families)
    strangers = sorted(set(range(len(ids))) - set(rows))
    traits = dict(dataset.traits)
    for name, values in with_decimal_points(columns, table.source.delimiter).items():
        unmatched = Counter(values[row] for row in strangers)
        if name in traits:
            traits[f"{name} ({traits[name].file})"] = traits[name]
        in_order = as_texts([None if row is None else values[row] for row in rows])
        traits[name] = Trait(in_order, file, unmatched=dict(unmatched) if len(unmatched) <= _FEW_VALUES else {})
    absent = [sample for sample, row in zip(samples.id, rows, strict=True) if row is None]
    notes += [*matching_notes, f"{file}: matched {len(samples) - len(absent):,} samples by column {id_name!r}."]
    if absent:
        notes.append(f"{file}: {len(absent):,} sample(s) of the data have no row ({some_of(absent, 3)}).")
    if strangers:
        examples = some_of((ids[row] for row in strangers), 3)
        notes.append(f"{file}: {len(strangers):,} row(s) are of no sample in the data ({examples}).")
    return replace(dataset, traits=traits).noting(*notes)


def _named_columns(
    table: PhenotypeTable, samples: Samples
) -> tuple[dict[str, Sequence[str]], str, str | None, list[str]]:
    """The columns by name, the names of the id and family columns, and notes."""
    source, columns = table.source, table.columns
    known = {as_r_name(name) for name in (*samples.id, *(samples.family + "_" + samples.id))}
    first = [column[0] for column in columns]
    if not _is_header(first, known):
        n_ids = 2 if len(columns) > 2 and _is_family_and_id(columns[0], columns[1], known) else 1
        names = [*("FID", "IID")[-n_ids:], *(f"PHENO{place + 1}" for place in range(len(columns) - n_ids))]
        note = f"{source.file} has no header, so its columns are called {some_of(names)}."
        return dict(zip(names, columns, strict=True)), "IID", "FID" if n_ids == 2 else None, [*source.notes, note]
    if len(columns[0]) == 1:
        raise InputError(f"{source.file}: there are no data rows under the header on line {source.first[0]}.")
    names = [name.lstrip("#").strip() or f"column{place + 1}" for place, name in enumerate(first)]
    source.check_names(names)
    named: dict[str, Sequence[str]] = {name: column[1:] for name, column in zip(names, columns, strict=True)}
    family = next((name for name in names if name_key(name) in FAMILY_NAMES), None)
    candidates = [names[place] for place in table.id_candidates() if names[place] != family]
    best = _id_column(named, candidates, known)
    if name_key(best) != "iid" and all(map(str.isdecimal, named[best])):
        # Numbers fit by chance, so each column that could be meant has a say.
        rivals = candidates if name_key(best) in ID_NAMES else [name for name in names if name != family]
        unnamed = names[0] if name_key(first[0]) in ROW_NAME_HEADERS else None
        best = _numeric_id_column(source.file, {name: named[name] for name in (best, *rivals)}, unnamed, known)
    return named, best, family, list(source.notes)


def _is_header(cells: Sequence[str], known: set[str]) -> bool:
    keys = set(map(name_key, cells))
    if keys & {"fid", "iid"}:
        return True
    if _found(cells[:2], known):
        return False
    # The first row may be of someone who is not in the data.
    return not cells[0] or any(map(is_trait_name, cells)) or not any(is_number(cell) or cell == "NA" for cell in cells)


def _is_family_and_id(first: Sequence[str], second: Sequence[str], known: set[str]) -> bool:
    as_pairs = _found((f"{family}_{name}" for family, name in zip(first, second, strict=True)), known)
    return max(as_pairs, _found(second, known)) >= _found(first, known)


def _id_column(columns: Mapping[str, Sequence[str]], candidates: Sequence[str], known: set[str]) -> str:
    best = max(candidates, key=lambda name: _found(columns[name], known))
    if _found(columns[best], known) or name_key(best) == "iid":
        return best
    # Numbers could match by chance: an age is also someone's id.
    others = [name for name, values in columns.items() if not all(map(is_number, values))]
    return max([best, *others], key=lambda name: _found(columns[name], known))


def _numeric_id_column(file: str, columns: Mapping[str, Sequence[str]], unnamed: str | None, known: set[str]) -> str:
    """The first of `columns`, unless it is the `unnamed` one in which R and pandas number the rows."""
    best = next(iter(columns))
    fitting = {
        tuple(values): name
        for name, values in reversed(list(columns.items()))
        if name != unnamed
        and values[0].isdecimal()
        and len(set(values)) == len(values) >= _FEWEST_TELLING_ROWS
        and 2 * _found(values, known) > _found(columns[best], known)
    }
    if len(fitting) > 1:
        raise InputError(
            f"{file}: the sample ids could be in any of the columns {some_of(sorted(fitting.values()))}. "
            "Call the right one IID."
        )
    if not fitting and best == unnamed and columns[best][0] == "0" and not _found(["0"], known):
        raise InputError(
            f"{file}: its first column numbers the rows from 0, which is no sample of the data, and no other column "
            "holds the data's ids. Add them as a column called IID."
        )
    return next(iter(fitting.values()), best)


def _found(names: Iterable[str], known: set[str]) -> int:
    return len(known.intersection(map(as_r_name, set(names))))
