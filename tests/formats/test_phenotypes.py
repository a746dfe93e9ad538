from dataclasses import replace

import numpy as np
import pytest

from pipelines.data.cohort import Cohort, Samples, as_texts
from pipelines.data.dataset import Dataset
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix
from pipelines.errors import InputError
from pipelines.formats.phenotypes import join_phenotypes, read_phenotypes


@pytest.fixture
def join(tmp_path):
    """`join(["family id" or "id", ...], table text)`."""

    def run(people, text):
        families, ids = zip(*(["0", *person.split()][-2:] for person in people), strict=True)
        samples = replace(Samples.of(ids), family=as_texts(families))
        cohort = Cohort(samples, Features.of(["g"], "expression"), DenseMatrix.of(np.zeros((len(ids), 1))))
        (tmp_path / "p.txt").write_text(text)
        return join_phenotypes(Dataset(cohort), read_phenotypes(tmp_path / "p.txt"))

    return run


def values(dataset, name="y"):
    return dataset.traits[name].values.tolist()


def test_ids_are_text_and_order_does_not_count(join):
    ids = ["007", "7", "1e5", "100000", "12.0", "12", "12345678901234567890", "NA", "nan", "None", "null"]
    dataset = join(ids, "IID,y\n" + "".join(f"{name},{row}\n" for row, name in reversed(list(enumerate(ids)))))
    assert values(dataset) == [str(row) for row in range(len(ids))]


@pytest.mark.parametrize(
    ("people", "text", "note"),
    [
        (["f 1", "g 1"], "FID IID y\ng 1 v\nf 1 u\n", "matched 2"),
        (["f a", "g b"], "#fid iid y\nb b v\na a u\n", "by IID alone"),
        (["f a", "g b"], "IID y\nb v\na u\n", "matched 2"),
        (["f a", "g b"], "FID IID y\n0 b v\n0 a u\n", "matched 2"),
        (["a", "b"], "FID IID y\ng b v\nf a u\n", "matched 2"),
        (["f_x_1", "g_1"], "FID IID y\ng 1 v\nf_x 1 u\n", "FID_IID"),
        (["f a", "g b"], "sample y\ng_b v\nf_a u\n", "FID_IID"),
        (["a_a", "b_b"], "sample y\nb v\na u\n", "FID_IID"),
        (["f_a", "g_b"], "FID IID y\nf a no\ng b no\nz g_b v\nz f_a u\n", "matched 2"),
        (["X1.a", "b.2"], "sample,y\nb-2,v\n1-a,u\n", "as R rewrites"),
        (["a", "b"], "y,Sample ID\nv,b\nu,a\n", "'Sample ID'"),
        (["a", "b"], "y,age,mouse\nv,3,b\nu,4,a\n", "'mouse'"),
        (["a", "b"], '"y"\n"b" "v"\n"a" "u"\n', "matched 2"),
        (["a", "b"], "Our study\nsample,y\nb,v\na,u\n", "skipped 1 line"),
    ],
)
def test_samples_are_found_under_the_names_that_tools_give_them(join, people, text, note):
    dataset = join(people, text)
    assert values(dataset) == ["u", "v"]
    assert note in " ".join(dataset.notes)


@pytest.mark.parametrize(
    "text", ["f a 1\ng b 2\n", "a 1\nb 2\n", "a,1,40\nb,2,50\n", "z z 2\nf a 1\ng b 2\n", "a a 1 40\nb b 2 50\n"]
)
def test_a_table_without_a_header_keeps_its_first_sample(join, text):
    assert values(join(["f a", "g b"], text), "PHENO1") == ["1", "2"]


@pytest.mark.parametrize(
    ("people", "text", "message"),
    [
        (["f 1", "g 1"], "IID y\n1 u\n", "'1' belongs to people of different families"),
        (["1", "2"], "FID IID y\nf 1 u\ng 1 v\n", "'1' has more than one row"),
        (["f a"], "FID IID y\nf a u\nf a v\n", "'a' has more than one row"),
        (["001", "002"], "IID,y\n1,u\n2,v\n", r"\('1', '2'\).*\('001', '002'\).*leading zeros"),
        (["a.1"], "IID,y\na-1,u\na+1,v\n", "changed punctuation"),
        (["a"], "IID,y,y\na,1,2\n", "'y' is repeated"),
        (["a"], "IID,y\n", "no data rows"),
        (["a"], "IID\na\n", "at least one more"),
    ],
)
def test_a_doubtful_join_is_refused(join, people, text, message):
    with pytest.raises(InputError, match=message):
        join(people, text)


def test_partial_overlap_is_reported_on_each_side(join):
    dataset = join(["a", "b", "c"], "IID,y\nc,1\nx,1\nz,0\na,0\n")
    assert values(dataset) == ["0", None, "1"]
    assert dataset.traits["y"].unmatched == {"1": 1, "0": 1}
    assert "1 sample(s) of the data have no row ('b')" in dataset.notes[1]
    assert "2 row(s) are of no sample" in dataset.notes[2]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("IID;y\na;1,234\nb;NA\n", ["1.234", "NA"]),
        ("IID;y;z\na;1.200;0,5\nb;950;1\n", ["1200", "950"]),
        ("IID;y\na;1.200\nb;950\n", ["1.200", "950"]),
        ("IID\ty\na\t41,5\nb\t1,234\n", ["41.5", "1.234"]),
        ("IID\ty\na\t1,234\nb\t950\n", ["1,234", "950"]),
    ],
)
def test_decimal_commas_are_read_only_where_they_are_certain(join, text, expected):
    assert values(join(["a", "b"], text)) == expected
