"""Finding a cohort's samples in another file. Ids are text, and position never counts."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter

from pipelines.data.cohort import Samples
from pipelines.data.features import UNKNOWN
from pipelines.errors import InputError, some_of

_NOT_IN_R_NAME, _START_OF_R_NAME = re.compile(r"[^\w.]"), re.compile(r"[^\W\d_]|\.(?!\d)")


@dataclass(frozen=True)
class _Keys:
    """One way to name the samples of both files."""

    ours: Sequence[Hashable]
    theirs: Sequence[Hashable]
    note: str = ""
    needs_unique: bool = False
    """Where these keys repeat, the way is passed over instead of refused."""

    def overlap(self) -> int:
        ours, theirs = set(self.ours), set(self.theirs)
        if self.needs_unique and (len(ours) < len(self.ours) or len(theirs) < len(self.theirs)):
            return 0
        return len(ours & theirs)


def match_samples(
    samples: Samples, file: str, ids: Sequence[str], families: Sequence[str] | None
) -> tuple[list[int | None], list[str]]:
    """Each sample's row in the other file, and notes. The way that finds most wins; on a tie, the most literal."""
    tried: list[tuple[int, _Keys]] = []
    for way in _ways(samples, ids, families):
        tried.append((way.overlap(), way))
        if tried[-1][0] == min(len(samples), len(ids)):
            break
    overlap, keys = max(tried, key=itemgetter(0))
    if not overlap:
        raise InputError(
            f"{file}: none of its ids ({some_of(ids, 3)}) is a sample of the data ({some_of(samples.id, 3)}). "
            "Ids are compared as text: look for lost leading zeros, changed punctuation or another id column."
        )
    ours, theirs = Counter(keys.ours), Counter(keys.theirs)
    if repeated := [name for name, key in zip(ids, keys.theirs, strict=True) if theirs[key] > 1 and key in ours]:
        raise InputError(
            f"{file}: the sample {some_of(dict.fromkeys(repeated))} has more than one row. "
            "Keep one, or if they are people of different families, give FID and IID in both files."
        )
    if shared := [name for name, key in zip(samples.id, keys.ours, strict=True) if ours[key] > 1 and key in theirs]:
        raise InputError(
            f"{file}: in the data, the id {some_of(dict.fromkeys(shared))} belongs to people of different families. "
            "Add a FID column to tell them apart."
        )
    row_of = {key: row for row, key in enumerate(keys.theirs)}
    return [row_of.get(key) for key in keys.ours], [f"{file}: {keys.note}"] if keys.note else []


def as_r_name(name: str) -> str:
    """What R's `make.names` makes of a column name."""
    dotted = _NOT_IN_R_NAME.sub(".", name)
    return dotted if _START_OF_R_NAME.match(name) else f"X{dotted}"


def _ways(samples: Samples, ids: Sequence[str], families: Sequence[str] | None) -> Iterator[_Keys]:
    our_ids = samples.id.tolist()
    ours = list(zip(samples.family, our_ids, strict=True))
    theirs = list(zip(families or [UNKNOWN] * len(ids), ids, strict=True))
    if all({family for family, _ in pairs} - {UNKNOWN} for pairs in (ours, theirs)):
        yield _Keys(ours, theirs)
        yield _Keys(our_ids, ids, "family ids differ from the data's, so samples were matched by IID alone.", True)
    else:
        yield _Keys(our_ids, ids)
    unguarded = "a leading apostrophe, which keeps spreadsheets from running an id as a formula, was dropped."
    yield _Keys(our_ids, [name.removeprefix("'") for name in ids], unguarded, True)
    joined = "samples were matched by family and individual id joined as FID_IID."
    yield _Keys(our_ids, ["_".join(pair) for pair in theirs], joined, True)
    yield _Keys(["_".join(pair) for pair in ours], ids, joined, True)
    yield _Keys(our_ids, [f"{name}_{name}" for name in ids], joined, True)
    renamed = "sample names were matched as R rewrites them (X before a digit, a dot for punctuation)."
    yield _Keys(list(map(as_r_name, our_ids)), list(map(as_r_name, ids)), renamed, True)
