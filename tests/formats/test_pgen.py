import numpy as np
import pyarrow as pa
import pytest
from pgenlib import PgenWriter

from pipelines import limits
from pipelines.data.matrix import DenseMatrix, PackedMatrix
from pipelines.errors import InputError
from pipelines.formats import pgen, pgen_matrix, streams
from pipelines.formats.variant_options import VariantFileOptions
from pipelines.formats.vcf import read_vcf
from tests.formats.variant_files import mutated, noted, record, rows_of, run_peer, vcf_text

CALLS = [[0, 1, 2, None, 1], [2, 2, 0, 1, None], [0, 0, 0, 0, 0]]
PVAR = "#CHROM\tPOS\tID\tREF\tALT\n1\t10\ta\tA\tG\nX\t20\tb\tCT\tC\n2\t30\tc\tT\t.\n"
PSAM = "#IID\tSEX\n007\t1\nNA\t2\nc\tNA\nd\t1\ne\t2\n"


def read(prefix, **options):
    return pgen.read_pgen(prefix, VariantFileOptions(**options))


@pytest.fixture
def prefix(tmp_path):
    with PgenWriter(bytes(tmp_path / "set.v1.pgen"), 5, 3, nonref_flags=False) as writer:
        writer.append_biallelic_batch(np.nan_to_num(np.array(CALLS, float), nan=-9).astype(np.int8))
    write(tmp_path / "set.v1", pvar=PVAR, psam=PSAM)
    return tmp_path / "set.v1"


def write(prefix, **texts):
    for suffix, text in texts.items():
        prefix.with_name(f"{prefix.name}.{suffix}").write_bytes(text if isinstance(text, bytes) else text.encode())


def converted(folder, text, *flags):
    (folder / "in.vcf").write_text(text)
    run_peer("plink2", "--vcf", folder / "in.vcf", *flags, "--out", folder / "out")
    return folder / "out"


def test_alt_is_counted_and_a_monomorphic_site_stays(prefix, monkeypatch):
    monkeypatch.setattr(pgen_matrix, "BLOCK_CALLS", 10)
    monkeypatch.setattr(pgen_matrix, "_BLOCKS_PER_DECODER", 1)
    dataset = read(prefix)
    features, matrix = dataset.cohort.features, dataset.cohort.matrix
    assert isinstance(matrix, PackedMatrix) and rows_of(dataset) == CALLS
    assert (features.texts("counted_allele"), features.texts("other_allele")) == (["G", "C", "0"], ["A", "CT", "T"])
    assert list(dataset.cohort.samples.id) == ["007", "NA", "c", "d", "e"]
    assert list(dataset.cohort.samples.sex) == [1, 2, 0, 1, 2]


def test_a_pvar_of_many_blocks_keeps_its_records_and_their_numbers(prefix, monkeypatch):
    monkeypatch.setattr(streams, "PIECE_BYTES", 5)
    write(prefix, pvar=("##a\n\n##Köln\n" + PVAR.replace("\tG\n", "\t<DEL>\n")).encode("latin-1"))
    assert rows_of(read(prefix)) == CALLS[1:]
    write(prefix, pvar=PVAR.replace("30", "3o"))
    with pytest.raises(InputError, match="variant 3: POS is '3o'"):
        read(prefix)


def test_a_dosage_that_only_the_last_decoder_meets_is_kept(prefix, monkeypatch):
    monkeypatch.setattr(pgen_matrix, "BLOCK_CALLS", 5)
    monkeypatch.setattr(pgen_matrix, "_BLOCKS_PER_DECODER", 1)
    dosages = [[0, 1, 2, 1, 0], [2, 2, 0, 1, 0], [0, 0.5, 0, 0, 1]]
    with PgenWriter(bytes(prefix) + b".pgen", 5, 3, nonref_flags=False, dosage_present=True) as writer:
        writer.append_dosages_batch(np.array(dosages, np.float32))
    assert rows_of(read(prefix)) == dosages


