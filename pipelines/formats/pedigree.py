"""The six sample columns that open a .fam, .ped or .raw file."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from pipelines import limits
from pipelines.data.cohort import Samples, as_texts
from pipelines.data.dataset import Trait
from pipelines.data.features import UNKNOWN
from pipelines.data.vocabulary import MISSING, SEXES, name_key, plain_value
from pipelines.errors import InputError, some_of
from pipelines.formats.text import cells_of, open_table

PEDIGREE_FIELDS = 6

Pedigree = tuple[Samples, dict[str, Trait], list[str]]
"""With notes last."""

_NO_SEX = MISSING | {"0", "-9", "u", "unknown"}


def read_fam(path: Path) -> Pedigree:
    rows = open_table(path, headed=False, min_width=PEDIGREE_FIELDS).all_rows()
    # One row past the limit, and a header, are enough to refuse the file.
    return read_pedigree(path.name, [(number, cells_of(row)) for number, row in islice(rows, limits.MAX_SAMPLES + 2)])


def read_pedigree(file: str, rows: Sequence[tuple[int, Sequence[str]]]) -> Pedigree:
    """From numbered rows of cells. Columns after the sixth, as GEMMA has them, become further traits."""
    number, first = rows[0]
    if len(first) < PEDIGREE_FIELDS:
        raise InputError(
            f"{file}, line {number}: {len(first)} field(s), but there must be {PEDIGREE_FIELDS} "
            "(family, id, father, mother, sex, phenotype)."
        )
    if len(rows) > 1 and list(map(name_key, first[:2])) == ["fid", "iid"]:
        rows = rows[1:]
    limits.check_limit(file, "samples", len(rows), limits.MAX_SAMPLES)
    if unnamed := [number for number, cells in rows if not cells[1]]:
        raise InputError(f"{file}, line {unnamed[0]}: the sample id is empty.")
    family, ids, father, mother, sex, *outcomes = zip(*(cells for _, cells in rows), strict=True)
    family_ids, fathers, mothers = (as_texts([name or UNKNOWN for name in part]) for part in (family, father, mother))
    sex_codes = {value: SEXES.get(plain_value(value), 0) for value in set(sex)}
    sexes = np.array([sex_codes[value] for value in sex], np.int8)
    names = ["phenotype", *(f"column{place + 1}" for place in range(PEDIGREE_FIELDS, len(first)))]
    traits = {
        name: Trait(as_texts(values), file, plink_coded=True, in_data=True)
        for name, values in zip(names, outcomes, strict=True)
    }
    return Samples(as_texts(ids), family_ids, fathers, mothers, sexes), traits, _sex_notes(file, sex)


def _sex_notes(file: str, texts: Sequence[str]) -> list[str]:
    unread = {text: count for text, count in Counter(texts).items() if plain_value(text) not in {*SEXES, *_NO_SEX}}
    if not unread:
        return []
    return [
        f"{file}: the sex of {sum(unread.values()):,} samples is taken as unknown, as it is given as "
        f"{some_of(unread)}. Write 1, M or male, and 2, F or female."
    ]
