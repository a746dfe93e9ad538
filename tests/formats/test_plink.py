import shutil
import subprocess
import sys

import numpy as np
import pytest

from pipelines.errors import InputError
from pipelines.formats.load import read_dataset
from pipelines.formats.plink import write_plink

FAM = "f 007 0 0 1 2\nf NA 0 0 NA NA\ng c 007 NA 2 1\n"
BIM = "1\trs1\t0\t100\tA\tG\n1\trs2\t0\t200\tC\tT\n"
BED = b"\x6c\x1b\x01" + bytes([0b11_10_00, 0b00_00_01])
DOSAGES = [[2, np.nan], [1, 2], [0, 2]]


@pytest.fixture
def read(tmp_path):
    def run(bed=BED, bim=BIM, fam=FAM):
        for suffix, content in {"bed": bed, "bim": bim, "fam": fam}.items():
            if content is not None:
                (tmp_path / f"c.v1.{suffix}").write_bytes(content if suffix == "bed" else content.encode())
        return read_dataset(tmp_path / "c.v1")

    return run


def variants(read, *rows):
    return read(BED[:3] + bytes(range(len(rows))), "".join(row + "\n" for row in rows))


def test_column_five_is_counted_whatever_its_frequency_and_missing_is_nan(read):
    cohort = read().cohort
    np.testing.assert_array_equal(cohort.matrix.dense(), DOSAGES)
    assert cohort.features.texts("counted_allele") == ["A", "C"]
    assert (cohort.samples.id.tolist(), cohort.samples.sex.tolist()) == (["007", "NA", "c"], [1, 0, 2])


@pytest.mark.parametrize("suffix", [".bed", ".bim", ".fam"])
def test_any_member_names_the_fileset(read, tmp_path, suffix):
    read()
    assert read_dataset([tmp_path / f"c.v1{suffix}", tmp_path / "c.v1"]).cohort.matrix.shape == (3, 2)


@pytest.mark.parametrize(
    "bim",
    [
        BIM.replace("\t", " "),
        BIM.replace("\t", "  ").replace("\n", " \r\n"),
        BIM.replace("100", "1e+02"),
        BIM.replace("A\tG", "a\tg"),
    ],
)
def test_a_bim_as_tools_write_it_reads_as_the_clean_one(read, bim):
    assert read(bim=bim).cohort.features.table == read().cohort.features.table


def test_padding_bits_are_ignored_but_hint_at_a_short_fam(read):
    dataset = read(BED[:3] + bytes([BED[3] | 0xC0, BED[4]]))
    np.testing.assert_array_equal(dataset.cohort.matrix.dense(), DOSAGES)
    assert "may have lost rows" in dataset.notes[1]


def test_a_sample_made_of_padding_hints_at_a_long_fam(read):
    bim = "".join(f"1 rs{place} 0 {place + 1} A G\n" for place in range(40))
    assert "too many rows" in read(BED[:3] + BED[3:4] * 40, bim, FAM + "h d 0 0 1 1\n").notes[1]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"bed": b"PK\x03\x04\x00"}, "not a PLINK 1 genotype file"),
        ({"bed": b"\x6c\x1b\x00" + BED[3:]}, "sample-major"),
        ({"bed": BED[:-1]}, "has 4 bytes.*3 samples.*2 variants.*need 5"),
        ({"bed": None}, r"c\.v1\.bed is missing"),
        ({"bim": None}, r"c\.v1\.bim is missing"),
        ({"fam": None}, r"c\.v1\.fam is missing"),
        ({"bim": BIM.replace("200", "2.5")}, r"variant 2 \('rs2'\): the position '2.5'"),
        ({"bim": BIM.replace("\tT", "")}, "line 2: 5 field"),
        ({"fam": "f a 0 0 1\n"}, "line 1: 5 field"),
        ({"fam": FAM.replace("f NA", "f 007")}, "'f 007' is listed more than once"),
    ],
)
def test_a_broken_fileset_is_refused(read, files, message):
    with pytest.raises(InputError, match=message):
        read(**files)


def test_unknown_places_and_alleles_are_zero_and_other_codes_stay(read):
    dataset = variants(read, "0 a 0 0 . A", "1 b 0 -9 0 G", "1 c 0 5 1 2", "1 d 0 6 I D", "1 e 0 7 A B")
    features = dataset.cohort.features
    assert features.positions.tolist() == [0, 0, 5, 6, 7]
    assert features.texts("counted_allele") == ["0", "0", "1", "I", "A"]
    assert "2 variants have no position" in dataset.notes[1]


def test_only_exact_duplicates_are_dropped_and_the_first_is_kept(read):
    dataset = variants(
        read,
        *("1 . 0 5 A G", "1 . 0 6 A G", "1 rs 0 5 A T", "2 rs 0 5 A G", "2 in 0 7 AT A", "2 del 0 7 A AT"),
        *("0 u 0 0 A G", "0 v 0 0 A G", "0 . 0 0 A G", "0 . 0 0 A G", "chr1 again 0 5 G A", "0 u 0 0 A G"),
    )
    assert dataset.cohort.matrix.columns.tolist() == list(range(10))
    assert "skipped 2 repeat(s) of an earlier variant ('again', 'u')" in dataset.notes[-1]