def test_psam_columns_are_found_by_name(prefix):
    rows = "".join(f"f{row} p{row} x {row % 2 + 1} F dad {'NONE' if row else 'Oslo'}\r\n" for row in range(5))
    write(prefix, psam="##made by hand\r\n#FID IID SID PHENO1 Sex PAT site\r\n" + rows)
    dataset = read(prefix)
    samples = dataset.cohort.samples
    assert (samples.family[1], samples.id[1], samples.sex[1], samples.father[1]) == ("f1", "p1", 2, "dad")
    assert {name: list(trait.values[:2]) for name, trait in dataset.traits.items()} == {
        "PHENO1": ["1", "2"],
        "site": ["Oslo", "NA"],
    }
    assert dataset.traits["PHENO1"].plink_coded


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\t", ","),
        lambda text: text.removeprefix("#").replace("\n", "\r\n"),
        lambda text: "\ufeff" + "".join('"' + line.replace("\t", '";"') + '"\n' for line in text.splitlines()),
    ],
)
def test_text_saved_by_a_spreadsheet_reads_the_same(prefix, saved):
    clean = read(prefix).cohort
    write(prefix, psam=saved(PSAM), pvar=saved(PVAR))
    cohort = read(prefix).cohort
    assert cohort.features.table == clean.features.table
    assert (list(cohort.samples.id), list(cohort.samples.sex)) == (list(clean.samples.id), list(clean.samples.sex))


def test_a_sex_that_is_not_understood_is_noted(prefix):
    assert not noted(read(prefix), "sex")
    write(prefix, psam=PSAM.replace("\t2", "\tWoman"))
    dataset = read(prefix)
    assert list(dataset.cohort.samples.sex) == [1, 0, 0, 1, 0]
    assert noted(dataset, "set.v1.psam: the sex of 2 samples is taken as unknown, as it is given as 'Woman'")


def test_a_psam_may_have_ids_alone(prefix):
    write(prefix, psam="#IID\na\nb\nc\nd\ne")
    assert list(read(prefix).cohort.samples.id) == list("abcde")


def test_a_compressed_pvar_with_meta_lines_and_filters_is_read(prefix):
    lines = zip(PVAR.splitlines(), ["FILTER\tINFO", "PASS\tPR", "q10\t.", ".\tAC=0;AF=0,1"], strict=True)
    text = '##INFO=<ID=PR,Description="a\tb">\n' + "".join(f"{line}\t{more}\n" for line, more in lines)
    prefix.with_name("set.v1.pvar").unlink()
    write(prefix, **{"pvar.zst": pa.compress(text.encode(), "zstd", asbytes=True)})
    dataset = read(prefix)
    assert rows_of(dataset) == [CALLS[0], CALLS[2]] and noted(dataset, "1 records whose FILTER")


def test_a_bim_and_fam_may_stand_in(prefix):
    for suffix in ("pvar", "psam"):
        prefix.with_name(f"set.v1.{suffix}").unlink()
    write(prefix, bim="1 a 0 10 G A\nX b 0 20 C CT\n2 c 0 30 0 T\n", fam="".join(f"f {n} 0 0 1 2\n" for n in "abcde"))
    dataset = read(prefix)
    assert (rows_of(dataset), dataset.cohort.features.texts("counted_allele")) == (CALLS, ["G", "C", "0"])


def test_multiallelic_phased_and_haploid_calls_read_like_their_vcf(tmp_path):
    records = record("0|1 2|0 1/2 2/2 ./.", alt="G,T"), record("0 1 0/1 1/1 .", chrom="X", pos=9_000_000)
    prefix = converted(tmp_path, vcf_text(*records, declared=True))
    dataset, source = read(prefix), read_vcf(tmp_path / "in.vcf", VariantFileOptions())
    assert isinstance(dataset.cohort.matrix, PackedMatrix)
    assert rows_of(dataset) == rows_of(source) == [[1, 0, 1, 0, None], [0, 1, 1, 2, None], [0, 2, 1, 2, None]]
    assert dataset.cohort.features.table == source.cohort.features.table
    skipped = read(prefix, multiallelic="skip")
    assert rows_of(skipped) == rows_of(source)[2:] and noted(skipped, "1 records with several ALT")


