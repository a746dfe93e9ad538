import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines.data.matrix import PackedMatrix
from pipelines.formats.load import read_dataset
from pipelines.runtime import Runtime
from pipelines.stats.kinship import SCREEN_VARIANTS, KinshipNoise, related_pairs, screened_pairs


def plain_king(values):
    none, one, two = ((values == dosage).astype(float) for dosage in range(3))
    opposite, only_first = none @ two.T + two @ none.T, one @ (none + two).T
    fewer = one @ one.T + np.minimum(only_first, only_first.T)
    return 0.5 - (4 * opposite + only_first + only_first.T) / (4 * np.where(fewer, fewer, np.nan))


@given(st.sampled_from([1, 2, 33, 131, 300]), st.sampled_from([1, 63, 513, 4200]), st.integers(0, 99))
def test_kinship_equals_numpy_on_any_view(n_samples, n_variants, seed):
    random = np.random.default_rng(seed)
    values = random.choice([0, 1, 2, np.nan], (n_samples + 3, n_variants))
    rows = random.permutation(n_samples + 3)[:n_samples]
    pairs = related_pairs(PackedMatrix.from_dosages(values).take_rows(rows), "kinship", -0.4999, Runtime())
    plain = plain_king(values[rows])
    first, second = np.nonzero(np.triu(plain >= -0.4999, 1))
    assert (pairs.first.tolist(), pairs.second.tolist()) == (first.tolist(), second.tolist())
    assert np.allclose(pairs.kinship, plain[first, second])


def test_screening_finds_the_same_pairs_as_counting_everything(simulate):
    files = simulate(samples=1100, variants=3 * SCREEN_VARIANTS, relatives=0.1, missing_rate=0.03, x_fraction=0)
    genotypes = read_dataset(files.prefix).cohort.genotypes()
    everything, screened = (
        related_pairs(genotypes, "kinship", 0.09, Runtime()),
        screened_pairs(genotypes, 0.09, Runtime()),
    )
    assert len(everything) == 5 * 27
    for column in ("first", "second", "kinship", "pi_hat", "ibs0"):
        assert np.array_equal(getattr(screened, column), getattr(everything, column))


@pytest.mark.parametrize(
    ("program", "flags", "suffix", "column", "measure"),
    [
        ("plink1.9", ["--genome", "--nonfounders"], "genome", "PI_HAT", "pi_hat"),
        ("plink2", ["--make-king-table"], "kin0", "KINSHIP", "kinship"),
    ],
)
def test_every_pair_agrees_with_plink(simulate, tmp_path, program, flags, suffix, column, measure):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    files = simulate(samples=90, variants=700, relatives=0.5, ancestries=2, missing_rate=0.05, x_fraction=0)
    command = [program, "--bfile", files.prefix, *flags, "--memory", "1000", "--out", tmp_path / "peer"]
    subprocess.run(command, check=True, capture_output=True)
    theirs = pd.read_csv(tmp_path / f"peer.{suffix}", sep=r"\s+")
    expected = {frozenset(ids): value for *ids, value in theirs[["IID1", "IID2", column]].itertuples(index=False)}
    cohort = read_dataset(files.prefix).cohort
    pairs = related_pairs(cohort.genotypes(), measure, -9, Runtime())
    names = map(frozenset, zip(cohort.samples.id[pairs.first], cohort.samples.id[pairs.second], strict=True))
    assert dict(zip(names, getattr(pairs, measure), strict=True)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("variants", "ld_block"), [(1000, 1), (2000, 20)])
def test_the_noise_model_predicts_how_many_unrelated_pairs_look_related(simulate, variants, ld_block):
    genotypes = read_dataset(simulate(samples=500, variants=variants, ld_block=ld_block, x_fraction=0).prefix)
    genotypes = genotypes.cohort.genotypes()
    noise = KinshipNoise.of(genotypes)
    level = noise.level_reached_by(0.005)
    assert noise.share_reaching(level) == pytest.approx(0.005)
    assert 0.002 < len(related_pairs(genotypes, "kinship", level, Runtime())) / (500 * 499 / 2) < 0.01