def test_a_made_up_position_for_every_variant_loses_none(read):
    features = variants(read, *(f"1 snp{number} 0 1 A B" for number in range(20))).cohort.features
    assert features.positions.tolist() == [0] * 20


@pytest.mark.parametrize(
    ("written", "normal"),
    [
        ("chr1 1 Chr1 01", "1 1 1 1"),
        ("23 24 25 PAR1 PAR2 26 chrM", "X Y XY XY XY MT MT"),
        ("23 29 X scaffold_7", "23 29 X SCAFFOLD_7"),
    ],
)
def test_chromosome_spellings_are_normalised(read, written, normal):
    features = variants(read, *(f"{name} . 0 {at + 1} A G" for at, name in enumerate(written.split()))).cohort.features
    assert [features.chromosome_names[code] for code in features.chromosomes] == normal.split()


def test_genome_order_is_numerical(read):
    features = variants(read, "10 a 0 1 A G", "2 b 0 100 A G", "X c 0 1 A G", "2 d 0 20 A G").cohort.features
    assert features.genome_order().tolist() == [3, 1, 0, 2]


def test_a_written_fileset_agrees_with_pandas_plink(small_dataset, tmp_path):
    from pandas_plink import read_plink1_bin

    cohort = small_dataset.cohort.take_rows(slice(3, 52)).take_columns(slice(0, 90, 2))
    write_plink(tmp_path / "w", cohort)
    theirs = read_plink1_bin(str(tmp_path / "w.bed"), verbose=False, ref="a0").values
    np.testing.assert_array_equal(theirs, cohort.matrix.dense())
    assert read_dataset(tmp_path / "w").cohort.features.table == cohort.features.table


def test_reading_plink_imports_neither_pandas_nor_numba(small_files):
    code = (
        "import sys; from pipelines.formats.load import read_dataset; from pipelines.data.roles import *;"
        "data = read_dataset(sys.argv[1], sys.argv[2]); assign_roles(data, Roles(covariates=['sex'], groups='family'));"
        "data.cohort.features.take(slice(9)).table; print(*{'pandas', 'numba'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, small_files.prefix, small_files.phenotypes]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == ""


@pytest.mark.skipif(not shutil.which("plink1.9"), reason="needs plink1.9")
@pytest.mark.parametrize(
    ("flags", "suffix"),
    [
        ("", ".ped"),
        ("tab", ".ped"),
        ("compound-genotypes", ".ped"),
        ("A", ".raw"),
        ("AD include-alt", ".raw"),
        ("A-transpose", ".traw"),
        ("vcf", ".vcf"),
    ],
)
def test_every_export_of_plink_reads_as_the_same_cohort(small_files, tmp_path, flags, suffix):
    command = ["plink1.9", "--bfile", small_files.prefix, "--memory", "100", "--recode", *flags.split()]
    subprocess.run([*command, "--out", tmp_path / "x"], check=True, capture_output=True)
    ours, theirs = (
        read_dataset(data, small_files.phenotypes) for data in (small_files.prefix, tmp_path / f"x{suffix}")
    )
    features = [dataset.cohort.features for dataset in (ours, theirs)]
    same_allele = np.array(features[0].texts("counted_allele")) == features[1].texts("counted_allele")
    dosages = theirs.cohort.matrix.dense()
    assert features[0].texts("id") == features[1].texts("id")
    np.testing.assert_array_equal(np.where(same_allele, dosages, 2 - dosages), ours.cohort.matrix.dense())
    assert theirs.traits["liability"].values.tolist() == ours.traits["liability"].values.tolist()


def test_ped_calls_with_a_zero_are_missing_and_a_third_allele_is_counted(tmp_path):
    (tmp_path / "c.map").write_text("1 a 5\n1 b 6\n1 c 7\n1 d 8\n")
    (tmp_path / "c.ped").write_text(
        "f a 0 0 1 1 G A 0 0 A C T T\nf b 0 0 1 2 A A AT 0 A G T T\nf c 0 0 1 2 G G AT A A A 0 0\n"
    )
    dataset = read_dataset(tmp_path / "c")
    np.testing.assert_array_equal(dataset.cohort.matrix.dense(), [[1, np.nan, 0], [2, np.nan, 0], [0, 1, np.nan]])
    assert dataset.cohort.features.texts("other_allele") == ["G", "AT", "T"]
    assert "1 calls with one missing allele" in dataset.notes[2]
    assert "skipped 1 variants with over two alleles ('c')" in dataset.notes[3]
    (tmp_path / "c.map").write_text("1 a 5\n1 b 6\n1 c 7\n")
    with pytest.raises(InputError, match=r"line 1: 14 fields, but 3 variants \(\.map\) need 12"):
        read_dataset(tmp_path / "c")
