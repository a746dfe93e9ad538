"""BCF files as bcftools and PLINK 2 write them, against the VCF that they came from."""

import gzip
import re
import struct
import subprocess

import numpy as np
import pytest

from pipelines.errors import InputError
from pipelines.formats import streams
from pipelines.formats.variant_options import VariantFileOptions
from pipelines.formats.vcf import read_vcf
from tests.formats.variant_files import bgzip_members, record, rows_of, run_peer, vcf_text, write_bcf

LONG = vcf_text(*(record("0/0 0/1 1/1", pos=pos) for pos in range(1, 301)), declared=True)
PLAIN = ["0/0", "0|1", "1/0", "1|1", "./."]
ODD = [*PLAIN, "0", "1", ".", "./1", "0|."]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("bcf")


@pytest.fixture(scope="module")
def read(folder):
    def read(data, **options):
        (folder / "calls").write_bytes(data.encode() if isinstance(data, str) else data)
        return read_vcf(folder / "calls", VariantFileOptions(**options))

    return read


@pytest.fixture(scope="module")
def convert(folder):
    """To a BCF that is not compressed."""

    def convert(text):
        (folder / "source.vcf").write_text(text)
        return gzip.decompress(write_bcf(folder / "source.vcf").read_bytes())

    return convert


def assert_same(binary, plain):
    assert (binary.format, binary.notes) == ("bcf", plain.notes)
    assert list(binary.cohort.samples.id) == list(plain.cohort.samples.id)
    assert binary.cohort.features.table.equals(plain.cohort.features.table)
    assert type(binary.cohort.matrix) is type(plain.cohort.matrix)
    np.testing.assert_allclose(binary.cohort.matrix.dense(), plain.cohort.matrix.dense(), atol=1e-6)


def first_record_at(data):
    return 9 + int.from_bytes(data[5:9], "little")


def with_header(data, change):
    text = change(data[9 : first_record_at(data)])
    return data[:5] + struct.pack("<I", len(text)) + text + data[first_record_at(data) :]


def varied_text(n_samples, dosages):
    random = np.random.default_rng(n_samples)

    def line(keys, *choices, **site):
        calls = [[random.choice(values) for values in choices] for _ in range(n_samples)]
        shortened = (":".join(call[: len(call) - (len(call) > 1 and random.random() < 0.1)]) for call in calls)
        return record(" ".join(shortened), keys, **site)

    depths = [".", "0", "4", "30"]
    records = [
        line("GT", PLAIN, id="rs1;é"),
        line("GT", ODD, chrom="X", pos=0, filter="."),
        line("GT", ["0", "1", "."], chrom="Y", pos=2**31 - 1),
        line("GT", [*ODD, "0/2", "2|1", "0/0/1", "././."], ref="att", alt="at,ctt"),
        line("GT", ["70/1", "0/70", "69", "./."], alt=",".join("A" + "C" * count for count in range(1, 71))),
        line("GT", ["0/0", "1/2"], alt="*,T"),
        *(line("GT", ["0/0"], alt=alt) for alt in (".", "<NON_REF>")),
        *(line("GT", PLAIN, filter=name) for name in ("q10", "PASS;q10")),
        line("DP", depths),
        line("DP:GT", depths, ODD),
        *(
            line("GT:AD:DP:GQ", calls, ["3,4", "."], [*depths, deepest], [".", "-1", "19", "20", deepest])
            for calls in (PLAIN, ODD)
            for deepest in ("127", "256", "65536")
        ),
        line("GT:GP", PLAIN, ["7,0,7"]).replace("\tPASS\t.\t", "\tPASS\tDB;MQ=59.5;DP=3;QD=12\t"),
    ]
    if dosages:
        records += [
            line("DS", ["0.25", "2", ".", "-0.001", "2.004"]),
            line("GT:DS:DP", ODD, ["0.125", ".", "0.9"], depths),
            line("DS", ["0.2,1.1", ".", ".,0.5"], alt="G,T"),
            line("GP:GQ", ["0.1,0.2,0.7", ".", "0,0,0", ".,.,.", "0.25,0.75", "0,40,90"], ["5", "50"]),
        ]
    kinds = [("DB", 0, "Flag"), ("MQ", 1, "Float"), ("QD", 1, "Float"), ("DP", 1, "Integer")]
    infos = [f'##INFO=<ID={key},Number={n},Type={kind},Description="a,\\",IDX=1">\n' for key, n, kind in kinds]
    return vcf_text(*records, declared=True).replace("##FILTER", "".join(infos) + "##FILTER")


