import bz2
import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines import limits
from pipelines.data.matrix import DenseMatrix, PackedMatrix
from pipelines.errors import InputError
from pipelines.formats import streams
from pipelines.formats.load import read_dataset
from pipelines.formats.variant_options import VariantFileOptions
from pipelines.formats.vcf import read_vcf
from tests.formats.variant_files import HEADER, bgzip_members, mutated, noted, record, rows_of, run_peer, vcf_text

CLEAN = vcf_text(record("0/0 0/1 1/1", id="a"), record("1/1:9 ./.:. 0/1:3", "GT:DP", pos=200, id="b"), declared=True)
CLEAN_ROWS = [[0, 1, 2], [2, None, 1]]
LONG = vcf_text(*(record("0/0 0/1 1/1", pos=pos) for pos in range(1, 301)), declared=True)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("vcf") / "calls.vcf"


@pytest.fixture(scope="module")
def read(path):
    """Takes records, or a whole file as bytes."""

    def read(*records, **options):
        path.write_bytes(records[0] if isinstance(records[0], bytes) else vcf_text(*records).encode())
        return read_vcf(path, VariantFileOptions(**options))

    return read


def test_alt_is_counted_and_hard_calls_are_packed(read):
    dataset = read(record("0/0 0/1 1/1", chrom="chr2", pos=5, id="rs1"))
    assert isinstance(dataset.cohort.matrix, PackedMatrix)
    assert rows_of(dataset) == [[0, 1, 2]]
    assert dataset.cohort.features.table.to_pylist() == [
        {"id": "rs1", "chrom": "chr2", "pos": 5, "counted_allele": "G", "other_allele": "A"}
    ]


@pytest.mark.parametrize(
    ("keys", "calls", "options", "expected", "note"),
    [
        ("GT", "0|1 1|0 1/0 1|1", {}, [1, 1, 1, 2], ""),
        ("GT", "|0|1 /1/1", {}, [1, 2], ""),
        ("GT", "./. .|. 0/0", {}, [None, None, 0], ""),
        ("GT", ".  1/1", {}, [None, None, 2], ""),
        ("GT", "0/. ./1 1|. .|0 0/1", {}, [None, None, None, None, 1], "4 half-calls"),
        ("GT", "0 1 0/1 .", {}, [0, 2, 1, None], "2 haploid calls"),
        ("GT", "0/0/1 1 0/1", {}, [None, 2, 1], "1 calls of more than two alleles"),
        ("DS", "0.25 2 . 1e-1 nan", {}, [0.25, 2, None, 0.1, None], "1 variants as dosages"),
        ("DS", "-0.001 2.004 .5", {}, [0, 2, 0.5], ""),
        ("GP", "0.1,0.2,0.7 1,0,0 . 0,0,0 .,.,. 0.25,0.75", {}, [1.6, 0, None, None, None, 1.5], "from GP"),
        ("GP", "0,40,90 3.0103,3.0103,99", {}, [0, 0.5], "from GP"),
        ("GT:GP", "0/1:7,0,7 ./.:1,1,1", {}, [1, None], ""),
        ("GT:DS", "0/1:0.8 1/1:. ./.:0.3 0/0", {}, [0.8, 2, 0.3, 0], "2 calls from the other"),
        ("GT:DS", "0/1:0.8 1/1:. ./.:0.3", {"prefer": "genotypes"}, [1, 2, 0.3], "1 calls from the other"),
        ("GT:DS", "1:0.9 0/1:0.9", {}, [1.8, 0.9], "1 haploid"),
        ("GT:DS:DP", "0/0:0.2:0 0/0:.:0", {}, [0.2, None], "1 reference calls"),
        ("GT:GQ:DP", "0/1:.:. 0/1 1/1:-1:-1", {"min_gq": 20, "min_dp": 10}, [1, 1, 2], ""),
        ("GT", "0/1 1/1", {"min_gq": 20, "min_dp": 10}, [1, 2], ""),
        ("GT:GQ", "0/1:19 0/1:20 1/1:19.9 ./.:1", {"min_gq": 20}, [None, 1, None, None], "2 calls with a GQ"),
        ("GT:DP", "0/1:9 0/1:10", {"min_dp": 10}, [None, 1], "1 calls with a DP"),
        ("GT:DP", "0/0:0 0/0:1 0/1:0 0/0:.", {}, [None, 0, 1, 0], "1 reference calls with no reads"),
        ("GT:PL:DP", f"0/0:{'255,' * 30}0:0 0/0:{'9,' * 40}0:5", {}, [None, 0], "no reads"),
        ("DP:GT", "5:0/1 7:1/1 3", {}, [1, 2, None], ""),
    ],
)
def test_a_call_is_read_by_the_stated_rule(read, keys, calls, options, expected, note):
    dataset = read(record(calls, keys), **options)
    assert rows_of(dataset) == [expected]
    assert noted(dataset, note)


