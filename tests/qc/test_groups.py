from dataclasses import replace

import numpy as np

from pipelines.data.cohort import Samples, as_texts
from pipelines.data.pairs import Pairs
from pipelines.qc.groups import build_groups


def samples_of(count, **columns):
    """Columns that are given start as stated and are unknown for the rest."""
    samples = Samples.of([f"s{row}" for row in range(count)])
    padded = {name: as_texts([*values, *getattr(samples, name)[len(values) :]]) for name, values in columns.items()}
    return replace(samples, **padded)


def links(*triples):
    first, second, kinship = zip(*triples, strict=True)
    return Pairs(np.array(first), np.array(second), np.array(kinship))


def shared(samples, rows=None, **evidence):
    rows = np.arange(len(samples)) if rows is None else rows
    groups = build_groups(samples, rows, **evidence).groups
    return [rows[groups == group].tolist() for group in np.flatnonzero(np.bincount(groups) > 1)]


def test_family_zero_or_one_for_everyone_is_no_family():
    assert shared(samples_of(20, family=["a", "0", "a"])) == [[0, 2]]
    assert shared(samples_of(20, family=["study"] * 20)) == []


def test_family_ids_can_be_ignored():
    assert shared(samples_of(20, family=["a", "a"]), family_ids=False) == []


def test_pedigree_joins_across_families_and_through_absent_parents():
    samples = samples_of(60, father=["s9", "ghost", "ghost", "-9", "-9"], mother=["0", "0", "s8"])
    assert shared(samples) == [[0, 9], [1, 2, 8]]


def test_ids_that_repeat_name_parents_within_the_family():
    samples = samples_of(60, id=["1", "2", "1", "2"], family=["a", "a", "b", "b"], father=["0", "1", "0", "1"])
    assert shared(samples, family_ids=False) == [[0, 1], [2, 3]]


def test_all_kinds_of_evidence_chain():
    declared = np.array([0, 0, *range(1, 59)])
    samples = samples_of(60, family=["0", "a", "a"])
    evidence = {"measured": links((2, 3, 0.1)), "known": links((4, 3, 0.2)), "declared": declared}
    assert shared(samples, **evidence) == [[0, 1, 2, 3, 4]]


def test_a_removed_duplicate_passes_on_its_family():
    samples = samples_of(20, family=["a", "a"])
    assert shared(samples, np.arange(1, 20), duplicates=links((0, 5, 0.5))) == [[1, 5]]


def test_when_everyone_is_related_the_weakest_links_are_cut():
    chain = links(*((row, row + 1, 0.1 if row % 5 == 4 else 0.25) for row in range(199)))
    grouping = build_groups(samples_of(200), np.arange(200), measured=chain)
    assert np.array_equal(grouping.groups, np.arange(200) // 5)
    assert grouping.cut.kinship.tolist() == [0.1] * 39
    assert "39 links were cut" in grouping.describe()


def test_a_declared_group_or_family_is_never_broken():
    chain = links(*((row, row + 1, 0.25) for row in range(199)))
    declared = np.maximum(np.arange(200), 89)
    samples = samples_of(200, family=["0"] * 100 + ["big"] * 70)
    groups = build_groups(samples, np.arange(200), declared=declared, measured=chain).groups
    assert len(set(groups[:90])) == len(set(groups[100:170])) == 1
    assert groups[0] != groups[100]


def test_a_population_name_in_the_family_column_is_no_family():
    samples = samples_of(200, family=["CEU"] * 100 + ["YRI"] * 100)
    grouping = build_groups(samples, np.arange(200), measured=links((0, 1, 0.25)))
    assert (grouping.labels, grouping.groups.max()) == (("CEU", "YRI"), 198)
