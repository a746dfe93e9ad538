from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipelines import threads
from pipelines.data.roles import Roles, assign_roles
from pipelines.formats.load import read_dataset
from pipelines.simulate import population


def read(files):
    subjects = assign_roles(read_dataset(files.prefix), Roles())
    return subjects.cohort, subjects.cohort.matrix.dense(), subjects.labels, pd.read_table(files.phenotypes)


def test_variants_are_correlated_within_blocks_only(simulate):
    _, dosages, _, _ = read(simulate(samples=1500, variants=200, missing_rate=0, x_fraction=0, ld_block=20))
    r2, block = np.corrcoef(dosages.T) ** 2, np.arange(200) // 20
    assert r2[(block[:, None] == block) & ~np.eye(200, dtype=bool)].mean() > 0.1
    assert r2[block[:, None] != block].mean() == pytest.approx(1 / 1500, rel=0.3)


@pytest.mark.parametrize("rate", [0, 0.01, 0.4])
def test_calls_are_missing_at_the_given_rate(simulate, rate):
    assert np.isnan(read(simulate(samples=501, variants=500, missing_rate=rate))[1]).mean() == pytest.approx(
        rate, rel=0.08
    )


def test_ancestries_drift_by_fst_and_can_confound(simulate):
    files = simulate(samples=2000, variants=2000, ancestries=2, fst=0.1, ancestry_effect=1, causal=0, x_fraction=0)
    _, dosages, labels, people = read(files)
    one, other = (np.nanmean(dosages[people.ancestry == name], axis=0) / 2 for name in "AB")
    hudson = ((one - other) ** 2).sum() / (one * (1 - other) + other * (1 - one)).sum()
    assert hudson == pytest.approx(0.1, abs=0.015)
    assert labels[people.ancestry == "B"].mean() > labels[people.ancestry == "A"].mean() + 0.25


def test_only_women_are_heterozygous_on_x(simulate):
    cohort, dosages, _, _ = read(simulate(samples=300, variants=400, x_fraction=0.5, relatives=0.5))
    heterozygous = dosages[:, np.array(cohort.features.texts("chrom")) == "23"] == 1
    assert not heterozygous[cohort.samples.sex == 1].any()
    assert heterozygous[cohort.samples.sex == 2].mean() > 0.2


def test_children_inherit_from_their_parents(simulate):
    cohort, dosages, _, _ = read(simulate(samples=200, variants=1000, relatives=0.4, missing_rate=0, x_fraction=0))
    samples, row = cohort.samples, {name: index for index, name in enumerate(cohort.samples.id)}
    children = np.flatnonzero(samples.father != "0")
    assert len(children) == 40
    parents = np.array([dosages[[row[name] for name in side[children]]] for side in (samples.father, samples.mother)])
    assert ((parents == 2).sum(axis=0) <= dosages[children]).all()
    assert (dosages[children] <= (parents > 0).sum(axis=0)).all()


def test_the_true_effects_explain_the_heritability(simulate):
    files = simulate(samples=5000, variants=200, causal=10, heritability=0.4, case_fraction=0.3, missing_rate=0)
    cohort, dosages, labels, people = read(files)
    truth = pd.read_table(files.truth)
    score = pd.DataFrame(dosages, columns=cohort.features.texts("id"))[truth.id] @ truth.effect.to_numpy()
    assert np.corrcoef(score, people.liability)[0, 1] ** 2 == pytest.approx(0.4, abs=0.03)
    assert labels.mean() == pytest.approx(0.3, abs=0.001)
    assert people.liability[labels == 1].min() >= people.liability[labels == 0].max()


def test_a_seed_gives_the_same_files_whatever_the_threads(simulate, monkeypatch):
    monkeypatch.setattr(population, "_CALLS_PER_PIECE", 5000)

    def contents(count, seed):
        monkeypatch.setattr(threads, "_chosen_count", count)
        files = simulate(samples=101, variants=600, relatives=0.2, causal=3, epistasis=2, seed=seed)
        return {path.name: path.read_bytes() for path in Path(files.prefix).parent.iterdir()}

    assert contents(1, 7) == contents(4, 7) != contents(4, 8)