@pytest.mark.parametrize("dosages", [False, True])
@pytest.mark.parametrize("n_samples", [1, 70])
@pytest.mark.parametrize("types", [{}, {"Type=Integer": "Type=Float"}, {"Type=(Integer|Float)": "Type=String"}])
def test_every_rule_gives_what_it_gives_in_a_vcf(read, convert, n_samples, dosages, types):
    text = varied_text(n_samples, dosages)
    for old, new in types.items():
        text = re.sub(old, new, text)
    data = convert(text)
    for options in ({}, {"min_gq": 20, "min_dp": 5}, {"min_dp": 200, "prefer": "genotypes", "keep_filtered": True}):
        binary, plain = read(data, **options), read(text, **options)
        assert_same(binary, plain)
        if n_samples == 1:  # more are sampled
            np.testing.assert_array_equal(binary.cohort.call_quality.histograms, plain.cohort.call_quality.histograms)


@pytest.mark.parametrize("piece", [7, 100, 1 << 22])
def test_neither_compression_nor_block_boundaries_matter(read, convert, monkeypatch, piece):
    text = varied_text(3, dosages=True)
    data, plain = convert(text), read(text)
    monkeypatch.setattr(streams, "PIECE_BYTES", piece)
    for saved in (data, gzip.compress(data), b"".join(bgzip_members(data, min(piece, 1000)))):
        assert_same(read(saved), plain)


def test_keys_and_contigs_are_numbered_by_idx_or_else_in_order(read, convert):
    keys = "".join(f'##FORMAT=<ID=K{index},Number=1,Type=Integer,Description="">\n' for index in range(200))
    text = varied_text(3, dosages=True).replace("##FILTER", keys + "##FILTER")
    data, plain = convert(text), read(text)

    def reversed_with_gaps(header):
        *lines, names, end = header.split(b"\n")
        return b"\n".join([*(line for line in lines[::-1] if b"ID=K" not in line and b"ID=2," not in line), names, end])

    assert_same(read(with_header(data, reversed_with_gaps)), plain)
    assert_same(read(with_header(data, lambda header: re.sub(rb",IDX=\d+>", b">", header))), plain)


def test_what_plink_exports_reads_alike_in_both_forms(read, folder):
    for form in ("vcf", "bcf"):
        dummy = "--dummy", 30, 50, 0.1, "acgt", "dosage-freq=0.3", "--seed", 1
        run_peer("plink2", *dummy, "--export", form, "vcf-dosage=DS", "--out", folder / "plink")
    binary, plain = (read((folder / f"plink.{form}").read_bytes()) for form in ("bcf", "vcf"))
    assert binary.cohort.features.table.equals(plain.cohort.features.table)
    # PLINK rounds the dosages of a VCF.
    np.testing.assert_allclose(binary.cohort.matrix.dense(), plain.cohort.matrix.dense(), atol=1e-3)


@pytest.mark.parametrize(
    ("keys", "call"),
    [("GT", "0|2"), ("DS", "2.1"), ("DS", "0,5"), ("GT:DS:DP", "1:1.9:."), ("GP", "10,20,70"), ("DS", "inf")],
)
def test_a_bad_call_is_refused_as_in_a_vcf(read, convert, keys, call):
    text = vcf_text(record("0/0 0/1"), record(f". {call}", keys), declared=True)
    with pytest.raises(InputError) as plain:
        read(text)
    with pytest.raises(InputError) as binary:
        read(convert(text))
    assert str(binary.value) == re.sub(r"line \d+", "record 2", str(plain.value))


