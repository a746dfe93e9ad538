"""Reading a trait's text as a covariate or as groups."""

import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.arrow import from_texts
from pipelines.data.cohort import Texts, as_texts
from pipelines.data.dataset import Trait
from pipelines.data.features import UNKNOWN
from pipelines.data.vocabulary import FAMILY_NAMES, is_missing, is_number, name_key, plain_value
from pipelines.errors import InputError, some_of

_MISSING_CODE = "-9"
_MAX_CATEGORIES = 200
_DECORATED_NUMBER = re.compile(r"[(<>~$€£+-]? ?[0-9][0-9.,'\s]*[%)$€£]?|[+-]?inf(inity)?", re.IGNORECASE)


def covariate_values(name: str, trait: Trait, ids: Texts, *, categorical: bool) -> tuple[NDArray[Any], list[str]]:
    """Floats with NaN, or categories with None; and notes. `-9` is missing unless other values are negative too."""
    counts = Counter(value for value in trait.values if not is_missing(value))
    numbers = {value: float(value) for value in counts if is_number(value) and np.isfinite(float(value))}
    coded = [value for value, number in numbers.items() if number == -9]
    notes = []
    if coded and (categorical or not any(0 > number != -9 for number in numbers.values())):
        notes.append(f"Covariate {name!r}: {sum(map(counts.pop, coded)):,} values of -9 were read as missing.")
    strays = counts.keys() - numbers.keys()
    number_like = sum(
        count for value, count in counts.items() if value in numbers or _DECORATED_NUMBER.fullmatch(value)
    )
    if strays and not categorical and 2 * number_like >= counts.total():
        row = next(row for row, value in enumerate(trait.values) if value in strays)
        raise InputError(
            f"{trait.file}, column {name!r}: {trait.values[row]!r} (sample {ids[row]!r}) is not a plain number. "
            f"Correct it, write NA if it is missing, or pass --categorical {name} if the values are categories."
        )
    if absent := len(ids) - counts.total():
        notes.append(f"Covariate {name!r} is missing for {absent:,} samples; a model gives them the training mean.")
    if not (categorical or strays):
        return np.array([numbers[value] if value in counts else np.nan for value in trait.values]), notes
    levels = _levels(counts)
    if (n_levels := len(set(levels.values()))) > _MAX_CATEGORIES:
        raise InputError(
            f"{trait.file}, column {name!r} has {n_levels:,} categories ({some_of(counts, 3)}), "
            f"and the limit for a covariate is {_MAX_CATEGORIES}. Merge them, or leave the column out."
        )
    notes.append(f"Covariate {name!r} is categorical, with {n_levels} levels.")
    return as_texts([levels.get(value) for value in trait.values]), notes


def _levels(counts: Counter[str]) -> dict[str, str]:
    """Each value's category: spellings that differ only in letter case, or as `1` and `1.0`, are one."""
    spelling: dict[str, str] = {}
    for value in sorted(counts, key=lambda value: (-counts[value], value)):
        spelling.setdefault(plain_value(value), plain_value(value) if is_number(value) else value)
    return {value: spelling[plain_value(value)] for value in counts}


def group_numbers(name: str, trait: Trait, pattern: str | None) -> tuple[NDArray[np.int64], list[str]]:
    """Groups numbered from 0, in which a sample without a value is alone; and notes."""
    is_family = name_key(name) in (*FAMILY_NAMES, "family")
    no_group = {_MISSING_CODE, UNKNOWN} if is_family else {_MISSING_CODE}
    if is_family and len(set(trait.values)) == 1:
        no_group.update(trait.values)
    present = np.array([not (is_missing(value) or value in no_group) for value in trait.values])
    values = trait.values[present].tolist()
    if pattern is not None:
        values = _extract(f"{trait.file}, column {name!r}", values, pattern)
    named, numbers = np.unique(as_texts([value.casefold() for value in values]), return_inverse=True)
    groups = np.empty(len(present), np.int64)
    groups[present], groups[~present] = numbers, len(named) + np.arange(len(present) - len(values))
    alone = f", and {len(present) - len(values):,} samples without one, each alone" if not present.all() else ""
    return groups, [f"Groups by {name!r}: {len(named):,}{alone}. Each group stays in one partition."]


def _extract(place: str, values: list[str], pattern: str) -> list[str]:
    """The pattern's first group in each value, or its whole match. RE2 takes linear time on any pattern."""
    import pyarrow as pa
    import pyarrow.compute as pc

    texts = from_texts(values)
    try:
        found = pc.match_substring_regex(texts, pattern).to_pylist()
        group = r"\2" if re.compile(pattern).groups else r"\1"
        parts = pc.replace_substring_regex(texts, f"(?s)^.*?({pattern}).*$", group).to_pylist()
    except (pa.ArrowInvalid, re.error) as error:
        raise InputError(f"--groups-pattern {pattern!r} is not a usable regular expression: {error}.") from None
    if misses := [value for value, part, matched in zip(values, parts, found, strict=True) if not (matched and part)]:
        raise InputError(f"{place}: --groups-pattern {pattern!r} finds nothing in {some_of(misses)}.")
    return parts
