from pathlib import Path

import numpy as np
import pytest

from pipelines.data.cohort import Samples
from pipelines.errors import InputError
from pipelines.formats.relationships import is_relationship_file, read_relationships
from tests.formats.variant_files import mutated, record, run_peer, vcf_text

NAMES = [f"{index:03}" for index in range(12)]
REL = "1\n0.01\t1\n0.5\t0.1\t1\n"


def pairs_of(files, names):
    pairs, _ = read_relationships(files, Samples.of(names))
    return {
        (names[a], names[b]): kinship for a, b, kinship in zip(pairs.first, pairs.second, pairs.kinship, strict=True)
    }


def written(folder, name, matrix, ids="f a\nf b\nf c\n"):
    (folder / name).write_bytes(matrix if isinstance(matrix, bytes) else matrix.encode())
    (folder / f"{name[:5]}.id").write_text(ids)
    return [folder / name]


@pytest.mark.parametrize(
    ("program", "flags", "suffix"),
    [
        ("plink2", "--make-grm-bin", "grm.bin"),
        ("plink1.9", "--make-grm-gz", "grm.gz"),
        ("plink2", "--make-rel", "rel"),
        ("plink2", "--make-rel square zs", "rel.zst"),
        ("plink1.9", "--make-rel square0 gz", "rel.gz"),
        ("plink2", "--make-rel bin", "rel.bin"),
        ("plink2", "--make-rel bin4", "rel.bin"),
        ("plink2", "--make-rel bin triangle", "rel.bin"),
        ("plink1.9", "--make-rel bin4 triangle", "rel.bin"),
    ],
)
def test_each_layout_gives_the_pairs_of_the_matrix(tmp_path, program, flags, suffix):
    calls = np.random.default_rng(0).binomial(2, 0.5, (300, 12))
    calls[:, 7], calls[:150, 9] = calls[:, 2], calls[:150, 0]
    spelled = np.array(["0/0", "0/1", "1/1"])[calls]
    records = [record(" ".join(row), pos=index + 1, id=index) for index, row in enumerate(spelled)]
    (tmp_path / "in.vcf").write_text(vcf_text(*records, samples=NAMES))
    freely = ["--bad-freqs"] if program == "plink2" else []
    run_peer(program, "--vcf", tmp_path / "in.vcf", *flags.split(), *freely, "--out", tmp_path / "k")
    mean = calls.mean(axis=1, keepdims=True)
    scaled = (calls - mean) / np.sqrt(mean * (1 - mean / 2))
    kinship = scaled.T @ scaled / len(calls) / 2
    expected = pytest.approx({("007", "002"): kinship[7, 2], ("009", "000"): kinship[9, 0]}, abs=1e-5)
    assert pairs_of([tmp_path / f"k.{suffix}"], ["new", *NAMES[::-1]]) == expected


def test_a_matrix_is_found_by_its_prefix_or_among_its_companions(tmp_path):
    written(tmp_path, "k.rel", REL)
    for files in (["k"], ["k.rel.id"], ["k.rel.id", "k.rel"]):
        assert pairs_of([tmp_path / name for name in files], list("abc")) == {("a", "c"): 0.25}


def test_a_companion_leads_to_its_own_matrix(tmp_path):
    written(tmp_path, "k.rel", REL)
    written(tmp_path, "k.grm.sp", "2\t1\t0.5\n")
    assert pairs_of([tmp_path / "k.rel.id"], list("abc")) == {("a", "c"): 0.25}


def test_people_outside_the_cohort_are_left_out(tmp_path):
    assert pairs_of(written(tmp_path, "k.rel", REL), list("ab")) == {}


def test_a_sparse_matrix_counts_from_zero(tmp_path):
    assert pairs_of(written(tmp_path, "k.grm.sp", "0\t0\t1\n2\t1\t0.5\n"), list("abc")) == {("b", "c"): 0.25}


def test_matrix_files_are_told_by_name():
    assert all(is_relationship_file(Path(f"a.{end}")) for end in ("grm.bin", "grm.N.bin", "grm.id", "rel", "rel.zst"))
    assert not any(is_relationship_file(Path(name)) for name in ("a.bed", "a.rel.tsv", "grm.bin"))


@pytest.mark.parametrize(
    ("name", "matrix", "ids", "message"),
    [
        ("k.rel", REL, "a\nb\nc\nd\n", "of the 4 samples in k.rel.id .it has 3 rows"),
        ("k.rel", REL.replace("0.1", "x"), "a\nb\nc\n", "line 3"),
        ("k.rel", REL, "x\ny\nz\n", "none of its ids"),
        ("k.grm.bin", bytes(20), "a\nb\nc\n", "20 bytes"),
        ("k.grm", "1\t1\t9\t1\n2\t1\t9\t0.5\n", "a\nb\n", "lists 2 pairs"),
        ("k.grm.sp", "0\t0\t1\n-1\t0\t0.5\n", "a\nb\n", "row 2 numbers a sample"),
    ],
)
def test_a_matrix_that_does_not_fit_its_ids_is_refused(tmp_path, name, matrix, ids, message):
    with pytest.raises(InputError, match=message):
        pairs_of(written(tmp_path, name, matrix, ids), list("abc"))


def test_a_missing_id_file_is_named(tmp_path):
    (tmp_path / "k.rel").write_text(REL)
    with pytest.raises(InputError, match=r"k.rel.id is missing"):
        pairs_of([tmp_path / "k.rel"], list("abc"))


@pytest.mark.parametrize(("name", "text"), [("k.rel", REL), ("k.grm.sp", "0\t0\t1\n2\t0\t0.5\n2\t2\t1\n")])
def test_a_mutated_matrix_gives_valid_pairs_or_is_refused(tmp_path, name, text):
    random = np.random.default_rng(0)
    for _ in range(300):
        try:
            pairs = pairs_of(written(tmp_path, name, mutated(text.encode(), random)), list("abc"))
        except InputError as error:
            assert name in str(error)
            continue
        assert all(first < second and 0 < kinship < np.inf for (first, second), kinship in pairs.items())


def test_samples_that_the_matrix_lacks_are_named(tmp_path):
    files = written(tmp_path, "m.rel", REL)
    assert read_relationships(files, Samples.of(["a", "c"]))[1] == ["The relationship matrix has 1 related pairs."]
    _, (_, note) = read_relationships(files, Samples.of(["a", "c", "z"]))
    assert "1 of the 3 samples are not in the relationship matrix" in note and "'z'" in note