@pytest.mark.parametrize(
    ("keys", "call", "cause"),
    [
        ("GT", "0/2", "names an allele"),
        ("GT", "A/G", "GT must be"),
        ("GT", "0/1x", "GT must be"),
        ("GT", "0\\1", "GT must be"),
        ("GT", "0/", "GT must be"),
        ("DS", "2.1", "from 0 to 2"),
        ("DS", "-9", "from 0 to 2"),
        ("DS", "0,5", "one number per ALT"),
        ("DS", "high", "DS must be"),
        ("GT:DS", "1:1.9", "haploid"),
        ("GP", "10,20,70", "adding up to 1"),
        ("GP", "0.25,0.25,0.25,0.25", "one probability per genotype"),
        ("GT:GQ", "0/1:good", "must be numbers"),
    ],
)
def test_a_bad_call_is_refused_with_its_line_and_sample(read, keys, call, cause):
    with pytest.raises(InputError, match=rf"calls.vcf, line 4: sample 's1' has {re.escape(repr(call))}.*{cause}"):
        read(record("0/0 0/1"), record(f". {call}", keys), min_gq=1)


def test_several_alts_become_one_variant_each(read):
    records = record("0/1 0/2 1/2 2/2 ./2", alt="G,T"), record("0/0 0/1 1/1 0/0 0/0", pos=200)
    dataset = read(*records)
    assert rows_of(dataset)[:2] == [[1, 0, 1, 0, None], [0, 1, 1, 2, None]]
    assert dataset.cohort.features.texts("counted_allele") == ["G", "T", "G"]
    assert noted(dataset, "Split 1 multi-allelic") and noted(dataset, "1 half-calls")
    skipped = read(*records, multiallelic="skip")
    assert len(skipped.cohort.features) == 1 and noted(skipped, "Skipped 1 records with several ALT")


def test_dosages_and_probabilities_follow_their_alt(read):
    dataset = read(record("0.2,1.1", "DS", "G,T"), record("0,0.1,0.2,0.3,0.4,0", "GP", "G,T"))
    assert rows_of(dataset) == [[0.2], [1.1], [0.9], [0.7]]


def test_allele_numbers_can_have_two_digits(read):
    dataset = read(record("11/1 11/11", alt=",".join("A" + "C" * count for count in range(1, 12))))
    assert [rows_of(dataset)[index] for index in (0, 10)] == [[1, 0], [1, 2]]


def test_a_split_allele_is_spelled_as_it_would_be_alone(read):
    features = read(record("1/2", ref="ATT", alt="AT,CTT")).cohort.features
    assert (features.texts("other_allele"), features.texts("counted_allele")) == (["AT", "A"], ["A", "C"])


def test_symbolic_alleles_and_gvcf_blocks_are_skipped(read):
    skipped = [record("0/0", alt=alt) for alt in (".", "*", "<DEL>", "<NON_REF>", "G]17:198982]", ".A")]
    dataset = read(*skipped, record("1/2", alt="*,T,<NON_REF>"), record("5", "DP"))
    assert (rows_of(dataset), dataset.cohort.features.texts("counted_allele")) == ([[1]], ["T"])
    assert all(noted(dataset, text) for text in ("6 records with no ALT", "2 symbolic", "1 records with none of GT"))


def test_indels_are_kept_in_upper_case_unless_only_snvs_are_wanted(read):
    records = record("0/1", ref="at", alt="a"), record("1/1", ref="c", alt="t")
    assert read(*records).cohort.features.texts("other_allele") == ["AT", "C"]
    snvs = read(*records, snvs_only=True)
    assert rows_of(snvs) == [[2]] and noted(snvs, "1 variants that are not SNVs")


