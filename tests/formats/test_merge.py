from dataclasses import replace

import numpy as np
import pytest

from pipelines.data.cohort import Cohort, Samples, as_texts
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix, PackedMatrix
from pipelines.errors import InputError
from pipelines.formats.merge import merge_datasets
from pipelines.formats.spool import packed_if_whole
from tests.formats.variant_files import noted, rows_of


def part(chrom, ids, values, status=None, kind="variant", **columns):
    features = Features.of([f"on{chrom}"], kind, chrom=[chrom])
    matrix = packed_if_whole(DenseMatrix.of(np.array(values, float)[:, None]))
    traits = {"phenotype": Trait(as_texts(status), f"chr{chrom}", plink_coded=True)} if status else {}
    cohort = Cohort(replace(Samples.of(list(ids)), **columns), features, matrix)
    return f"chr{chrom}", Dataset(cohort, traits, (f"read {chrom}",))


def test_files_join_in_genome_order_with_samples_aligned_by_id():
    merged = merge_datasets([part("10", "cab", [2, 0, 1]), part("X", "abc", [2, 2, 0]), part("2", "abc", [1, 0, 0])])
    assert merged.cohort.features.texts("id") == ["on2", "on10", "onX"]
    assert isinstance(merged.cohort.matrix, PackedMatrix) and rows_of(merged) == [[1, 0, 0], [0, 1, 2], [2, 2, 0]]
    assert noted(merged, "read X") and noted(merged, "chr10: its samples were put in the order of chr2")


def test_hard_calls_join_dosages():
    assert rows_of(merge_datasets([part("1", "ab", [1, 2]), part("2", "ba", [0.5, 0])])) == [[1, 2], [0, 0.5]]


def test_one_id_in_two_families_is_two_people():
    first = part("1", "aa", [0, 1], family=as_texts(["f", "g"]))
    assert rows_of(merge_datasets([first, part("2", "aa", [2, 0], family=as_texts(["g", "f"]))]))[1] == [0, 2]


def test_files_with_other_samples_are_refused_with_examples():
    with pytest.raises(InputError, match=r"1 only in chr1 \('b'\) and 1 only in chr2 \('z'\)"):
        merge_datasets([part("1", "ab", [0, 1]), part("2", "az", [0, 1])])


def test_a_y_chromosome_file_may_leave_out_women():
    merged = merge_datasets([part("Y", "c", [2], ["2"]), part("1", "abc", [0, 1, 2])])
    assert rows_of(merged)[1] == [None, None, 2] and noted(merged, "2 samples are not in this Y")
    assert list(merged.traits["phenotype"].values) == [None, None, "2"]


def test_a_sex_or_status_stated_in_any_file_is_kept():
    known = part("X", "ba", [0, 1], ["2", "1"], sex=np.array([2, 1], np.int8))
    merged = merge_datasets([part("1", "ab", [0, 1], ["-9", "0"]), known])
    assert (list(merged.cohort.samples.sex), list(merged.traits["phenotype"].values)) == ([1, 2], ["1", "2"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"status": ["2"]}, "phenotype of 'a' is '2', and '1' in chr1"),
        ({"sex": np.array([2], np.int8)}, "the sex of 'a' differs"),
        ({"kind": "expression"}, "holds genotypes and chr2 expression"),
    ],
)
def test_files_that_contradict_each_other_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        merge_datasets([part("1", "a", [0], ["1"], sex=np.array([1], np.int8)), part("2", "a", [0], **change)])
