import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines.data.cohort import Cohort, Samples
from pipelines.data.features import Features
from pipelines.data.matrix import PackedMatrix
from pipelines.formats.plink import write_plink
from pipelines.stats.ld import clump, prune


def linked_cohort(seed, samples, variants, chromosomes=("1", "2")):
    """Each variant copies a share of the one before. Some are constant, flipped or poorly called."""
    random = np.random.default_rng(seed)
    dosages = random.binomial(2, random.uniform(0, 0.6, variants), (samples, variants)).astype(float)
    for column in range(1, variants):
        copied = random.random(samples) < random.choice([0, 0.5, 0.9, 1])
        dosages[copied, column] = dosages[copied, column - 1]
    dosages[:, random.random(variants) < 0.03] = 0
    dosages = np.where(random.random(variants) < 0.5, 2 - dosages, dosages)
    dosages[random.random(dosages.shape) < random.choice([0, 0.02, 0.3], variants)] = np.nan
    features = Features.of(
        [f"v{column}" for column in range(variants)],
        chrom=sorted(random.choice(chromosomes, variants).tolist()),
        pos=np.arange(1, variants + 1) * 1000,
        counted_allele=["A"] * variants,
        other_allele=["G"] * variants,
    )
    return Cohort(Samples.of([f"s{row}" for row in range(samples)]), features, PackedMatrix.from_dosages(dosages))


def r2(x, y):
    called = ~np.isnan(x + y)
    x, y = x[called], y[called]
    return np.corrcoef(x, y)[0, 1] ** 2 if len(x) and x.std() and y.std() else 0


@pytest.mark.skipif(not shutil.which("plink1.9"), reason="needs plink1.9")
@pytest.mark.parametrize(
    ("samples", "window", "step", "max_r2"), [(700, 50, 5, 0.2), (61, 20, 7, 0.5), (513, 8, 8, 0.1), (90, 999, 1, 0.3)]
)
def test_prune_keeps_what_plink_keeps_of_a_shuffled_view(tmp_path, samples, window, step, max_r2):
    cohort = linked_cohort(samples, samples + 30, 900, ("0", "1", "2", "9")).take_rows(np.arange(samples)[::-1] + 11)
    write_plink(tmp_path / "in", cohort)
    flags = f"--bfile in --allow-no-sex --memory 256 --indep-pairwise {window} {step} {max_r2}"
    subprocess.run(["plink1.9", *flags.split()], cwd=tmp_path, check=True, capture_output=True)
    shuffled = cohort.take_columns(np.random.default_rng(0).permutation(900))
    kept = shuffled.features.take(prune(shuffled, window=window, step=step, max_r2=max_r2)).texts("id")
    assert set(kept) == set((tmp_path / "plink.prune.in").read_text().split())


@given(st.integers(0, 1000), st.integers(5, 600))
def test_no_correlated_neighbours_survive_pruning(seed, samples):
    cohort = linked_cohort(seed, samples, 25, ("0",))
    kept, dosages = prune(cohort, window=6, step=1, max_r2=0.3), cohort.matrix.dense()
    assert len(kept)
    assert all(r2(dosages[:, x], dosages[:, y]) < 0.30001 for x in kept for y in kept if x < y < x + 6)


def test_pruning_no_variants_keeps_none():
    assert not len(prune(linked_cohort(0, 10, 5).take_columns(slice(0))))


@given(st.integers(0, 1000), st.integers(5, 600))
def test_clumps_match_a_plain_greedy_search(seed, samples):
    cohort = linked_cohort(seed, samples, 30)
    ranked, dosages, features = np.random.default_rng(seed).permutation(30)[:22], cohort.matrix.dense(), cohort.features
    leaders = {}
    for x in ranked:
        if leaders.setdefault(x, x) == x:
            near = (features.chromosomes == features.chromosomes[x]) & (
                abs(features.positions - features.positions[x]) <= 3000
            )
            leaders |= {
                y: x for y in ranked if y not in leaders and near[y] and r2(dosages[:, x], dosages[:, y]) > 0.3137
            }
    assert clump(cohort, ranked, max_r2=0.3137, kb=3).tolist() == [leaders[x] for x in ranked]


def test_variants_without_a_place_clump_at_any_distance():
    cohort = linked_cohort(3, 200, 20)
    column = int(np.nanstd(cohort.matrix.dense(), axis=0).argmax())
    twins = replace(cohort.take_columns(np.array([column] * 2)), features=Features.of(["a", "b"]))
    assert clump(twins, np.array([1, 0]), max_r2=0.5, kb=0.001).tolist() == [1, 1]