def test_records_that_failed_a_filter_are_dropped_by_default(read):
    records = [record("0/1", filter=value, id=value) for value in (".", "PASS", "q10", "q10;s50")]
    dataset = read(*records)
    assert dataset.cohort.features.texts("id") == [".", "PASS"] and noted(dataset, "2 records whose FILTER")
    assert len(read(*records, keep_filtered=True).cohort.features) == 4
    with pytest.raises(InputError, match=r"no variants.*--keep-filtered"):
        read(*records[2:])


def test_format_may_change_from_row_to_row(read):
    records = record("0/1:5:30 0/1:30", "GT:DP:GQ"), record("0/1:5:30 0/1:30:5", "GT:GQ:DP"), record("0.5 1", "DS")
    assert rows_of(read(*records, min_dp=10)) == [[None, 1], [1, None], [0.5, 1]]


def test_dosages_stay_floats_and_are_hard_called_only_when_certain(read):
    cohort = read(record("0.05 0.95 1.5 1.95", "DS")).cohort
    assert isinstance(cohort.matrix, DenseMatrix)
    np.testing.assert_array_equal(cohort.genotypes().dense()[:, 0], [0, 1, np.nan, 2])
    assert isinstance(read(record("0 1.000 2 .", "DS")).cohort.matrix, PackedMatrix)


def test_long_alleles_and_ids_outside_ascii_are_kept(read):
    records = record("0/1", alt="A" + "CG" * 100, id="é"), record("0/1", id="b")
    features = read(*records).cohort.features
    assert (features.texts("id"), features.texts("counted_allele")) == (["é", "b"], ["A" + "CG" * 100, "G"])
    with pytest.raises(InputError, match="line 3: ID is not UTF-8"):
        read(vcf_text(*records).encode("latin-1"))


def test_sample_names_stay_text(read):
    names = ["007", "1e5", "NA", "fam_1_a", "José M"]
    assert list(read(vcf_text(record("0 0 0 0 0"), samples=names).encode()).cohort.samples.id) == names


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b" \t\n"),
        lambda data: b"\n" + data.replace(b"\n", b"\n\t\t\n") + b"\n",
        lambda data: data[:-1],
        lambda data: data[data.index(b"#CHROM") :],
        lambda data: data.replace(b"#CHROM\tPOS", b"#chrom\tpos"),
        lambda data: data.replace(b"\t100\t", b"\t1e+02\t"),
        lambda data: b"##source=caf\xe9\n" + data,
        gzip.compress,
        bz2.compress,
        lambda data: b"".join(bgzip_members(data, 50)),
    ],
)
def test_a_file_saved_another_way_reads_the_same(read, saved):
    dataset = read(saved(CLEAN.encode()))
    assert (rows_of(dataset), list(dataset.cohort.samples.id)) == (CLEAN_ROWS, ["s0", "s1", "s2"])
    assert list(dataset.cohort.features.positions) == [100, 200]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER.removesuffix("\tFORMAT") + "\n1\t5\t.\tA\tG\t.\t.\t.\n", "line 1: there are no sample columns"),
        (HEADER + "\ts0\n", "no records"),
        (vcf_text(record("0 0"), samples=["a", "a"]), "line 2: .* more than once: 'a'"),
        (vcf_text(record("0 0"), record("0")), "line 4: there are 10 tab-separated columns"),
        (vcf_text(record("0 0"), record("0 0 0", filter="q10")), "line 4: there are 12"),
        (vcf_text(record("0", pos="12x")), "line 3: POS is '12x'"),
        (vcf_text(record("0", pos="1.5")), "line 3: POS is '1.5'"),
        (vcf_text(record("0", ref="")), "line 3: REF is empty"),
        (vcf_text(record("0"), HEADER + "\tother", record("1")), "line 4: a header line"),
        (vcf_text(record("0/1")).replace("\t", " "), "line 2: .*separated by tabs"),
        (vcf_text(record("0/1 0/1"))[:-3], "line 3: .*cut within its last call"),
        ('{"htsget": {"format": "VCF", "urls": []}}', "line 1: expected a VCF's header"),
    ],
)
def test_a_malformed_file_is_refused_with_the_place(read, text, message):
    with pytest.raises(InputError, match=f"calls.vcf.*{message}"):
        read(text.encode())


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"absent.vcf: there is no such file"):
        read_vcf(tmp_path / "absent.vcf", VariantFileOptions())


