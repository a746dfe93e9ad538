import numpy as np
import pytest
from statsmodels.discrete.discrete_model import Logit

from pipelines.stats.logistic import deviance, fit_logistic


@pytest.fixture
def study():
    random = np.random.default_rng(0)
    design = np.column_stack([np.ones(400), random.standard_t(3, (400, 3))])
    return design, random.logistic(size=400) < design @ [-2, 1.5, 0, -0.5]


def test_the_fit_equals_statsmodels_even_with_a_repeated_column(study):
    design, cases = study
    reference = Logit(cases, design).fit(disp=False)
    assert fit_logistic(design, cases) == pytest.approx(reference.params, abs=1e-8)
    repeated = design[:, [0, 1, 1, 2, 3]]
    assert deviance(repeated @ fit_logistic(repeated, cases), cases) == pytest.approx(-2 * reference.llf)


def test_separated_samples_become_certain_and_leave_the_others_fit_alone(study):
    design, cases = study
    decided = np.arange(400) == cases.argmax()
    wider = np.column_stack([design, decided])
    coefficients = fit_logistic(wider, cases)
    assert (wider @ coefficients)[decided] > 20
    assert coefficients[:-1] == pytest.approx(fit_logistic(design[~decided], cases[~decided]), abs=1e-6)
    assert deviance(design @ fit_logistic(design, design[:, 1] > 0), design[:, 1] > 0) < 1e-8
