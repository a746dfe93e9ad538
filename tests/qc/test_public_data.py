"""Against PLINK's answers on real cohorts."""

import numpy as np
import pandas as pd
import pytest

from pipelines.data.roles import Roles, assign_roles
from pipelines.formats.load import read_dataset
from pipelines.qc.samples import check_samples
from pipelines.qc.settings import SampleQc
from pipelines.recipe import load_preset
from pipelines.runtime import Runtime
from pipelines.split import draw_partitions
from pipelines.study import run_study
from pipelines.tasks.qc import QcTask
from pipelines.tasks.task import Inputs


def by_step(path):
    removed = pd.read_csv(path, sep="\t", dtype=str)
    # PLINK's lists come from comparing ids, so they lack the variants that share this one.
    removed = removed[~removed["id"].str.endswith("---")]
    return {step: sorted(ids) for step, ids in removed.groupby("step")["id"] if step not in {"unplaced", "excluded"}}


@pytest.fixture
def run_qc(shared_data, tmp_path):
    def run(name, **settings):
        return QcTask(**settings).run(Inputs.of(read_dataset(shared_data / "plink" / name)), tmp_path, Runtime())

    return run


@pytest.mark.parametrize(("name", "pairs"), [("cc_chr10", 1076), ("asthma", 418_567), ("hs_mice", 124_863)])
def test_anderson_removes_what_plink_removes(run_qc, shared_data, tmp_path, name, pairs):
    run_qc(name, profile="anderson")
    assert by_step(tmp_path / "removed.tsv") == by_step(shared_data / "reference" / f"{name}.default.removed.tsv")
    assert len(pd.read_csv(tmp_path / "related.tsv", sep="\t")) == pairs


def test_anderson_follows_plink_on_hapmap_but_for_pairs_at_the_cut_off(run_qc, shared_data, tmp_path):
    """PLINK's pruned set differs a little: it is extracted by id, and 58 variants share one."""
    reference = by_step(shared_data / "reference" / "hapmap_families.default.removed.tsv")
    run_qc("hapmap_families", profile="anderson")
    ours = by_step(tmp_path / "removed.tsv")
    assert ours["sex"] == reference["sex"]
    assert len(set(ours["ibd"]) ^ set(reference["ibd"])) == 1

    gone = reference.pop("sex") + reference.pop("ibd")
    result = run_qc("hapmap_families", profile="anderson", exclude=gone, check_sex=False, het_sd=0, related_pi_hat=0)
    assert by_step(tmp_path / "removed.tsv") == reference
    assert result.summary["variants"]["kept"] == 8575 - 1  # rs7812696 is in the file twice, and read once


@pytest.mark.parametrize("name", ["cc_chr10", "asthma", "hs_mice"])
def test_safe_keeps_the_cohort(run_qc, tmp_path, name):
    result = run_qc(name)
    assert result.summary["samples"]["kept"] >= 0.95 * result.summary["samples"]["loaded"]
    assert len(by_step(tmp_path / "removed.tsv").get("hwe", ())) <= 2


def test_safe_finds_the_duplicates_and_trios_of_hapmap(run_qc, shared_data, tmp_path):
    run_qc("hapmap_families")
    samples = read_dataset(shared_data / "plink" / "hapmap_families").cohort.samples
    related = pd.read_csv(tmp_path / "related.tsv", sep="\t")
    found = dict(
        zip(map(frozenset, zip(related["first"], related["second"], strict=True)), related["duplicate"], strict=True)
    )
    duplicates = {frozenset([name, name.removesuffix(".dup")]) for name in samples.id if name.endswith(".dup")}
    descent = [
        frozenset(pair)
        for parents in (samples.father, samples.mother)
        for pair in zip(samples.id, parents, strict=True)
        if pair[1] != "0"
    ]
    assert {pair for pair, duplicate in found.items() if duplicate} == duplicates
    assert (len(duplicates), sum(pair in found for pair in descent)) == (10, 119)
    removed = by_step(tmp_path / "removed.tsv")
    assert "sex" not in removed and len(removed["ibd"]) == 10


@pytest.mark.parametrize(("name", "column"), [("hs_mice", "family"), ("hs_mice", None), ("cc_chr10", None)])
def test_cohorts_in_which_everyone_looks_related_still_split_five_ways(shared_data, name, column):
    prefix = shared_data / "plink" / name
    subjects = assign_roles(read_dataset(prefix, prefix.with_suffix(".samples.tsv")), Roles(groups=column))
    checked = check_samples(subjects.cohort, SampleQc(), Runtime(), declared_groups=subjects.groups)
    labels = subjects.labels[checked.ledger.rows]
    folds = draw_partitions(labels[labels >= 0], checked.grouping.groups[labels >= 0], [0.2] * 5, 0)
    assert np.bincount(folds) / len(folds) == pytest.approx([0.2] * 5, abs=0.03)
    families = pd.Series(checked.grouping.groups).groupby(subjects.cohort.samples.family[checked.ledger.rows])
    assert families.nunique().max() == 1


def test_validation_mice_come_from_many_whole_families(shared_data):
    prefix = shared_data / "plink" / "hs_mice"
    subjects = assign_roles(read_dataset(prefix, prefix.with_suffix(".samples.tsv")), Roles(groups="family"))
    study = run_study(subjects, load_preset("linear").overridden({"max_variants": 20, "thresholds": 1e-3}))
    families = {
        name: set(study.subjects.cohort.samples.family[rows])
        for name, rows in vars(study.trials[study.best][0].split).items()
    }
    assert len(families["validation"]) >= 5
    assert sum(map(len, families.values())) == len(set.union(*families.values()))
