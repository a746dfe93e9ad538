import gzip
import re

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines import limits
from pipelines.errors import InputError
from pipelines.formats.columns import read_columns
from pipelines.formats.text import cells_of, open_table
from tests.formats.variant_files import bgzip_members

CLEAN = {"id": ["007", "b"], "age": ["41", "52"], "site": ["x", "y"]}


def read(tmp_path, content, name="t.txt", names=None):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_columns(tmp_path / name, names).to_pydict() if names else headed_columns(tmp_path / name)


def headed_columns(path):
    table = open_table(path)
    table.check_names(table.header)
    rows = [cells_of(row) for _, row in table.body()]
    return {name: [row[place] for row in rows] for place, name in enumerate(table.header)}


@pytest.mark.parametrize(
    "text",
    [
        "id\tage\tsite\r\n007\t41\tx\r\nb\t52\ty\r\n\r\n",
        "id,age,site\r007,41,x\rb,52,y",
        "\ufeffid,age,site  \n007 , 41,x \nb,52,y\n\n",
        "id;age;site\n007;41;x\nb;52;y\n",
        "  id   age site\n 007    41    x\n   b \t  52    y\n",
        '"id","age","site"\n"007" ,"41", "x"\n"b",52,y\n',
        '"id" "age" "site"\n"007" 41 "x"\n"b" 52 "y"\n',
        "id,age,site,\n007,41,x,\nb,52,y,\n",
        "\nid,age,site\n,,\n007,41,x\n\nb,52,y\n,,\n",
        "Our study,,\nExported,2024-01-01,\n,,\nid,age,site\n007,41,x\nb,52,y\n",
        "The samples of our second study\nid age site\n007 41 x\nb 52 y\n",
        "## made by a script\n# on a Monday\nid\tage\tsite\n007\t41\tx\nb\t52\ty\n",
        "id  age site\n--- --- ----\n007 41  x\nb   52  y\n",
        "sep=;\nid;age;site\n007;41;x\nb;52;y\n",
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    assert read(tmp_path, text) == CLEAN


def test_an_empty_field_does_not_shift_columns(tmp_path):
    for delimiter in "\t,":
        text = "id,age,site\na,,x\nb,52,\n".replace(",", delimiter)
        assert read(tmp_path, text) == {"id": ["a", "b"], "age": ["", "52"], "site": ["x", ""]}


def test_a_header_may_start_with_a_hash(tmp_path):
    assert read(tmp_path, "#IID\tage\na\t1\n") == {"#IID": ["a"], "age": ["1"]}


@pytest.mark.parametrize("corner", ["", ","])
def test_row_names_need_no_header_cell(tmp_path, corner):
    assert read(tmp_path, corner + "u,v\na,AA,AG\nb,NA,GG\n") == {"": ["a", "b"], "u": ["AA", "NA"], "v": ["AG", "GG"]}


@given(st.lists(st.tuples(*[st.text('ab ,;"\n\té', max_size=6)] * 2), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_quoted_fields_hold_any_text(tmp_path_factory, rows, delimiter):
    rows = [("r", *(re.sub(r"\n\s*", "\n", f"x{cell}x") for cell in row)) for row in rows]
    lines = [delimiter.join('"' + cell.replace('"', '""') + '"' for cell in row) for row in [("id", "u", "v"), *rows]]
    table = read(tmp_path_factory.mktemp("quoted"), "\n".join(lines))
    assert list(zip(*table.values(), strict=True)) == rows


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv"])
@pytest.mark.parametrize("codec", ["gzip", "bz2", "zstd", None])
def test_the_content_and_not_the_name_tells_the_compression(tmp_path, codec, name):
    with pa.output_stream(tmp_path / "packed", codec) as file:
        file.write(b"id,age,site\n007,41,x\nb,52,y\n")
    assert read(tmp_path, (tmp_path / "packed").read_bytes(), name) == CLEAN


def test_bgzip_that_was_cut_between_two_members_is_refused(tmp_path):
    members = bgzip_members(b"id,age,site\n007,41,x\nb,52,y\n", 21)
    assert read(tmp_path, b"".join(members), "t.csv.gz") == CLEAN
    with pytest.raises(InputError, match=r"t\.csv\.gz: the file is cut short"):
        read(tmp_path, members[0], "t.csv.gz")


def test_gzip_of_several_members_is_read_and_a_cut_one_refused(tmp_path):
    packed = gzip.compress(b"id,age,site\n007,41,x\n") + gzip.compress(b"b,52,y\n")
    assert read(tmp_path, packed, "t.csv.gz") == CLEAN
    with pytest.raises(InputError, match=r"t\.csv\.gz.*file is whole"):
        read(tmp_path, packed[:-6], "t.csv.gz")


def test_a_workbook_reads_as_the_text_file(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in [["Our study"], [], list(CLEAN), ["007", 41.0, "x"], ["b", 52, " y"]]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert headed_columns(tmp_path / "t.xlsx") == CLEAN
    with pytest.raises(InputError, match=r"cannot be read as an \.xlsx"):
        read(tmp_path, "id,age\na,1\n", "text.xlsx")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,age,site\na,1,x\n\nb,2\nc,3,y\n", "line 4: 2 field.*line 1 has 3"),
        ("id,age,site\na,1,x\nb,2,y,z\n", "line 3: 4 field"),
        ("id,age,age\na,1,2\n", "line 1: the column name 'age' is repeated"),
        ("id,age\n", "no data rows"),
        (" \n", "empty"),
        ('id,age\na,"1\nb,2\n', "line 2: a quoted field"),
        ("id,site\na,Köln\n".encode("latin-1"), "line 2: this is not UTF-8"),
        ("id,site\na,x\n".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_a_damaged_table_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "text",
    ["007\t41\tx\nb\t52\ty\n", "\ufeff007 41 x\r\nb 52 y\r\n", "007\t41\tx \nb\t52\ty\n", "007 41 x\nb  52\ty\n"],
)
def test_given_names_make_the_first_line_a_row(tmp_path, text):
    assert read(tmp_path, text, names=list(CLEAN)) == CLEAN


def test_text_past_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 1000)
    with pytest.raises(InputError, match="limit is 1,000"):
        read(tmp_path, gzip.compress(b"id,age\n" + b"a,1\n" * 10_000), "t.csv.gz")
