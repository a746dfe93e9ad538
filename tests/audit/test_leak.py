from dataclasses import replace

import numpy as np
import pytest

from pipelines.audit.leak import Leak
from pipelines.data.roles import Roles, assign_roles
from pipelines.errors import InputError
from pipelines.fitting import fit_steps
from pipelines.formats.load import read_dataset
from pipelines.recipe import Recipe, load_preset, preset_names
from pipelines.runtime import Runtime
from pipelines.split import Split
from pipelines.stats.association import scan
from pipelines.stats.selected_interactions import combinations_in


def recipe_of(*steps):
    return Recipe.parse({"steps": steps, "learners": [{"kind": "logistic"}]})


def leaked_into_a_fold(recipe, subjects):
    rows = np.arange(len(subjects.labels))
    split = Split(rows[rows % 4 > 1], rows[1::4], rows[::4])
    leaky = Leak.of(recipe, len(subjects.cohort.features)).recipe_for(subjects, split.validation, 0, Runtime())
    return split, fit_steps(leaky, split.training(subjects, 0), Runtime())


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_has_something_to_leak(name):
    leak = Leak.of(load_preset(name), 5000)
    assert leak.early[-1].selects
    assert leak.screened == (500 if name in {"auto", "committee", "mdr"} else None)


def test_a_fold_gets_the_variants_that_pass_on_all_rows_and_only_its_own_rows(small_dataset):
    subjects = assign_roles(small_dataset, Roles())
    subjects = replace(subjects, cohort=subjects.cohort.take_columns(slice(100, None)))
    split, branches = leaked_into_a_fold(
        recipe_of({"kind": "association", "thresholds": [0.05, 1e-3], "pcs": 0}), subjects
    )
    p, ids = scan(subjects.cohort, subjects.labels).p, np.array(subjects.cohort.features.texts("id"))
    assert [branch.name for branch in branches] == ["p<0.05", "p<0.001"]
    for branch, threshold in zip(branches, (0.05, 1e-3), strict=True):
        assert list(branch.training.cohort.features.texts("id")) == ids[p <= threshold].tolist()
        assert branch.training.cohort.matrix.rows.tolist() == split.train.tolist()


def test_leaked_interactions_reach_the_later_steps_as_pairs(simulate):
    files = simulate(samples=600, variants=40, epistasis=2, epistasis_heritability=0.4)
    subjects = assign_roles(read_dataset(files.prefix), Roles())
    _, (branch,) = leaked_into_a_fold(recipe_of({"kind": "epistasis", "order": 2}, {"kind": "subtypes"}), subjects)
    pair = branch.training.cohort.features.take(combinations_in(branch.training)[0]).texts("id")
    assert len(pair) == 2
    assert all(variant in files.interactions.read_text() for variant in pair)


def test_no_recipe_can_ask_for_the_leaky_step():
    with pytest.raises(InputError, match="leaked selection"):
        recipe_of({"kind": "leaked selection", "selections": []})
