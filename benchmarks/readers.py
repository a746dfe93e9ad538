"""A case for each format that is read, beside a program that converts or loads it."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.case import Case, Timer
from benchmarks.inputs import Files
from benchmarks.measure import Command, measure
from benchmarks.ways import Job
from pipelines.formats.sources import Format
from pipelines.threads import thread_count

_PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1], sep='\\t', engine='pyarrow', header=int(sys.argv[2]))"
_GEO_BEFORE = "!Series_title\tSimulated\n!Sample_geo_accession\t{samples}\n!series_matrix_table_begin\n"


def _plink(program: str, flag: str, source: Path, out: Path, *output: str) -> Command:
    return [program, flag, source, *output, "--threads", thread_count(), "--out", out / "peer"]


VCF_PEERS: dict[str, Callable[[Path, Path], Command]] = {
    "plink2": lambda path, out: _plink("plink2", "--bcf" if path.suffix == ".bcf" else "--vcf", path, out),
    # Uncompressed BCF is the cheapest output that bcftools has.
    "bcftools view": lambda path, _: ["bcftools", "view", "-Ou", "--threads", thread_count(), "-o", os.devnull, path],
}


def reader_cases() -> list[Case]:
    def exported(program: str, flags: str, suffix: str) -> Callable[[Files], Path]:
        return lambda files: files.exported(files.narrow, program, flags, suffix)

    def timers(write: Callable[[Files], Path], peers: dict[str, Callable[[Path, Path], Command]]) -> dict[str, Timer]:
        return {name: lambda files, out, its=its: measure(its(write(files), out)) for name, its in peers.items()}

    def plink(program: str, flag: str, write: Callable[[Files], Path]) -> dict[str, Timer]:
        return timers(
            write, {program: lambda path, out: _plink(program, flag, path.with_suffix(""), out, "--make-bed")}
        )

    def pandas(write: Callable[[Files], Path], header: int = 0) -> dict[str, Timer]:
        return {"pandas.read_csv": lambda files, _: measure([sys.executable, "-c", _PANDAS, write(files), header])}

    def genotypes(name: str, reads: Format, write: Callable[[Files], Path], peers: dict[str, Timer]) -> Case:
        def job(files: Files) -> Job:
            return Job("association", {}, write(files), files.outcomes if reads == "vcf" else None, only_reading=True)

        return Case(f"read-{name}", job, peers, reads=reads)

    def levels(name: str, reads: Format, write: Callable[[Files], Path], peers: dict[str, Timer]) -> Case:
        def job(files: Files) -> Job:
            return Job("train", {"recipe": "linear"}, write(files), files.tissue_outcomes, only_reading=True)

        return Case(f"read-{name}", job, peers, reads=reads)

    def bed(files: Files) -> Path:
        return files.cohort

    def pgen(files: Files) -> Path:
        return files.exported(files.cohort, "plink2", "--make-pgen", ".pgen")

    ped, raw = exported("plink1.9", "--recode", ".ped"), exported("plink2", "--export A", ".raw")
    vcf = exported("plink2", "--export vcf bgz id-paste=iid", ".vcf.gz")
    bcf = exported("plink2", "--export bcf id-paste=iid", ".bcf")
    table = partial(Files.expression, name="levels.tsv")
    gct = partial(Files.expression, name="levels.gct", before="#1.2\n{genes}\t{count}\n", annotation="Description")
    geo = partial(Files.expression, name="series_matrix.txt", before=_GEO_BEFORE, after="!series_matrix_table_end\n")
    return [
        genotypes("plink1", "plink1", bed, plink("plink2", "--bfile", bed)),
        genotypes("pgen", "plink2", pgen, plink("plink2", "--pfile", pgen)),
        genotypes("ped", "ped", ped, plink("plink1.9", "--file", ped)),
        genotypes("vcf", "vcf", vcf, timers(vcf, VCF_PEERS)),
        genotypes("bcf", "vcf", bcf, timers(bcf, VCF_PEERS)),
        genotypes("genotype-table", "table", raw, pandas(raw)),
        levels("expression-table", "table", table, pandas(table)),
        levels("gct", "gct", gct, pandas(gct, header=2)),
        levels("geo", "geo", geo, {}),
    ]
