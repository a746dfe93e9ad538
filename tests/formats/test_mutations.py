"""Damaged files give an `InputError`, or differ from the sound file only where the damage is."""

import gzip
import io
import random
from collections import Counter

import openpyxl
import pytest

from pipelines.data.roles import Roles, assign_roles
from pipelines.errors import InputError
from pipelines.formats.load import read_upload

ROUNDS = 120
IDS = [f"p{number}" for number in range(11, 99, 11)]
CALLS = [[(row * (column % 2 + 1) + column) % 3 for column in range(5)] for row in range(8)]
SNPS = [f"rs{number}" for number in range(722, 777, 11)]
LETTERS = ["GG", "AG", "AA"]
JUNK = [*(bytes([byte]) for byte in b'\t\n ,;"#-.019AGNe_\0\xff'), b"", b"NA", b"1e999", "²é".encode()]


def table(rows, delimiter="\t"):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows).encode()


def by_sample(cell):
    return [
        (row, name, [cell(call) for call in calls]) for row, (name, calls) in enumerate(zip(IDS, CALLS, strict=True))
    ]


def by_feature(cell):
    return [(name, [cell(calls[column]) for calls in CALLS]) for column, name in enumerate(SNPS)]


def workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


def level(call):
    return 5.25 + call


PEOPLE = [["f", name, 0, 0, 1, 1 + row % 2] for row, name in enumerate(IDS)]
PLACES = [[1, name, 0, 100 + column] for column, name in enumerate(SNPS)]
STATUS = [["IID", "label", "age"], *([name, ["control", "case"][row % 2], 40 + row] for row, name in enumerate(IDS))]
PLINK = {
    "c.bed": b"\x6c\x1b\x01" + bytes(range(100, 200, 10)),
    "c.bim": table([*place, "A", "G"] for place in PLACES),
    "c.fam": table(PEOPLE, " "),
}
PED = {
    "c.ped": table(([*PEOPLE[row], *"".join(calls)] for row, _, calls in by_sample(LETTERS.__getitem__)), " "),
    "c.map": table(PLACES),
}
GENES = [[name, *values] for name, values in by_feature(level)]
TABLES = {
    "g.tsv": table([["id", *SNPS, "Class"], *([name, *calls, row % 2] for row, name, calls in by_sample(int))]),
    "l.csv": table([["id", *SNPS], *([name, *calls] for _, name, calls in by_sample(LETTERS.__getitem__))], ","),
    "c.raw": table(
        [
            ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE", *(f"{name}_A" for name in SNPS)],
            *([*PEOPLE[row], *calls] for row, _, calls in by_sample(int)),
        ],
        " ",
    ),
    "c.traw": table(
        [
            ["CHR", "SNP", "(C)M", "POS", "COUNTED", "ALT", *IDS],
            *([*place, "A", "G", *calls] for place, (_, calls) in zip(PLACES, by_feature(int), strict=True)),
        ]
    ),
    "e.csv": table([["gene", *IDS], *GENES], ","),
    "e.gz": gzip.compress(table([["gene", *IDS], *GENES]), mtime=0),
    "e.gct": table([["#1.2"], [5, 8], ["Name", "Description", *IDS], *([row[0], "na", *row[1:]] for row in GENES)]),
    "geo.txt": table(
        [
            ["!Sample_geo_accession", *IDS],
            ["!Sample_characteristics_ch1", *(f'"status: {row[1]}"' for row in STATUS[1:])],
            ["!series_matrix_table_begin"],
            ["ID_REF", *IDS],
            *GENES,
            ["!series_matrix_table_end"],
        ]
    ),
}
CASES = {
    **dict.fromkeys(PLINK, PLINK),
    **dict.fromkeys(PED, PED),
    **{name: {name: content} for name, content in TABLES.items()},
    "p.csv": {**PLINK, "p.csv": table(STATUS, ",")},
    "p.txt": {**PLINK, "p.txt": table((["f", *row[:2]] for row in STATUS[1:]), " ")},
    "p.xlsx": {**PLINK, "p.xlsx": workbook(STATUS)},
}


def mutate(content, generator):
    at = generator.randrange(len(content))
    return (
        content[:at]
        if generator.random() < 0.1
        else content[:at] + generator.choice(JUNK) + content[at + generator.randrange(2) :]
    )


def facts(folder, files):
    """The value of each sample and feature, and each known label."""
    for name, content in files.items():
        # A new file each time: the last one may still be mapped.
        (folder / name).unlink(missing_ok=True)
        (folder / name).write_bytes(content)
    subjects = assign_roles(read_upload([folder / name for name in files]), Roles(), need_labels=False)
    cohort = subjects.cohort
    found = {
        (sample, "label"): label for sample, label in zip(cohort.samples.id, subjects.labels, strict=True) if label >= 0
    }
    for sample, row in zip(cohort.samples.id, cohort.matrix.dense().tolist(), strict=True):
        found |= {
            (sample, feature): str(value) for feature, value in zip(cohort.features.texts("id"), row, strict=True)
        }
    return found


@pytest.mark.parametrize("name", CASES)
def test_one_damaged_byte_is_refused_or_changes_only_its_own_place(tmp_path, name):
    files, generator, outcomes = CASES[name], random.Random(name), Counter()
    sound = facts(tmp_path, files)
    for _ in range(ROUNDS):
        damaged = mutate(files[name], generator)
        try:
            found = facts(tmp_path, {**files, name: damaged})
        except InputError:
            outcomes["refused"] += 1
            continue
        outcomes["read"] += 1
        changed = [key for key in found.keys() & sound.keys() if found[key] != sound[key]]
        # A byte of a .bed holds four calls of one variant; elsewhere it is part of one cell.
        assert len(changed) <= (4 if name == "c.bed" else 1), damaged
    assert outcomes["refused"] and outcomes["read"]
