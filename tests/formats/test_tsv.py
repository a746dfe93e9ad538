import csv
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines.formats.tsv import Coded, Rounded, write_tsv


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Writes columns and reads them back as texts with Python's own parser."""
    path = tmp_path_factory.mktemp("tsv") / "table.tsv"

    def write(**columns):
        write_tsv(path, columns)
        with path.open(newline="", encoding="utf-8") as file:
            header, *rows = csv.reader(file, delimiter="\t")
        return {name: [row[index] for row in rows] for index, name in enumerate(header)}

    return write


def test_rounded_floats_are_spelled_like_printf(written):
    random = np.random.default_rng(0)
    values = np.concatenate(
        [
            random.normal(size=50_000) * 10.0 ** random.integers(-8, 9, 50_000),
            random.integers(1, 0x7FF0 << 48, 50_000).view(np.float64),
            [float(f"{digits}e{power}") for power in range(-323, 308) for digits in (1, 9.999994, 9.999996)],
            [0.0, 5e-324, 1.7976931348623157e308, 120_000, np.inf, -np.inf],
        ]
    )
    assert written(x=Rounded(values))["x"] == [f"{value:g}" for value in values]


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-(10**9), 10**9), min_size=1))
def test_integers_are_exact(written, values):
    table = written(numpy=np.array(values), arrow=pa.array([0, *values])[1:], plain=values)
    assert table["numpy"] == table["arrow"] == table["plain"] == list(map(str, values))


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_other_floats_keep_every_digit(written, values):
    assert list(map(float, written(x=np.array(values))["x"])) == values


@given(st.lists(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0=+-@")), min_size=1))
def test_any_text_comes_back(written, texts):
    texts = ["a" + text for text in texts]
    chunked = pa.chunked_array([texts[:1], texts[1:]], pa.string())
    table = written(plain=texts, chunked=chunked, coded=Coded(np.arange(len(texts)), texts))
    assert table["plain"] == table["chunked"] == table["coded"] == texts


def test_missing_values_are_empty_cells(written):
    table = written(
        a=["x", None], b=np.array([0.5, np.nan]), c=Rounded(np.array([0.5, np.nan])), d=[1, None], e=[None] * 2
    )
    assert [cells[1] for cells in table.values()] == [""] * 5


def test_formulas_are_defused_but_numbers_and_dashes_are_not(written):
    texts = ["=1+1", "@SUM(A1)", "+x", "-2+3", "\t=1", "-", "-9", "+1.5e3", "a=b"]
    expected = ["'" + text for text in texts[:5]] + texts[5:]
    for text, cell in zip(texts, expected, strict=True):
        assert written(id=[text], n=[1])["id"] == [cell]
    assert list(written(**{"=name": [1]})) == ["'=name"]


def test_rows_stay_in_order_across_blocks(written):
    numbers = np.arange(150_000)
    table = written(n=numbers, text=pa.chunked_array([part.astype(str) for part in np.array_split(numbers, 7)]))
    assert table["n"] == table["text"] == list(map(str, numbers))


def test_a_table_without_rows_has_its_header(written):
    assert written(a=[], b=np.empty(0), c=Coded(np.empty(0, int), [])) == {"a": [], "b": [], "c": []}


def test_columns_of_different_lengths_are_refused(written):
    with pytest.raises(ValueError, match="differ in length"):
        written(a=[1], b=Rounded(np.zeros(2)))


def test_lists_and_arrays_are_written_without_pandas(tmp_path):
    script = """
import sys, pathlib, numpy as np
from pipelines.formats.tsv import write_tsv
columns = {"a": ["x", None], "b": np.array(["y", "=z"], object), "c": np.array([0.5, np.nan]), "d": [1, 2]}
write_tsv(pathlib.Path(sys.argv[1]), columns)
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "t.tsv"], check=True)
    assert (tmp_path / "t.tsv").read_text() == "a\tb\tc\td\nx\ty\t0.5\t1\n\t'=z\t\t2\n"