def test_stored_dosages_are_read_and_hard_calls_leave_out_the_uncertain(tmp_path, monkeypatch):
    monkeypatch.setattr(pgen_matrix, "BLOCK_CALLS", 4)
    records = record("0 1 2 1", "DS"), record("0.0625 0.5 1.75 .", "DS", pos=200)
    prefix = converted(tmp_path, vcf_text(*records, declared=True), "dosage=DS")
    dataset = read(prefix)
    assert isinstance(dataset.cohort.matrix, DenseMatrix) and noted(dataset, "stored dosages")
    assert rows_of(dataset) == [[0, 1, 2, 1], [0.062, 0.5, 1.75, None]]
    assert rows_of(read(prefix, prefer="genotypes")) == [[0, 1, 2, 1], [0, None, None, None]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"psam": PSAM + "f\t1\n"}, "psam lists 6 samples, and set.v1.pgen holds 5"),
        ({"pvar": PVAR[: PVAR.index("2\t30")]}, "pvar lists 2 variants, and set.v1.pgen holds 3"),
        ({"psam": PSAM.replace("#IID", "#NAME")}, "psam, line 1: the header has no column 'IID'"),
        ({"psam": PSAM.replace("SEX", "IID")}, "psam, line 1: the column name 'IID' is repeated"),
        ({"pvar": "##x\n" + PVAR.replace("\tCT", "")}, "pvar, line 4"),
        ({"pvar": PVAR.replace("20", "2o")}, "pvar, variant 2: POS is '2o'"),
        ({"pvar": PVAR.replace("\n", "\r")}, "pvar: .* its lines end in CR alone"),
        ({"pgen": b"not a pgen"}, "pgen is not a self-contained PLINK 2"),
    ],
)
def test_a_malformed_fileset_is_refused_with_the_place(prefix, files, message):
    write(prefix, **files)
    with pytest.raises(InputError, match=f"set.v1.{message}"):
        read(prefix)


def test_a_missing_companion_is_named(prefix):
    prefix.with_name("set.v1.psam").unlink()
    with pytest.raises(InputError, match=r"set.v1.psam is missing"):
        read(prefix)


def test_a_cut_pgen_is_refused(prefix):
    write(prefix, pgen=prefix.with_name("set.v1.pgen").read_bytes()[:-1])
    with pytest.raises(InputError, match=r"set.v1.pgen, variants 1 to 3: the file cannot be decoded"):
        read(prefix)


@pytest.mark.parametrize(("limit", "what"), [("MAX_SAMPLES", "samples"), ("MAX_FEATURES", "variants")])
def test_a_fileset_past_a_limit_is_refused(prefix, monkeypatch, limit, what):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=f"{what}, and the limit is 2"):
        read(prefix)


def test_a_mutated_pgen_is_read_whole_or_refused(prefix):
    data, random = prefix.with_name("set.v1.pgen").read_bytes(), np.random.default_rng(0)
    for _ in range(8):
        write(prefix, pgen=mutated(data, random))
        try:
            assert read(prefix).cohort.matrix.shape == (5, 3)
        except InputError as error:
            assert "set.v1.pgen" in str(error)


@pytest.mark.parametrize(("suffix", "text"), [("pvar", PVAR), ("psam", PSAM)])
def test_mutated_text_never_shifts_the_calls(prefix, monkeypatch, suffix, text):
    matrix, random = read(prefix).cohort.matrix, np.random.default_rng(0)
    # Only the text changes, so the decoder need not start each time.
    monkeypatch.setattr(pgen, "read_matrix", lambda path, sites, *_, **__: matrix.take_columns(sites.records))
    for _ in range(300):
        write(prefix, **{suffix: mutated(text.encode(), random)})
        try:
            dataset = read(prefix)
        except InputError as error:
            assert f"set.v1.{suffix}" in str(error)
            continue
        by_id = dict(zip(dataset.cohort.features.texts("id"), rows_of(dataset), strict=True))
        assert all(by_id.get(name, calls) == calls for name, calls in zip("abc", CALLS, strict=True))
        assert sum(dataset.cohort.samples.id == ["007", "NA", "c", "d", "e"]) >= 4
