"""Counting the relatives and duplicates that a split puts on both sides of a test set."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import as_texts
from pipelines.data.dataset import Trait
from pipelines.data.pairs import Pairs
from pipelines.data.roles import Subjects
from pipelines.data.trait_values import group_numbers
from pipelines.qc.groups import pedigree_links
from pipelines.qc.samples import Inspection
from pipelines.split import Rows

NEVER_TESTED, LEFT_OUT = -1, -2
"""In place of the number of a sample's test set."""
DISTANT = "more distant relatives"
"""Listed, but not held against a split: on few or linked variants, unrelated pairs reach that kinship too."""
_FIRST_DEGREE = 0.177


@dataclass(frozen=True, eq=False)
class _Division:
    pairs: int
    divided: int
    parted: NDArray[np.bool_]
    """Which samples are in a divided pair."""


def count_divided(subjects: Subjects, inspection: Inspection, schemes: Mapping[str, Rows]) -> dict[str, Any]:
    """For each way to split, the related pairs that it divides and the test samples that lose a close one.

    `subjects` are as given, before the checks, and each scheme has a test set's number for every one.
    """
    relations = _relations(subjects, inspection)
    together = np.where(subjects.labels >= 0, 0, LEFT_OUT)
    pairs = {name: _divide(relation, together).pairs for name, relation in relations.items()}
    pairs = {name: count for name, count in pairs.items() if count}
    splits = {}
    for scheme, test_sets in schemes.items():
        divisions = {name: _divide(relations[name], test_sets) for name in pairs}
        parted = np.any([division.parted for name, division in divisions.items() if name != DISTANT], axis=0)
        splits[scheme] = {
            "test_samples": int((test_sets >= 0).sum()),
            "with_a_relative_across": int((parted & (test_sets >= 0)).sum()),
            "divided_pairs": {name: division.divided for name, division in divisions.items()},
        }
    return {"pairs": pairs, "splits": splits}


def _relations(subjects: Subjects, inspection: Inspection) -> dict[str, Pairs | Rows]:
    """By source of the evidence: pairs, or groups within which everyone is related. Sources overlap."""
    relations: dict[str, Pairs | Rows] = {}
    if (measured := inspection.relatives) is not None:
        close = (measured.pairs.kinship > _FIRST_DEGREE) & ~measured.doubtful
        relations["duplicates"] = measured.pairs.take(measured.duplicates).as_links()
        relations["first-degree relatives"] = measured.pairs.take(close & ~measured.duplicates).as_links()
        relations[DISTANT] = measured.pairs.take(~close & ~measured.duplicates).as_links()
    if subjects.groups is not None:
        relations["same donor or declared group"] = subjects.groups
    samples = subjects.cohort.samples
    families = as_texts([None if family in inspection.grouping.labels else family for family in samples.family])
    relations["same family id"] = group_numbers("family", Trait(families, "the data"), None)[0]
    relations["pedigree links"] = pedigree_links(samples)
    if subjects.relatives is not None:
        relations["in the relationship matrix"] = subjects.relatives
    return relations


def _divide(relation: Pairs | Rows, test_sets: Rows) -> _Division:
    present, parted = test_sets != LEFT_OUT, np.zeros(len(test_sets), bool)
    if isinstance(relation, Pairs):
        both = present[relation.first] & present[relation.second]
        divided = both & (test_sets[relation.first] != test_sets[relation.second])
        parted[relation.first[divided]] = parted[relation.second[divided]] = True
        return _Division(int(both.sum()), int(divided.sum()), parted)
    # Counted by size, since a large group has too many pairs to list.
    groups = relation[present]
    _, cell, cell_sizes = np.unique(
        np.column_stack([groups, test_sets[present]]), axis=0, return_inverse=True, return_counts=True
    )
    in_group = np.bincount(groups)[groups]
    elsewhere = in_group - cell_sizes[cell.ravel()]
    parted[present] = elsewhere > 0
    return _Division(int((in_group - 1).sum()) // 2, int(elsewhere.sum()) // 2, parted)
