import numpy as np
import pytest

from pipelines.data.cohort import Cohort, Samples
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix, PackedMatrix
from pipelines.errors import InputError
from pipelines.stats.search_plan import SearchScope


@pytest.fixture(scope="module")
def cohort():
    dosages = np.tile(np.arange(100.0)[:, None] % 3, 7)
    dosages[:, 4] = np.arange(100) < 2
    dosages[:, 5] = 1
    chromosomes = ["chr1", "chr1", "chr2", "chr2", "chr2", "chr2", "chrX"]
    features = Features.of(["b", "a", "c", "d", "rare", "constant", "x"], chrom=chromosomes, pos=range(10, 80, 10))
    return Cohort(Samples.of([str(row) for row in range(100)]), features, PackedMatrix.from_dosages(dosages))


def of_size(cohort, variants, samples=1527):
    return cohort.take_columns(np.zeros(variants, int)).take_rows(np.arange(samples) % 100)


@pytest.mark.parametrize(
    ("scope", "ids"),
    [
        ({}, "a b c d rare"),
        ({"min_maf": 0.05}, "a b c d"),
        ({"chromosomes": 1}, "a b"),
        ({"chromosomes": ["chr1", "23"]}, "a b x"),
        ({"regions": "2:30-40", "variants": ["x"]}, "c d x"),
    ],
)
def test_the_scope_narrows_the_search(cohort, scope, ids):
    assert cohort.features.take(SearchScope.parse(scope).plan(cohort).columns).texts("id") == ids.split()


@pytest.mark.parametrize(
    ("scope", "message"),
    [
        ({"chromosomes": ["9"]}, "no chromosome '9'"),
        ({"variants": ["a", "rs0"]}, "no variant 'rs0'"),
        ({"regions": ["2:40-30"]}, "CHROM:START-END"),
        ({"chromosomes": ["1"], "order": 3}, "at least 3 variants, and 2"),
    ],
)
def test_a_scope_that_cannot_be_searched_is_refused(cohort, scope, message):
    with pytest.raises(InputError, match=message):
        SearchScope.parse(scope).check_search(cohort)


def test_triples_are_added_only_while_they_are_cheap(cohort):
    assert SearchScope().plan(of_size(cohort, 1000, 100)).orders == (2, 3)
    plan = SearchScope().plan(of_size(cohort, 30_000, 100))
    assert plan.orders == (2,)
    assert "Triples would take" in plan.text


def test_a_search_over_budget_is_refused_with_a_size_that_fits(cohort):
    SearchScope().check_search(of_size(cohort, 500_000))
    with pytest.raises(InputError, match=r"triples of 30,000 variants.*about 5,00\d variants with chromosomes"):
        SearchScope(order=3).check_search(of_size(cohort, 30_000))
    SearchScope(order=3).check_search(of_size(cohort, 5000))


def test_expression_levels_are_refused(cohort):
    genes = Cohort(cohort.samples, Features.of(["a", "b"], "expression"), DenseMatrix.of(np.ones((100, 2))))
    with pytest.raises(InputError, match="needs genotypes"):
        SearchScope().check_search(genes)
