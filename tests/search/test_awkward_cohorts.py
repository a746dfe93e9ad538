"""`auto` is the default, so it has to cope with whatever cohort comes."""

from dataclasses import replace

import numpy as np
import pytest

from pipelines.data.cohort import Cohort, Samples, as_texts
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.features import Features
from pipelines.data.matrix import PackedMatrix
from pipelines.data.roles import Subjects
from pipelines.errors import EngineError, InputError
from pipelines.recipe import load_preset
from pipelines.runtime import Runtime
from pipelines.study import run_study
from pipelines.summary import summarise
from pipelines.tasks.task import Inputs
from pipelines.tasks.train import TrainTask


def subjects_of(sizes, n_variants=20, copies=1):
    labels = np.repeat(np.arange(len(sizes), dtype=np.int8), sizes)
    frequencies = 0.3 + 0.4 * np.outer(labels == 1, np.arange(n_variants) == 0)
    dosages = np.random.default_rng(0).binomial(2, frequencies).repeat(copies, axis=1).astype(float)
    places = range(1, dosages.shape[1] + 1)
    alleles = {"counted_allele": ["A"] * len(places), "other_allele": ["G"] * len(places)}
    features = Features.of([f"rs{place}" for place in places], chrom=["1"] * len(places), pos=list(places), **alleles)
    cohort = Cohort(Samples.of(list(map(str, range(len(labels))))), features, PackedMatrix.from_dosages(dosages))
    return Subjects(cohort, labels) if len(sizes) == 2 else Subjects(cohort, labels, tuple("abc"))


def auto(**settings):
    return load_preset("auto").overridden({"inner_folds": 3, **settings})


@pytest.mark.parametrize(("sizes", "n_variants"), [((10, 10), 20), ((95, 5), 20), ((30, 30), 1), ((30, 27, 3), 20)])
def test_tiny_and_uneven_cohorts_get_a_model_and_no_bold_verdict(sizes, n_variants):
    subjects = subjects_of(sizes, n_variants)
    study = run_study(subjects, auto())
    np.testing.assert_allclose(study.model.predict(subjects.cohort).probabilities.sum(axis=1), 1, atol=1e-6)
    assert summarise(study)["verdict"]["code"] == "inconclusive"


def test_a_route_whose_engine_fails_does_not_cost_the_others():
    def lost():
        raise EngineError("H2O did not start.")

    study = run_study(subjects_of((40, 40)), auto(routes=["automl", "ridge"], thorough=True), Runtime(h2o=lost))
    assert study.skipped["automl"] == "It failed: H2O did not start."
    assert "ridge" in study.trials


def test_a_route_that_only_some_folds_fitted_keeps_its_reason():
    test_sets = np.where(np.arange(130) % 10 == 0, 0, np.where(np.arange(130) % 2, 1, -1))
    study = run_study(subjects_of((65, 65)), auto(routes=["boosting"]), test_sets=test_sets)
    assert study.skipped["boosting"] == "Fitted in only 1 of 2 folds. Elsewhere: It needs 100 training rows."


def test_with_several_classes_the_choice_among_copies_ignores_column_order():
    subjects = subjects_of((20, 20, 20), 3, copies=400)
    backwards = replace(subjects, cohort=subjects.cohort.take_columns(np.arange(1200)[::-1]))
    first, second = (
        run_study(each, auto(routes=["elastic-net"], profile="none")).model.features.texts("id")
        for each in (subjects, backwards)
    )
    assert first
    assert sorted(first) == sorted(second)


def test_a_covariate_with_too_many_levels_is_refused_at_submission():
    subjects = subjects_of((20, 20))
    columns = {"label": map(str, subjects.labels), "ward": (f"w{number % 30}" for number in range(40))}
    dataset = Dataset(subjects.cohort, {name: Trait(as_texts([*each]), "people.csv") for name, each in columns.items()})
    with pytest.raises(InputError, match="29 from 'ward'"):
        TrainTask(covariates=("ward",)).check(Inputs.of(dataset))