def test_a_cut_or_damaged_stream_is_never_a_short_read(read):
    packed, members = gzip.compress(LONG.encode()), bgzip_members(LONG.encode(), 1000)
    flipped = members[4][:40] + bytes([members[4][40] ^ 1]) + members[4][41:]
    for data in (packed[:-1], packed[:-300], b"".join(members[:-1]), b"".join([*members[:4], flipped, *members[5:]])):
        with pytest.raises(InputError, match=r"calls.vcf.*cut short"):
            read(data)


@pytest.mark.parametrize("piece", [7, 100, 1000])
def test_block_boundaries_change_neither_values_nor_line_numbers(read, monkeypatch, piece):
    records = [record("0/0 0/1 1/1", pos=pos) for pos in range(1, 41)] + [record("0.5 1 2", "DS"), record("1 0 .")]
    monkeypatch.setattr(streams, "PIECE_BYTES", piece)
    for data in (vcf_text(*records).encode(), b"".join(bgzip_members(vcf_text(*records).encode(), piece))):
        assert rows_of(read(data)) == [[0, 1, 2]] * 40 + [[0.5, 1, 2], [2, 0, None]]
    with pytest.raises(InputError, match="line 46: sample 's2'"):
        read(*records, "", record("0 0 3"))


@pytest.mark.parametrize(
    ("module", "limit", "value", "what"),
    [
        (limits, "MAX_SAMPLES", 2, "samples"),
        (limits, "MAX_FEATURES", 10, "variants"),
        (limits, "MAX_STREAM_BYTES", 2000, "bytes once decompressed"),
        (streams, "MAX_LINE_BYTES", 20, "bytes in one line"),
        (streams, "MAX_HEADER_BYTES", 200, "bytes of header"),
    ],
)
def test_input_past_a_limit_is_refused_before_the_rest_is_read(read, monkeypatch, module, limit, value, what):
    monkeypatch.setattr(streams, "PIECE_BYTES", 100)
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(InputError, match=f"{what}, and the limit is"):
        read(gzip.compress(LONG.encode() + b"a bad last line\n"))


def test_progress_rises_through_several_files(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "PIECE_BYTES", 1000)
    files, reports = [tmp_path / "a.vcf", tmp_path / "b.vcf.gz"], []
    files[0].write_text(LONG)
    files[1].write_bytes(b"".join(bgzip_members(LONG.replace("\n1\t", "\n2\t").encode(), 1000)))
    read_dataset(files, on_progress=lambda *report: reports.append(report))
    shares, messages = zip(*reports, strict=True)
    assert list(shares) == sorted(shares) and 0 < shares[0] < 0.2 and shares[-1] == 1
    assert (messages[0], messages[-1]) == ("Reading a.vcf", "Reading b.vcf.gz")


def plain_python_rows(text, min_dp):
    """The twin of the kernel, for GT, DS and DP. Raises on what it does not understand."""
    lines = [line.rstrip("\t\r ").split("\t") for line in text.split("\n") if line.strip() and line[:2] != "##"]
    rows = []
    for fields in lines[1:]:
        assert len(fields) == len(lines[0])
        alts, keys = fields[4].split(","), fields[8].upper().split(":")
        if fields[6] in ("PASS", ".", "") and {"GT", "DS"} & set(keys):
            calls = [dict(zip(keys, call.split(":"), strict=False)) for call in fields[9:]]
            rows += [
                [plain_python_call(call, allele, len(alts), min_dp) for call in calls]
                for allele, alt in enumerate(alts, 1)
                if alt.isalnum() or alt == "-"
            ]
    return np.array(rows, float)


def plain_python_call(call, allele, n_alts, min_dp):
    alleles = re.split("[/|]", re.sub("^[/|]", "", call.get("GT") or "."))
    indices = [int(index) for index in alleles if index != "."]
    assert all(0 <= index <= n_alts for index in indices)
    if len(alleles) > 2 and indices:
        return np.nan
    value = 2 * indices.count(allele) / len(alleles) if len(indices) == len(alleles) else np.nan
    reference = not any(indices)
    if call.get("DS", "") not in ("", ".") and (dosage := call["DS"].split(",")[allele - 1]) not in ("", "."):
        value, reference = min(2, max(0, float(dosage) * (2 if len(alleles) == len(indices) == 1 else 1))), False
    depth = call.get("DP", "").split(",")[0]
    if np.isnan(value) or not re.fullmatch(r"-?\.?\d[\d.e-]*", depth) or not (min_dp or depth.strip("0.") == ""):
        return value
    return np.nan if 0 <= float(depth) < min_dp or (float(depth) == 0 and reference) else value


