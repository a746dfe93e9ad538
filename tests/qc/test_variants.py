from dataclasses import replace

import numpy as np
import pytest

from pipelines.data.cohort import FEMALE, MALE
from pipelines.data.matrix import DenseMatrix
from pipelines.data.training import Training
from pipelines.errors import InputError
from pipelines.qc.settings import SampleQc
from pipelines.runtime import Runtime
from pipelines.steps.variant_qc import VariantQc


def fit(cohort, labels=None, validation=None, classes=None, **settings):
    labels = (np.arange(len(cohort.samples)) % 2 if labels is None else labels).astype(np.int8)
    training = Training(cohort, labels, np.arange(len(labels)), validation or cohort, labels, 0)
    if classes:
        training = replace(training, classes=classes, binary=False)
    [branch] = VariantQc(**settings).fit(training, Runtime())
    return branch


def lost(cohort, **options):
    kept = fit(cohort, **options).training.cohort.matrix.columns
    return np.setdiff1d(np.arange(len(cohort.features)), kept).tolist()


@pytest.fixture
def faulty(draw):
    """Even rows are controls. Variants 0 to 3 each fail one filter; variant 4 departs from HWE in cases only."""
    values = draw(1000, 300)
    values[1:40:2, 0] = np.nan
    values[:, 1] = np.arange(1000) < 19
    values[:100, 2] = np.nan
    values[::2, 3] = values[1::2, 4] = 1
    return values


@pytest.mark.parametrize("profile", ["safe", "anderson"])
def test_each_filter_takes_its_own_variant(faulty, cohort_of, profile):
    table = fit(cohort_of(faulty), variant_profile=profile).findings[0].table
    assert [(row["step"], row["removed"]) for row in table] == [
        ("test-missing", 1),
        ("maf", 1),
        ("geno", 1),
        ("hwe", 1),
    ]
    assert lost(cohort_of(faulty), variant_profile=profile) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("setting", "spared"), [("missingness_p", 0), ("min_maf", 1), ("max_missing", 2), ("hwe_p", 3)]
)
def test_zero_turns_a_filter_off(faulty, cohort_of, setting, spared):
    assert set(lost(cohort_of(faulty), **{setting: 0})) == {0, 1, 2, 3} - {spared}


def test_a_variant_exactly_at_a_limit_stays(draw, cohort_of):
    values = draw(1000, 3)
    values[:, 0], values[:, 1], values[:20, 2] = np.arange(1000) < 20, 2 - (np.arange(1000) < 20), np.nan
    assert lost(cohort_of(values), variant_profile="anderson") == []


def test_validation_rows_have_no_say(faulty, cohort_of):
    branch = fit(cohort_of(faulty), validation=cohort_of(np.full_like(faulty, np.nan)))
    assert branch.training.validation.features.texts("id") == [f"v{column}" for column in range(4, 300)]


@pytest.mark.parametrize(("samples", "missing"), [(20, 0.02), (100, 0.01), (400, 0.03), (200, 0.05)])
def test_safe_keeps_ordinary_variants_that_the_98_percent_rule_would_take(draw, cohort_of, samples, missing):
    values = draw(samples, 1000, missing=missing)
    values[: samples // 2, 0] = np.nan
    safe, protocol = (lost(cohort_of(values), variant_profile=profile) for profile in ("safe", "anderson"))
    assert 0 in safe and len(safe) < 15
    assert len(protocol) > 50


@pytest.mark.parametrize("populations", [2, 4])
def test_safe_tells_ancestry_from_a_failed_assay(draw, cohort_of, populations):
    values = draw(1000, 2000, populations, fst=0.2)
    values[:, 0] = 2 * (np.random.default_rng(0).random(1000) < 0.4)
    values[:, 1] = 1
    assert lost(cohort_of(values), min_maf=0) == [0, 1]
    assert len(lost(cohort_of(values), min_maf=0, variant_profile="anderson")) > 100


def test_safe_keeps_a_recessive_cause_whose_carriers_are_all_cases(draw, cohort_of):
    values = draw(1000, 300)
    values[:, 7] = np.random.default_rng(0).binomial(2, 0.5, 1000)
    options = {"labels": values[:, 7] == 2}
    assert lost(cohort_of(values), **options) == []
    assert lost(cohort_of(values), **options, variant_profile="anderson") == [7]


def test_safe_keeps_the_variants_of_inbred_lines(draw, cohort_of):
    assert lost(cohort_of(2.0 * (draw(300, 400) > 1)), min_maf=0) == []


def test_sex_chromosomes_are_judged_in_those_who_have_them(draw, cohort_of):
    values, sex = draw(800, 4), np.repeat([FEMALE, MALE], 400)
    haploid = 2.0 * (np.random.default_rng(0).random(800) < 0.4)
    values[400:, 0] = haploid[400:]
    values[:, 1] = values[:, 2] = values[:, 3] = haploid
    values[:400, 2] = np.nan
    chromosomes = ["X", "X", "Y", "MT"]
    assert lost(cohort_of(values, chromosomes, sex), labels=np.arange(800) % 4 > (sex == MALE)) == [1]
    unsexed = fit(cohort_of(values, chromosomes))
    assert unsexed.training.cohort.features.texts("id") == ["v0", "v1", "v3"]
    assert "not on X" in unsexed.findings[0].table[-1]["rule"]


def test_with_several_classes_everyone_is_tested(faulty, cohort_of):
    assert lost(cohort_of(faulty), labels=np.arange(1000) % 3, classes=("a", "b", "c")) == [1, 2, 3, 4]


def test_uncertain_dosages_are_kept(draw, cohort_of):
    values = draw(400, 100)
    blurred = np.where(np.random.default_rng(0).random(values.shape) < 0.3, 0.3 + 0.7 * values, values)
    assert lost(replace(cohort_of(values), matrix=DenseMatrix.of(blurred)), max_missing=0.02) == []


def test_removing_everything_is_refused_with_counts(cohort_of):
    with pytest.raises(InputError, match=r"removed all 5 variants \(test-missing 0, maf 5\).*min_maf"):
        fit(cohort_of(np.zeros((40, 5))))


def test_the_step_follows_the_profile_of_the_sample_checks_unless_it_has_its_own():
    protocol = SampleQc(profile="anderson")
    assert VariantQc().following(protocol).variant_profile == "anderson"
    assert VariantQc(variant_profile="safe").following(protocol).variant_profile == "safe"
