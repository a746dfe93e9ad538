from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from pipelines.data.roles import Roles, assign_roles
from pipelines.errors import InputError
from pipelines.formats.load import read_dataset
from pipelines.simulate.epistasis import draw_models
from pipelines.simulate.settings import Simulation


def association_p(dosages, labels):
    return chi2_contingency(pd.crosstab([dosages[name] for name in dosages], labels)).pvalue


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("order", "maf", "heritability"), [(2, 0.2, 0.4), (2, 0.05, 0.02), (3, 0.2, 0.2), (3, 0.4, 0.4)]
)
def test_a_model_has_its_heritability_and_flat_margins(order, maf, heritability, seed):
    [model] = draw_models(
        Simulation(epistasis=order, epistasis_maf=maf, epistasis_heritability=heritability, seed=seed)
    )
    assert model.heritability == pytest.approx(heritability)
    assert 0 <= model.penetrance.min() < model.penetrance.max() <= 1
    for axis in range(order):
        margin = np.average(model.penetrance, axis, [(1 - maf) ** 2, 2 * maf * (1 - maf), maf**2])
        np.testing.assert_allclose(margin, model.prevalence, atol=1e-7)


def test_a_mixture_shows_in_whole_sets_and_in_their_own_people_only(simulate):
    files = simulate(samples=20_000, variants=30, epistasis=(2, 3), epistasis_maf=(0.2, 0.3), mixture=(75, 25))
    subjects, people = assign_roles(read_dataset(files.prefix), Roles()), pd.read_table(files.phenotypes)
    dosages = pd.DataFrame(subjects.cohort.matrix.dense(), columns=subjects.cohort.features.texts("id"))
    for model in pd.read_table(files.interactions).itertuples():
        ids, own = model.variants.split(","), people.model == model.model
        assert own.mean() == pytest.approx(model.share, abs=0.001)
        np.testing.assert_allclose(dosages[ids].mean() / 2, model.maf, atol=0.01)
        np.testing.assert_allclose(dosages[ids].isna().mean(), 0.008, atol=0.003)
        assert association_p(dosages[ids][own], subjects.labels[own]) < 1e-100
        assert association_p(dosages[ids][~own], subjects.labels[~own]) > 0.001
        for subset in (subset for size in range(1, len(ids)) for subset in combinations(ids, size)):
            assert association_p(dosages[list(subset)], subjects.labels) > 0.001
    assert pd.read_table(files.truth).empty


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"epistasis": 3, "epistasis_maf": 0.05, "epistasis_heritability": 0.9}, "the best reached"),
        ({"epistasis": [2, 2], "mixture": [1, 1, 1]}, "3 values for 2"),
        ({"epistasis_maf": 0.3}, "no effect without epistasis"),
        ({"epistasis": [3, 3], "variants": 5}, "6 variants have an effect"),
    ],
)
def test_impossible_models_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        draw_models(Simulation.parse(values))
