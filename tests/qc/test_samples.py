from dataclasses import replace

import numpy as np
import pytest

from pipelines.data.cohort import FEMALE, MALE, Samples
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix
from pipelines.errors import InputError
from pipelines.formats.load import read_dataset
from pipelines.qc.samples import check_samples, inspect_samples
from pipelines.qc.settings import SampleQc
from pipelines.runtime import Runtime
from pipelines.schema import parse_assignment


def inspect(cohort, **settings):
    return inspect_samples(cohort, SampleQc(**settings), Runtime())


def removed(cohort, **settings):
    checks = inspect(cohort, **settings).ledger.checks
    return {check.step: check.removed.tolist() for check in checks if len(check.removed)}


def step(found, name):
    return next(check for check in found.ledger.checks if check.step == name)


@pytest.fixture
def with_sexes(draw, cohort_of):
    """100 women, then 100 men, with X and Y variants. Sample 0 is really a man, 100 a woman, and 1 in between."""
    values = draw(200, 1700)
    is_man = np.arange(200) >= 100
    is_man[[0, 100]] = True, False
    values[is_man, 1200:] = 2 * (values[is_man, 1200:] > np.random.default_rng(1).uniform(0, 2, (100, 500)))
    values[1, 1200:1400] = 2 * (values[1, 1200:1400] > 0)
    values[~is_man, 1600:] = np.nan
    return lambda sex: cohort_of(values, ["1"] * 1200 + ["X"] * 400 + ["Y"] * 100, sex)


def test_safe_removes_opposite_sex_calls_and_flags_the_doubtful(with_sexes):
    sex = np.repeat([FEMALE, MALE], 100)
    sex[2] = 0
    flags = inspect(with_sexes(sex)).ledger.flags
    assert removed(with_sexes(sex)) == {"sex": [0, 100]}
    assert (flags["sex_ambiguous"].tolist(), flags["sex_unrecorded"].tolist()) == ([1], [2])
    assert removed(with_sexes(sex), profile="anderson", het_sd=0, related_pi_hat=0) == {"sex": [0, 1, 2, 100]}


@pytest.mark.parametrize("profile", ["safe", "anderson"])
def test_without_recorded_sexes_the_check_is_skipped_and_y_costs_nobody(with_sexes, profile):
    found = inspect(with_sexes(0), profile=profile, het_sd=0, related_pi_hat=0)
    assert step(found, "sex").rule == "no sample has a recorded sex"
    assert len(found.ledger.rows) == 200


def test_women_homozygous_across_one_short_region_stay(draw, cohort_of):
    region = np.repeat(draw(200, 4), 50, axis=1)
    region[:, :50] = np.repeat(draw(200, 5), 10, axis=1)
    assert removed(cohort_of(np.hstack([draw(200, 50), region]), ["1"] * 50 + ["X"] * 200, FEMALE)) == {}


def test_failed_assays_do_not_count_against_samples(draw, cohort_of):
    values = draw(200, 1500)
    values[:120, :90] = np.nan
    values[150, 200:300] = np.nan
    assert removed(cohort_of(values)) == {"mind": [150]}
    assert len(removed(cohort_of(values), profile="anderson")["mind"]) == 121


@pytest.mark.parametrize("missing", [0.02, 0.05, 0.15])
def test_safe_keeps_a_cohort_with_many_missing_calls_but_not_its_failures(draw, cohort_of, missing):
    values = draw(200, 1500, missing=missing)
    values[7, :600] = values[8] = np.nan
    assert removed(cohort_of(values)) == {"mind": [7, 8]}


def test_a_contaminated_sample_goes_and_a_minority_ancestry_stays(draw, cohort_of):
    values = draw(300, 3000)
    values[:12] = np.random.default_rng(1).binomial(2, np.random.default_rng(2).choice([0.1, 0.9], 3000), (12, 3000))
    values[50] = np.where(values[50] == values[51], values[50], 1)
    assert removed(cohort_of(values)) == {"het": [50]}
    assert removed(cohort_of(values), profile="anderson")["het"][:12] == list(range(12))


def test_safe_removes_the_worse_duplicate_and_groups_relatives(draw, cohort_of):
    values = draw(100, 3000)
    values[5] = values[60]
    values[5, :20] = np.nan
    values[10, :1500] = values[70, :1500]
    found = inspect(cohort_of(values))
    groups = dict(zip(found.ledger.rows, found.grouping.groups, strict=True))
    assert step(found, "ibd").removed.tolist() == [5]
    assert groups[10] == groups[70]
    assert len(set(groups.values())) == 98


def test_identical_genotypes_on_a_small_or_redundant_panel_are_no_duplicates(draw, cohort_of):
    small = draw(300, 20)
    small[1] = small[0]
    one_region = np.repeat(draw(600, 12), 40, axis=1)
    for values, reason in ((small, "cannot show"), (one_region, "cannot be told")):
        check = step(inspect(cohort_of(values), het_sd=0), "ibd")
        assert not check.applied and reason in check.rule


