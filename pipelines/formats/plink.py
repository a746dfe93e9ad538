"""PLINK 1 filesets (.bed, .bim, .fam). The counted allele is column 5 of the .bim."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from pipelines.data.cohort import Cohort, Samples, as_texts
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.features import SCHEMA, Features
from pipelines.data.matrix import PackedMatrix
from pipelines.data.training import Labels
from pipelines.formats.text import read_columns
from pipelines.threads import blocks, in_threads

BED_MAGIC = b"\x6c\x1b\x01"


def read_plink(prefix: Path) -> Dataset:
    fam = read_columns(Path(f"{prefix}.fam"), ["family", "id", "father", "mother", "sex", "phenotype"]).to_pydict()
    bim = read_columns(Path(f"{prefix}.bim"), ["chrom", "id", "cm", "pos", "counted_allele", "other_allele"])
    sex = np.array([{"1": 1, "2": 2}.get(value, 0) for value in fam["sex"]], np.int8)
    samples = Samples(sex=sex, **{name: as_texts(fam[name]) for name in ("id", "family", "father", "mother")})
    packed = np.memmap(f"{prefix}.bed", np.uint8, "r", len(BED_MAGIC), (bim.num_rows, (len(samples) + 3) // 4))
    cohort = Cohort(samples, Features(bim.select(SCHEMA.names).cast(SCHEMA)), PackedMatrix.of(packed, len(samples)))
    status = Trait(as_texts(fam["phenotype"]), f"{prefix.name}.fam", plink_coded=True, in_data=True)
    return Dataset(cohort, {"phenotype": status}, format="plink1")


def write_plink(prefix: Path, cohort: Cohort, labels: Labels | None = None) -> None:
    matrix = cohort.matrix
    write_bed(
        prefix,
        in_threads(
            lambda block: matrix.take_columns(block).hard_calls().compact().stored,
            blocks(len(cohort.features), matrix.block_size),
        ),
    )
    write_bim(prefix, cohort.features)
    write_fam(prefix, cohort.samples, labels)


def write_bed(prefix: Path, packed_blocks: Iterable[NDArray[np.uint8]]) -> None:
    with Path(f"{prefix}.bed").open("wb") as file:
        file.write(BED_MAGIC)
        file.writelines(block.data for block in packed_blocks)


def write_bim(prefix: Path, features: Features) -> None:
    table = features.table.select(["chrom", "id", "pos", "counted_allele", "other_allele"])
    table = table.add_column(2, "cm", pa.array(np.zeros(len(features), np.int8)))
    options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none", batch_size=1 << 15)
    csv.write_csv(table, f"{prefix}.bim", options)


def write_fam(prefix: Path, samples: Samples, labels: Labels | None = None) -> None:
    status = np.full(len(samples), -9) if labels is None else np.where(labels < 0, -9, labels + 1)
    rows = zip(samples.family, samples.id, samples.father, samples.mother, samples.sex, status, strict=True)
    Path(f"{prefix}.fam").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), "utf-8")