@pytest.mark.parametrize(
    ("offset", "value", "message"),
    [
        (0, b"\x05", "record 1: .*do not fit its length"),
        (7, b"\x7f", "after record 0: the next record claims"),
        (8, b"\x63", "record 1: CHROM is contig 99"),
        (15, b"\xff", "record 1: POS is -"),
        (28, b"\x04", "record 1: .*another number of samples"),
        (34, b"\n", "record 1: .*garbled"),
        (34, b"\xe9", "record 1: REF is not UTF-8"),
        (40, b"\x63", "record 1: .*does not declare"),
        (42, b"\xf0", "record 1: sample 's0' .*GT must be"),
    ],
)
def test_a_damaged_record_is_refused_with_its_number(read, convert, offset, value, message):
    data = convert(LONG)
    at = first_record_at(data) + offset
    with pytest.raises(InputError, match=f"calls, {message}"):
        read(data[:at] + value + data[at + 1 :])


def test_a_cut_file_or_a_bad_header_is_refused(read, convert):
    data = convert(LONG)
    for bad, message in [
        (data[:-5], "after record 299: the file is cut short"),
        (data[:6], "header: the file is cut short"),
        (data[:200], "header: the file is cut short"),
        (data[: first_record_at(data)], "no records"),
        (b"".join(bgzip_members(data, 1000)[:-1]), "end mark is missing"),
        (b"BCF\x02\x01" + data[5:], "this is BCF 2.1"),
        (data[:8] + b"\x7f" + data[9:], "bytes of header, and the limit is"),
        (with_header(data, lambda header: header.replace(b"IDX=2>", b"IDX=1>")), "an IDX of its own"),
        (with_header(data, lambda header: header.replace(b"IDX=2>", b"IDX=999999999>")), "an IDX of its own"),
    ]:
        with pytest.raises(InputError, match=f"calls.*{message}"):
            read(bad)


def test_a_record_of_empty_alleles_is_skipped(read, convert):
    data = convert(LONG)
    shared = struct.pack("<iiiIHHI", 0, 0, 1, 0, 0, 60_000, 3) + b"\x07" * 60_001 + b"\0"
    assert len(rows_of(read(data + struct.pack("<II", len(shared), 0) + shared))) == 300


def test_a_mutated_file_is_refused_or_read_as_bcftools_reads_it(read, convert, folder):
    lines = varied_text(4, dosages=True).splitlines(keepends=True)
    data, random = convert("".join(line for line in lines if "ACCC" not in line)), np.random.default_rng(0)
    accepted = compared = 0
    for _ in range(250):
        at = random.integers(first_record_at(data) if random.random() < 0.9 else 0, len(data))
        byte = bytes([random.choice([0, 1, 2, 4, 0x11, 0x21, 0x80, 0x81, 0xF1, 0xFF, random.integers(256)])])
        changed = data[:at] + [byte + data[at + 1 :], byte + data[at:], b""][random.choice(3, p=[0.9, 0.05, 0.05])]
        try:
            binary = read(changed, min_dp=5)
        except InputError as error:
            assert str(error).startswith("calls")
            continue
        accepted += 1
        if accepted % 4 == 0 and at >= first_record_at(data):
            try:
                text = run_peer("bcftools", "view", folder / "calls")
            except subprocess.CalledProcessError:
                continue
            compared += 1
            plain = read(text, min_dp=5)
            np.testing.assert_allclose(binary.cohort.matrix.dense(), plain.cohort.matrix.dense(), atol=1e-4)
    assert 60 < accepted < 220 and compared > 12
