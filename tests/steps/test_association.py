from dataclasses import replace

import numpy as np
import pytest

from pipelines.data.matrix import PackedMatrix
from pipelines.data.roles import Roles, assign_roles
from pipelines.data.training import Training
from pipelines.formats.load import read_dataset
from pipelines.report.page import write_page
from pipelines.runtime import Runtime
from pipelines.stats.association import scan
from pipelines.steps.association import AssociationSelection


def training_of(dataset):
    subjects = assign_roles(dataset, Roles()).labelled()
    return Training(
        subjects.cohort, subjects.labels, np.arange(len(subjects.labels)), subjects.cohort, subjects.labels, 0
    )


def with_dosages(training, dosages):
    return replace(training, cohort=replace(training.cohort, matrix=PackedMatrix.from_dosages(dosages)))


def selected(training, **settings):
    branches = AssociationSelection(**settings).fit(training, Runtime())
    return {branch.name: set(branch.training.cohort.features.texts("id")) for branch in branches}


@pytest.fixture(scope="module")
def training(small_dataset):
    return training_of(small_dataset)


def test_each_threshold_is_a_branch_capped_at_the_strongest(training):
    ids, p = np.array(training.cohort.features.texts("id")), scan(training.cohort, training.labels).p
    assert selected(training, thresholds=[0.5, 1e-4, 1e-200], max_variants=100) == {
        "p<0.5": set(ids[np.argsort(p)[:100]]),
        "p<0.0001": set(ids[p <= 1e-4]),
        "p<1e-200": set(),
    }


def test_structure_is_adjusted_for_by_default(simulate):
    files = simulate(samples=500, variants=4000, causal=0, ancestries=2, fst=0.1, ancestry_effect=2, seed=1)
    training = training_of(read_dataset(files.prefix))
    counts = {pcs: len(selected(training, pcs=pcs)["p<0.005"]) for pcs in (0, 3, "auto")}
    assert max(counts[3], counts["auto"]) < 60 < 300 < counts[0]
    assert AssociationSelection().fit(training, Runtime())[0].training.structure.shape == (500, 1)


def test_a_covariate_takes_away_what_it_explains(training):
    [best] = selected(training, max_variants=1)["p<0.005"]
    dosage = training.cohort.matrix.dense()[:, training.cohort.features.texts("id").index(best)]
    adjusted = replace(training, cohort=replace(training.cohort, covariates={"lead": dosage.astype(float)}))
    assert best not in selected(adjusted)["p<0.005"]


def test_clumping_comes_before_the_cap(training):
    dosages = training.cohort.matrix.dense()
    dosages[:, :40] = training.labels[:, None] * (np.arange(len(dosages))[:, None] % 2)
    training, copies = with_dosages(training, dosages), set(training.cohort.features.texts("id")[:40])
    assert selected(training, max_variants=4)["p<0.005"] <= copies
    clumped = selected(training, max_variants=4, clump_r2=0.5, clump_kb=1e6)["p<0.005"]
    assert (len(clumped), len(clumped & copies)) == (4, 1)


@pytest.mark.parametrize("settings", [{"pcs": 0}, {"pcs": 2}, {"clump_r2": 0.3}])
def test_neither_column_order_nor_counted_allele_changes_the_selection(training, settings):
    random, dosages = np.random.default_rng(0), training.cohort.matrix.dense()
    dosages[:, 1::3] = dosages[:, ::3]  # ties for the cap to cut through
    flipped = with_dosages(training, np.where(random.random(1500) < 0.5, 2 - dosages, dosages))
    flipped = flipped.take_columns(random.permutation(1500))
    for cap in (1, 2, 3, 20, 21):
        expected = selected(with_dosages(training, dosages), thresholds=1, max_variants=cap, **settings)
        assert selected(flipped, thresholds=1, max_variants=cap, **settings) == expected


def test_the_cap_tells_apart_p_values_that_underflow(simulate):
    training = training_of(read_dataset(simulate(samples=4000, variants=3, causal=0).prefix))
    wrong = np.random.default_rng(0).random((4000, 3)) < [0.03, 0.001, 0.02]
    training = with_dosages(training, (training.labels[:, None] ^ wrong).astype(float))
    assert not scan(training.cohort, training.labels).p.any()
    assert selected(training, max_variants=1)["p<0.005"] == {training.cohort.features.texts("id")[1]}


def test_the_findings_draw_both_plots(training, tmp_path):
    write_page(tmp_path / "page.html", "Report", AssociationSelection().fit(training, Runtime())[0].findings)
    page = (tmp_path / "page.html").read_text()
    assert page.count("<img") == 2
    assert "Lambda GC is" in page
