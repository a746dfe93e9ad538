"""Repeated samples and variants, settled by one rule for every format."""

from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pipelines.data.arrow import from_numpy, to_numpy
from pipelines.data.cohort import Samples
from pipelines.data.dataset import Dataset
from pipelines.data.features import UNKNOWN, Features, Inheritance
from pipelines.errors import InputError, some_of

_FEWEST_PLACEHOLDERS = 10


def check_samples_differ(file: str, samples: Samples) -> None:
    counts = Counter(zip(samples.family, samples.id, strict=True))
    if repeated := [" ".join(name[name[0] == UNKNOWN :]) for name, count in counts.items() if count > 1]:
        raise InputError(f"{file}: the sample {some_of(repeated)} is listed more than once. Give each its own id.")


def without_duplicate_variants(file: str, dataset: Dataset) -> Dataset:
    """Keep the first of variants with the same place and alleles, or without a place, the same id and alleles."""
    features = dataset.cohort.features
    if features.kind != "variant":
        return dataset
    repeats = _repeats(features, _places(features))
    if len(repeats) >= max(_FEWEST_PLACEHOLDERS, len(features) / 2) and len(set(features.texts("id"))) == len(features):
        # Converters that have no map write one made-up position for everything.
        table = features.table.set_column(2, "pos", from_numpy(np.zeros(len(features), np.int64)))
        note = f"{file}: most variants share a position, so positions were taken as placeholders and set to 0."
        return replace(dataset, cohort=replace(dataset.cohort, features=Features(table))).noting(note)
    if not repeats:
        return dataset
    kept = np.ones(len(features), bool)
    kept[repeats] = False
    examples = some_of(features.take(np.array(repeats[:6])).texts("id"))
    note = f"{file}: skipped {len(repeats):,} repeat(s) of an earlier variant ({examples})."
    return replace(dataset, cohort=dataset.cohort.take_columns(kept)).noting(note)


def _places(features: Features) -> NDArray[np.int64]:
    """One number per chromosome and position; for an unplaced variant, a negative one per id."""
    places = features.places()
    unplaced = features.positions <= 0
    if UNKNOWN in features.chromosome_names:
        unplaced |= features.inheritance == Inheritance.UNPLACED
    if unplaced.any():
        ids = features.take(unplaced).table["id"].combine_chunks().dictionary_encode()
        places[unplaced] = to_numpy(ids.indices, np.int64) - len(ids.dictionary)
    return places


def _repeats(features: Features, places: NDArray[np.int64]) -> list[int]:
    """Text is compared only among the few variants that share a place."""
    ordered = places if (places[1:] >= places[:-1]).all() else np.sort(places, kind="stable")
    shared = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    if not len(shared):
        return []
    suspects = np.flatnonzero(shared.take(np.searchsorted(shared, places), mode="clip") == places)
    view = features.take(suspects)
    columns = (view.texts(name) for name in ("id", "counted_allele", "other_allele"))
    seen, repeats = set(), []
    for index, place, name, counted, other in zip(suspects.tolist(), places[suspects].tolist(), *columns, strict=True):
        # An indel with its alleles exchanged can be another variant.
        alleles = (other, counted) if len(counted) == len(other) and other < counted else (counted, other)
        by_name = place < 0 or counted == other == UNKNOWN
        key = place, name if by_name else None, alleles
        if key in seen and not (by_name and name.strip(".-") == ""):
            repeats.append(index)
        seen.add(key)
    return repeats
