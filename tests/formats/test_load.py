import shutil
import subprocess
import sys

import openpyxl
import pytest

from pipelines.errors import InputError
from pipelines.formats.load import read_dataset, read_upload
from pipelines.formats.options import ReadOptions

FILESET = {"c.bed": b"\x6c\x1b\x01\x08", "c.bim": "1 rs1 0 5 A G\n", "c.fam": "f a 0 0 1 1\ng b 0 0 2 2\n"}
SECOND = {"d.bed": b"\x6c\x1b\x01\x0b", "d.bim": "2 rs2 0 5 A G\n", "d.fam": "g b 0 0 2 2\nf a 0 0 1 1\n"}
AGES = "IID,age\nb,50\na,40\n"
MATRIX = ",a,b\n" + "".join(f"g{row},1.5,{row}\n" for row in range(9))
VCF = (
    "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\n"
    "1\t5\trs1\tG\tA\t.\t.\t.\tGT\t1/1\t0/1\n"
)


@pytest.fixture
def write(tmp_path):
    def run(files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [tmp_path / name for name in files]

    return run


@pytest.mark.parametrize(
    ("files", "format_name"),
    [
        (FILESET, "plink1"),
        ({**FILESET, "c.log": "PLINK", "sites.txt": "IID site\na x\nb y\n"}, "plink1"),
        ({"c.ped": "f a 0 0 1 1 A A\ng b 0 0 2 2 A G\n", "c.map": "1 rs1 0 5\n"}, "ped"),
        ({"c.vcf": VCF, "c.vcf.tbi": b"\0"}, "vcf"),
        ({"calls": VCF}, "vcf"),
        ({"c.raw": "FID IID PAT MAT SEX PHENOTYPE rs1_A\nf a 0 0 1 1 2\ng b 0 0 2 2 1\n"}, "table"),
        ({"x.csv": MATRIX}, "table"),
    ],
)
def test_an_upload_is_sorted_into_data_and_phenotypes(write, files, format_name):
    dataset = read_upload(write({"more.csv": AGES, **files}))
    assert (dataset.format, dataset.traits["age"].values.tolist()) == (format_name, ["40", "50"])


def test_a_relationship_matrix_in_an_upload_gives_relatives(write):
    relatives = read_upload(write({**FILESET, "k.rel": "1\n0.5\t1\n", "k.rel.id": "g b\nf a\n"})).relatives
    assert (relatives.first.tolist(), relatives.second.tolist(), relatives.kinship.tolist()) == ([0], [1], [0.25])


def test_files_per_chromosome_are_aligned_by_id(write, tmp_path):
    files = write({**SECOND, **FILESET})
    for dataset in read_upload(files), read_dataset([tmp_path / "d", tmp_path / "c.bed"]):
        assert dataset.cohort.matrix.dense().tolist() == [[2, 1], [1, 0]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "No data file"),
        ({**FILESET, "d.bim": "x"}, r"d\.bed is missing"),
        ({"c.pgen": b"", "c.psam": ""}, r"c\.pvar is missing"),
        ({"c.ped": "x"}, r"c\.map is missing"),
        ({**FILESET, "k.rel": "1\n"}, r"its \.id file is missing"),
        ({**FILESET, "paper.pdf": b"%PDF\xff\xfe"}, r"paper\.pdf, line 1: this is not UTF-8"),
        ({**FILESET, "README": "These are our files.\n"}, "README: "),
        ({**FILESET, "c.ped": "x", "c.map": "x"}, "two formats"),
        ({"c.zip": b"PK"}, r"\.zip files are not read"),
        ({"x.csv": MATRIX, "y.csv": MATRIX}, "could be the data"),
    ],
)
def test_an_incomplete_or_unusable_upload_is_refused(write, files, message):
    with pytest.raises(InputError, match=message):
        read_upload(write(files))


def test_an_upload_does_not_reach_for_files_beside_it(write):
    with pytest.raises(InputError, match=r"c\.fam is missing"):
        read_upload(write(FILESET)[:2])


def test_a_path_that_is_no_data_is_refused(write, tmp_path):
    write(FILESET)
    for data, phenotypes, message in [("x", None, "no such file"), (".", None, "folder"), ("c", "p", "no such file")]:
        with pytest.raises(InputError, match=message):
            read_dataset(tmp_path / data, phenotypes and tmp_path / phenotypes)


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")
def test_a_plink_2_prefix_is_found(write, tmp_path):
    write(FILESET)
    command = ["plink2", "--bfile", "c", "--make-pgen", "--memory", "640", "--out", "p"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert read_dataset(tmp_path / "p").cohort.matrix.dense().tolist() == [[2], [1]]


def test_hard_calls_are_read_and_stored_without_numba_or_pandas(write, tmp_path):
    write({**FILESET, "v.vcf": VCF, "p.ped": "f a 0 0 1 1 A A\n", "p.map": "1 rs1 0 5\n"})
    script = """
import sys
from pathlib import Path
from pipelines.formats.load import read_dataset
from pipelines.formats.store import save_dataset
for name in sys.argv[1:]:
    save_dataset(read_dataset(Path(name)), Path(name + "-stored"))
print({"numba", "pandas"} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, *(tmp_path / name for name in ("c.bed", "v.vcf", "p.ped"))]
    assert subprocess.run(command, check=True, capture_output=True, text=True).stdout == "set()\n"


def test_the_sheets_of_a_workbook_are_chosen_by_name(write, tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "study.xlsx"
    for title, text in (("Draft", "IID,age\na,1\n"), ("Levels", MATRIX), ("People", AGES)):
        sheet = book.create_sheet(title)
        for line in text.splitlines():
            sheet.append(line.split(","))
    book.save(path)
    dataset = read_dataset(path, path, ReadOptions(sheet="levels", phenotype_sheet="People"))
    assert dataset.cohort.matrix.shape == (2, 9) and list(dataset.traits["age"].values) == ["40", "50"]
    bed = write(FILESET)[0]
    assert (
        "study.xlsx: read the sheet 'Draft' of 'Sheet', 'Draft', 'Levels', 'People'." in read_dataset(bed, path).notes
    )
    with pytest.raises(InputError, match="no sheet 'Cases'; the sheets are 'Sheet', 'Draft'"):
        read_dataset(bed, path, ReadOptions(phenotype_sheet="Cases"))
    with pytest.raises(InputError, match="--phenotype-sheet for the phenotype table"):
        read_dataset(bed, path, ReadOptions(sheet="People"))
