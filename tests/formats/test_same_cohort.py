"""The format in which a cohort comes changes no result."""

import numpy as np
import pandas as pd
import pytest

from pipelines.data.features import Inheritance
from pipelines.formats.load import read_dataset
from pipelines.formats.plink import write_plink
from tests.formats.variant_files import cohort_text, run_peer, write_bcf


def as_vcf(cohort, folder, name="cohort.vcf"):
    (folder / name).write_text(cohort_text(cohort))
    return [folder / name]


def as_pgen_counting_the_other_allele(cohort, folder):
    rows = zip(cohort.features.texts("id"), cohort.features.texts("counted_allele"), strict=True)
    (folder / "ref.txt").write_text("".join(f"{name} {allele}\n" for name, allele in rows))
    swap = ["--ref-allele", "force", folder / "ref.txt", "2", "1"]
    run_peer("plink2", "--vcf", *as_vcf(cohort, folder), *swap, "--make-pgen", "vzs", "--out", folder / "two")
    return [folder / "two"]


def as_table(cohort, folder):
    run_peer("plink2", "--vcf", *as_vcf(cohort, folder), "--export", "A-transpose", "--out", folder / "table")
    return [folder / "table.traw"]


def as_one_vcf_per_chromosome(cohort, folder):
    random, chromosomes = np.random.default_rng(0), cohort.features.chromosomes
    parts = [cohort.take_columns(chromosomes == index) for index in random.permutation(np.unique(chromosomes))]
    assert len(parts) > 1
    return [
        as_vcf(part.take_rows(random.permutation(len(cohort.samples))), folder, f"part{index}.vcf")[0]
        for index, part in enumerate(parts)
    ]


@pytest.mark.parametrize(
    "write",
    [
        as_vcf,
        pytest.param(lambda cohort, folder: [write_bcf(*as_vcf(cohort, folder))], id="as_bcf"),
        as_pgen_counting_the_other_allele,
        as_table,
        as_one_vcf_per_chromosome,
    ],
)
def test_association_is_that_of_the_bed(genorisk, simulate, tmp_path, write):
    dataset = read_dataset(simulate(samples=203, variants=150, causal=3, missing_rate=0.02, seed=2).prefix)
    cohort = dataset.cohort.take_columns(dataset.cohort.features.inheritance == Inheritance.AUTOSOMAL)
    write_plink(tmp_path / "one", cohort)
    status = tmp_path / "status.csv"
    pd.DataFrame({"IID": cohort.samples.id, "phenotype": dataset.traits["phenotype"].values}).to_csv(
        status, index=False
    )

    def scan(name, *data):
        run = genorisk("assoc", *data, "--phenotypes", status, "--out", tmp_path / name)
        assert run.returncode == 0, run.stderr
        return pd.read_csv(tmp_path / name / "association.tsv", sep="\t", index_col="id")

    expected, found = scan("bed", tmp_path / "one"), scan("other", *write(cohort, tmp_path))
    swapped = found["effect_allele"] != expected["effect_allele"]
    assert swapped.all() if write in (as_pgen_counting_the_other_allele, as_table) else not swapped.any()
    found.loc[swapped, "beta"] *= -1
    found.loc[swapped, ["effect_allele", "other_allele"]] = found.loc[swapped, ["other_allele", "effect_allele"]].values
    columns = ["chrom", "pos", "effect_allele", "other_allele", "n", "beta", "se", "p", "test"]
    pd.testing.assert_frame_equal(found[columns], expected[columns], rtol=1e-5, atol=1e-6)