def test_ancestry_outliers_are_flagged_or_removed_by_sd_or_cut_off(draw, cohort_of):
    values = draw(300, 2000)
    values[:4] = draw(4, 2000)
    cohort, quiet = cohort_of(values), {"het_sd": 0, "related_pi_hat": 0}
    assert inspect(cohort, **quiet).ledger.flags["ancestry_outlier"].tolist() == [0, 1, 2, 3]
    assert removed(cohort, **quiet) == {}
    for settings in ({"profile": "anderson"}, {"pca_sd": 6}, {"max_pc1": 0.2}, {"profile": "anderson", "max_pc1": 0.2}):
        assert removed(cohort, **quiet, **settings) == {"pca": [0, 1, 2, 3]}


def test_a_heavy_loss_stops_safe_and_is_announced_by_anderson(draw, cohort_of):
    values = draw(100, 300)
    values[np.arange(30)[:, None], np.random.default_rng(0).integers(0, 300, (30, 150))] = np.nan
    with pytest.raises(InputError, match=r"mind check would remove 30 of 100.*max_sample_missing.*max_loss"):
        inspect(cohort_of(values))
    assert len(removed(cohort_of(values), max_loss=0.5)["mind"]) == 30
    assert "removed 30 of 100 samples (30%)" in inspect(cohort_of(values), profile="anderson").warnings()[0]


def test_zero_turns_each_check_off(draw, cohort_of):
    values = draw(100, 1000, missing=0.05)
    values[1], values[2], values[3] = values[0], 1, np.nan
    off = {"max_sample_missing": 0, "het_sd": 0, "related_pi_hat": 0, "duplicate_pi_hat": 0, "pca_sd": 0}
    for settings in (off, {**off, "profile": "anderson"}, {"profile": "none"}):
        assert removed(cohort_of(values), **settings) == {}


def test_controls_are_excluded_by_id_or_pattern_and_a_typing_error_is_refused(draw, cohort_of):
    cohort = cohort_of(draw(20, 30))
    assert removed(cohort, exclude=["s2"], exclude_pattern=["s1?"]) == {"excluded": [2, *range(10, 20)]}
    with pytest.raises(InputError, match="no sample 'S2'"):
        inspect(cohort, exclude=["S2"])
    with pytest.raises(InputError, match="matches no whole id"):
        inspect(cohort, exclude_pattern=["s"])
    with pytest.raises(InputError, match="would remove 20 of 20"):
        inspect(cohort, exclude_pattern=["*"])


def test_chromosome_zero_goes_unless_that_would_take_the_panel(draw, cohort_of):
    values = draw(30, 10)
    assert inspect(cohort_of(values, ["0"] + ["1"] * 9)).columns.tolist() == list(range(1, 10))
    assert len(inspect(cohort_of(values, ["0"] * 6 + ["1"] * 4)).columns) == 10
    assert len(inspect(cohort_of(values, "0"), profile="anderson", related_pi_hat=0).columns) == 10


def test_recipes_only_group_a_table_without_a_map(draw, cohort_of):
    values = draw(100, 2000)
    values[1], values[2, :900] = values[0], np.nan
    checked = check_samples(cohort_of(values, "0"), SampleQc(), Runtime())
    assert len(checked.ledger.rows) == 100
    assert checked.grouping.groups.tolist() == [0, *range(99)]


def test_expression_data_are_only_grouped(draw, cohort_of):
    values = draw(12, 5)
    genes = replace(cohort_of(values), features=Features.of(list("abcde"), "expression"), matrix=DenseMatrix.of(values))
    checked = check_samples(genes, SampleQc(), Runtime(), declared_groups=np.arange(12) // 3)
    assert (len(checked.ledger.rows), len(checked.columns)) == (12, 5)
    assert np.array_equal(checked.grouping.groups, np.arange(12) // 3)


def test_uncertain_dosages_are_not_missing_calls(draw, cohort_of):
    values = draw(60, 1000)
    dosages = replace(cohort_of(values), matrix=DenseMatrix.of(0.3 + 0.7 * values))
    assert not inspect(dosages).ledger.statistics["missing"].any()


def test_a_missing_position_counts_only_where_others_have_one(draw, cohort_of):
    cohort = cohort_of(draw(30, 5))
    for positions, kept in (([0, 1, 2, 3, 4], 4), ([0] * 5, 5)):
        features = Features.of(list("abcde"), chrom=["1"] * 5, pos=positions)
        assert len(inspect(replace(cohort, features=features)).columns) == kept


def test_on_few_linked_variants_chance_makes_no_large_groups_and_families_stay_whole(simulate):
    cohort = read_dataset(simulate(samples=1000, variants=3000, relatives=0.1).prefix).cohort
    undeclared = replace(cohort, samples=Samples.of(cohort.samples.id.tolist()))
    found = inspect(undeclared)
    groups = found.grouping.groups
    assert len(groups) == 1000 and len(found.relatives.pairs) > 1000
    assert np.bincount(groups).max() <= 12 and not found.grouping.warnings()
    assert all(len(set(groups[cohort.samples.family == family])) == 1 for family in set(cohort.samples.family))
    assert 100 <= len(found.ledger.flags["related"]) < 200
    assert not inspect(undeclared, related_pi_hat=0.185).relatives.doubtful.any()


def test_set_takes_a_single_or_numeric_id():
    changed = SampleQc().overridden(dict(map(parse_assignment, ["exclude=1001", "exclude_pattern=NA*"])))
    assert (changed.exclude, changed.exclude_pattern) == (("1001",), ("NA*",))
