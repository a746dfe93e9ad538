"""Small VCF, BCF and PLINK 2 files for tests."""

import shutil
import struct
import subprocess
import zlib

import numpy as np
import pytest

HEADER = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT"
DECLARATIONS = [
    *(f"##contig=<ID={name}>" for name in [*range(1, 23), "X", "Y"]),
    '##FILTER=<ID=q10,Description="">',
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
    '##FORMAT=<ID=AD,Number=R,Type=Integer,Description="">',
    '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">',
    '##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="">',
    '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">',
    '##FORMAT=<ID=GP,Number=G,Type=Float,Description="">',
]


def record(calls, keys="GT", alt="G", ref="A", filter="PASS", chrom=1, pos=100, id="."):
    """`calls` are separated by spaces."""
    return "\t".join(map(str, [chrom, pos, id, ref, alt, ".", filter, ".", keys, *calls.split(" ")]))


def vcf_text(*records, samples=None, declared=False):
    samples = samples or [f"s{index}" for index in range(records[0].count("\t") - 8)]
    lines = ["##fileformat=VCFv4.2", *(DECLARATIONS if declared else []), "\t".join([HEADER, *samples]), *records]
    return "\n".join(lines) + "\n"


def cohort_text(cohort):
    spellings = np.array(["0/0", "0/1", "1/1", "./."])[np.nan_to_num(cohort.matrix.dense(), nan=3).astype(int)]
    records = [
        record(" ".join(calls), alt=row.pop("counted_allele"), ref=row.pop("other_allele"), **row)
        for row, calls in zip(cohort.features.table.to_pylist(), spellings.T, strict=True)
    ]
    return vcf_text(*records, samples=list(cohort.samples.id), declared=True)


def bgzip_members(data, size=60_000):
    """The last one is the empty end mark."""
    members = []
    for part in [*(data[start : start + size] for start in range(0, len(data), size)), b""]:
        body = zlib.compress(part, wbits=-15) + struct.pack("<II", zlib.crc32(part), len(part))
        members.append(bytes.fromhex("1f8b08040000000000ff060042430200") + struct.pack("<H", len(body) + 17) + body)
    return members


def write_bcf(vcf):
    run_peer("bcftools", "view", vcf, "-Ob", "-o", vcf.with_suffix(".bcf"))
    return vcf.with_suffix(".bcf")


def run_peer(program, *arguments):
    """Returns what it printed."""
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    modest = [] if program == "bcftools" else ["--threads", "1", "--memory", "640"]
    return subprocess.run([program, *map(str, arguments), *modest], check=True, capture_output=True).stdout


def mutated(data, random):
    """One byte changed, added or dropped, a stretch repeated, or the end cut off."""
    at, byte = random.integers(len(data)), bytes([random.choice(list(b'\t\n\r :,./|-e0129#"\0\xffA'))])
    tails = [byte + data[at + 1 :], byte + data[at:], data[at + 1 :], data[max(0, at - 9) :], b""]
    return data[:at] + tails[random.integers(len(tails))]


def rows_of(dataset):
    """A list per variant, with None for missing."""
    values = dataset.cohort.matrix.dense().T
    return [[None if np.isnan(value) else round(float(value), 3) for value in row] for row in values]


def noted(dataset, text):
    return any(text in note for note in dataset.notes)