@given(st.integers(1, 70), st.integers(0, 2**32), st.sampled_from([0, 8]))
def test_the_kernel_agrees_with_plain_python(read, n_samples, seed, min_dp):
    random = np.random.default_rng(seed)
    simple = ["0/0", "0|1", "1/0", "1|1", "./."]
    odd = [*simple, "0", "1", ".", "./1", "0/2", "2|1", "0/0/1"]
    deep = [f"{call}:{'12,' * length}0:{depth}" for call in odd for length in (1, 14) for depth in (0, 7, 108, ".")]
    records = [
        record(" ".join(random.choice(calls, n_samples)), keys, alt)
        for calls, keys, alt in [(simple, "GT", "G"), (odd, "GT", "G,T"), (deep + odd, "GT:AD:DP", "G,T")]
    ]
    matrix = read(*records, min_dp=min_dp).cohort.matrix
    np.testing.assert_array_equal(matrix.dense().T, plain_python_rows(vcf_text(*records), min_dp))
    np.testing.assert_array_equal(matrix.stored, matrix.compact().stored)


@pytest.mark.parametrize(("dosages", "min_dp"), [(True, 10), (False, 0)])
def test_a_mutated_vcf_is_refused_or_read_as_it_now_stands(read, dosages, min_dp):
    records = [
        record("0/0 0|1 1/1 ./. 1/0"),
        record("0/0:0 0/1:12 1/2:30 2:9 ./.:.", "GT:DP", "G,T"),
        record("0/0:0.05 0/1:1.25 1/1:1.9e0 1:0.9 0/1:.", "GT:DS"),
        record("1/1 0/1 0/0 0/0 1/1"),
    ]
    if not dosages:
        records[2] = record("0/0:7,0:7 0/0:0,0:0 0|1:5,5:10 ./.:.:. 1/1:0,31:31", "GT:AD:DP")
    data, random, accepted = vcf_text(*records).encode(), np.random.default_rng(0), 0
    for _ in range(500):
        changed = mutated(data, random)
        try:
            values = read(changed, min_dp=min_dp).cohort.matrix.dense().T
        except InputError as error:
            assert str(error).startswith("calls.vcf")
            continue
        accepted += 1
        expected = plain_python_rows(changed.decode("latin-1"), min_dp)
        np.testing.assert_allclose(values, expected, atol=1e-6, err_msg=repr(changed))
    assert 50 < accepted < 450


def test_the_exome_gives_the_reference_counts(shared_data):
    def read(**options):
        return read_vcf(shared_data / "vcf" / "hapmap_exome_chr22.vcf.gz", VariantFileOptions(**options))

    everything = read(keep_filtered=True)
    assert noted(everything, "Read 1,011 records") and noted(everything, "Split 40 multi-allelic")
    assert noted(read(), f"Skipped {1011 - 948} records whose FILTER")
    missing = np.isnan(read(snvs_only=True, multiallelic="skip").cohort.matrix.dense())
    assert (missing.shape, missing.sum()) == ((22, 845), 113)
    missing = np.isnan(read(snvs_only=True, multiallelic="skip", min_dp=10, min_gq=20).cohort.matrix.dense())
    assert (missing.sum(), (missing.mean(0) <= 0.02).sum(), (missing.mean(0) <= 0.1).sum()) == (1462, 612, 711)


def test_every_exome_call_agrees_with_htslib(shared_data):
    path, expected, n_missing = shared_data / "vcf" / "hapmap_exome_chr22.vcf.gz", [], 0
    for line in run_peer("bcftools", "query", "-f", r"%ALT[ %GT/%DP]\n", path).decode().splitlines():
        alts, *calls = line.split()
        numbers = np.array([re.split("[/|]", call.replace(".", "-1")) for call in calls], int)
        alleles, depths = numbers[:, :2], numbers[:, 2]
        missing = (alleles < 0).any(axis=1)
        n_missing += missing.sum()
        missing |= (depths == 0) & (alleles == 0).all(axis=1)
        expected += [np.where(missing, np.nan, (alleles == alt + 1).sum(axis=1)) for alt in range(alts.count(",") + 1)]
    assert n_missing == 266
    values = read_vcf(path, VariantFileOptions(keep_filtered=True)).cohort.matrix.dense()
    np.testing.assert_array_equal(values.T, expected)
