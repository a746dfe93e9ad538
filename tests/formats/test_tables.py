import cProfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pipelines import limits
from pipelines.data.matrix import PackedMatrix
from pipelines.data.roles import Roles, assign_roles
from pipelines.errors import InputError
from pipelines.formats import text as text_module
from pipelines.formats.load import read_dataset
from pipelines.formats.options import ReadOptions

NAN = np.nan
GEO = """!Series_title\t"A "quoted" study"
!Sample_title\t"first"\t"second"\t"third"
!Sample_geo_accession\t"GSM1"\t"GSM2"\t"GSM3"
!Sample_characteristics_ch1\t"diagnosis: autism"\t"age: 7"\t"Diagnosis: control"
!Sample_characteristics_ch1\t"age: 5"\t"diagnosis: control"\t""
!Sample_label_ch1\t"Biotin"\t"Biotin"\t"Biotin"
!Sample_platform_id\t"GPL1"\t"GPL1"\t"GPL1"
!series_matrix_table_begin
"ID_REF"\t"GSM2"\t"GSM1"\t"GSM3"
"1007_s_at"\t1.5\t\t3
7892501\t4\tnull\t
!series_matrix_table_end
"""


@pytest.fixture
def read(tmp_path):
    """Lines of the table may be separated by a bar."""

    def run(text, phenotypes=None, **options):
        (tmp_path / "t.txt").write_text(text.replace(" | ", "\n"))
        if phenotypes:
            (tmp_path / "p.txt").write_text(phenotypes.replace(" | ", "\n"))
        return read_dataset(tmp_path / "t.txt", phenotypes and tmp_path / "p.txt", ReadOptions(**options))

    return run


def check(dataset, samples, features, values, kind="variant"):
    cohort = dataset.cohort
    assert (cohort.samples.id.tolist(), cohort.features.texts("id")) == (samples.split(), features.split())
    assert cohort.features.kind == kind
    np.testing.assert_array_equal(cohort.matrix.dense(), np.array(values, np.float32))


def test_gametes_samples_are_named_by_row_and_the_class_is_no_feature(read):
    dataset = read("N0\tClass\tM0P0 | 0\t1\t2 | 1\t0\t0")
    check(dataset, "1 2", "N0 M0P0", [[0, 2], [1, 0]])
    assert isinstance(dataset.cohort.matrix, PackedMatrix)
    assert assign_roles(dataset, Roles()).labels.tolist() == [1, 0]
    assert "names no alleles" in dataset.notes[-1]


def test_raw_columns_count_the_allele_after_the_last_underscore(read):
    dataset = read(
        "FID IID PAT MAT SEX PHENOTYPE 1_5_A_G_G rs2_T(/C) rs2_HET | f 007 0 0 2 1 2 NA NA | f b 0 0 1 0 0 1 1"
    )
    check(dataset, "007 b", "1_5_A_G rs2", [[2, NAN], [0, 1]])
    features = dataset.cohort.features
    assert (features.texts("counted_allele"), features.texts("other_allele")) == (["G", "T"], ["0", "C"])
    assert dataset.traits["phenotype"].plink_coded


@pytest.mark.parametrize(
    "text",
    [
        "CHR\tSNP\t(C)M\tPOS\tCOUNTED\tALT\tf_a\tg_b | 1\trs1\t0\t5\tA\tG\t2\t0.5",
        "chrom,pos,id,ref,alt,a,b,rsid | 1,5,rs1,G,A,2,0.5,x",
        "SNP CHR BP A1 A2 a b | rs1 1 5 A G 2 0.5",
    ],
)
def test_variants_in_rows_use_the_counted_allele_column(read, text):
    dataset = read(text, values="genotypes")
    check(dataset, "a b", "rs1", [[2], [0.5]])
    assert list(dataset.cohort.features.table.to_pylist()[0].values()) == ["rs1", "1", 5, "A", "G"]


@pytest.mark.parametrize(
    ("column", "coding", "dosages"),
    [
        ("0 2 NA -9 -1", None, [0, 2, NAN, NAN, NAN]),
        ("0.0 2.0 . 1.001 0.5", None, [0, 2, NAN, 1.001, 0.5]),
        ("-1 0 1 -9 9", "-1/0/1", [0, 1, 2, NAN, NAN]),
        ("1 2 3 0 9", "1/2/3", [0, 1, 2, NAN, NAN]),
        ("0 1 -1 3 9", "0/1/2", [0, 1, NAN, NAN, NAN]),
        ("AG A/G GA gg A|A", None, [1, 1, 1, 0, 2]),
        ("00 -- NN A_G GG", None, [NAN, NAN, NAN, 1, 0]),
    ],
)
def test_genotype_codes_become_dosages(read, column, coding, dosages):
    text = "id,rs1 | " + " | ".join(f"s{row},{cell.replace('_', ' ')}" for row, cell in enumerate(column.split()))
    check(read(text, genotype_coding=coding), "s0 s1 s2 s3 s4", "rs1", np.array(dosages)[:, None])


def test_letter_tables_store_the_counted_allele_and_keep_their_traits(read):
    dataset = read("mouse,weight,u,v,colour | m1,21.5,TC,AA,black | m2,30,TT,AA,white", samples_in="rows")
    check(dataset, "m1 m2", "u v", [[1, 0], [0, 0]])
    assert dataset.cohort.features.texts("counted_allele") == ["C", "0"]
    assert list(dataset.traits) == ["weight", "colour"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,rs1 | a,-1 | b,0 | c,1", "--genotype-coding -1/0/1"),
        ("id,rs1 | a,1 | b,2 | c,3", "line 4, column 'rs1': the value 3.*--genotype-coding 1/2/3"),
        ("id,rs1 | a,0 | b,9 | c,1", "line 3, column 'rs1': the value 9"),
        ("id,rs1 | a,0 | b,22 | c,1", "line 3, column 'rs1': 22 is not a genotype"),
        ("id,rs1 | a,0 | b,O | c,1", "line 3, column 'rs1': 'O' is not a plain number"),
        ("id,rs1 | a,AG | b,AX | c,GG", "line 3, column 'rs1': 'AX' is not a genotype"),
        ("id,rs1 | a,AG | b,CC", "more than two alleles"),
        ("id,rs1 rs2 | a,0,1 | b,1,1", "line 2: 3 field"),
        ("gene,ab | u,1.5,2 | v,3,4", "line 2: 3 field"),
        ("u,v,Class | 0,99,1 | 99,1,0 | 1,2,1 | 2,0,0 | 1,1,1", "99 is not a genotype"),
        ("id,rs1,rs1 | a,0,1", "'rs1' is repeated"),
        ("id,rs1 | a,0 | a,1", "'a' is listed more than once"),
        ("id,rs1 | a,0 | ,1", "line 3: the sample id is empty"),
        ("0,1,2 | 1,1,0", "expected a header"),
        ("sample,label | a,case", "Is this the phenotype table"),
        (",u,v | x,1.5,2 | z,3,4.5", "could be the rows.*--samples-in"),
        ("gene;a;b | x;1,5;2 | z;1.200;4", "line 3, column 'a': '1.200'"),
        ("gene\ta\tb | x\t1,500\t2", "'1,500' is not a plain number"),
        (GEO.replace('"GPL1"\n', '"GPL2"\n'), "mixes the platforms 'GPL1', 'GPL2'"),
        (GEO[: GEO.index('"1007')] + "!series_matrix_table_end\n", "table of values is empty"),
        (GEO[: GEO.index("7892501")], "cut short"),
        ("#1.2 | 2\t1 | Name\tDescription\ta | x\tna\t1.5", "announces 2 genes, but there are 1"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_place_and_the_way_out(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_row_numbers_and_measurements_are_no_variants(read):
    rows = " | ".join(
        f"{row + 1},{row % 3},{170 + row},{row % 2},x{row % 2},{row % 3},1,{row % 5},0,2" for row in range(6)
    )
    dataset = read(f"no,u,height,label,town,v,pen,cv,w,x | {rows}", trait_columns=("Pen",))
    assert dataset.cohort.features.texts("id") == ["u", "v", "w", "x"]
    assert dataset.traits["height"].values[0] == "170"
    assert set(dataset.traits) == {"no", "height", "label", "town", "pen", "cv"}


@pytest.mark.parametrize(
    ("text", "phenotypes", "options"),
    [
        (",a,b | u,1.5,3 | v,2,4", "sample,label | b,1 | a,0", {}),
        (",u,v | a,1.5,2 | b,3,4", "sample,label | b,1 | a,0", {}),
        ("sample,a,b | u,1.5,3 | v,2,4", "sample,label | b,1 | a,0", {}),
        ('"a" "b" | "u" 1.5 3 | "v" 2 4', None, {"samples_in": "columns"}),
        ("sample,label,u,v | a,x,1.5,2 | b,y,3,4 | Total,,4.5,6", None, {}),
        (",a,b | Class,x,y | u,1.5,3 | v,2,4", None, {}),
        ("gene;a;b | u;1,5;3 | v;2;4", None, {}),
        ("gene\ta\tb | u\t1,5\t3 | v\t2\t4", None, {}),
        ("a,b,gene | 1.5,3,u | 2,4,v", None, {}),
        (
            "# Program:featureCounts | Geneid\tChr\tStart\tLength\ta\tb | u\t1;1\t5;9\t80\t1.5\t3 | v\t2\t7\t9\t2\t4",
            None,
            {},
        ),
        ("gene,symbol,a,b | N_unmapped,,9,9 | u,TP53,1.5,3 | v,,2,4 | __no_feature,,7,7", None, {}),
        ("gene,a,b | u,1,3 | v,2,4 | u,2,NA", None, {}),
        ("#1.2 | 2\t2 | Name\tDescription\ta\tb | u\t17\t1.5\t3 | v\t18\t2\t4", None, {}),
        ("#1.3 | 2\t2\t1\t1 | id\tgc\ta\tb | dose\tna\t1\t2 | u\t0.4\t1.5\t3 | v\t0.5\t2\t4", None, {}),
    ],
)
def test_an_expression_matrix_reads_the_same_in_every_layout(read, text, phenotypes, options):
    check(read(text, phenotypes, **options), "a b", "u v", [[1.5, 2], [3, 4]], "expression")


def test_names_that_r_rewrote_still_orient_and_join_the_matrix(read):
    dataset = read(",X1.a,X2.b | u,1.5,3", "sample,label | 2-b,1 | 1-a,0")
    assert dataset.traits["label"].values.tolist() == ["0", "1"]
    assert "as R rewrites" in " ".join(dataset.notes)


def test_gene_names_stay_text_and_infinities_are_missing(read):
    dataset = read("gene,a,b | 007,-Inf,1.5 | 1-Mar,+2,2 | 1e5,NA,3")
    check(dataset, "a b", "007 1-Mar 1e5", [[NAN, 2, NAN], [1.5, 2, 3]], "expression")
    assert "2 values are missing, 1 as infinite" in dataset.notes[-1]


@pytest.mark.parametrize(("row", "scale"), [("0,1500", "counts"), ("0.5,1500", "linear"), ("-2.5,14", "log")])
def test_the_scale_is_recorded_and_no_transform_applied(read, row, scale):
    dataset = read(f"gene,a,b | u,{row}")
    assert f"Expression scale: {scale}," in dataset.notes[2]
    assert dataset.cohort.matrix.dense().ravel().tolist() == list(map(float, row.split(",")))


def test_geo_traits_are_read_by_key_and_accession(read):
    dataset = read(GEO)
    check(dataset, "GSM2 GSM1 GSM3", "1007_s_at 7892501", [[1.5, 4], [NAN, NAN], [3, NAN]], "expression")
    assert dataset.traits["age"].values.tolist() == ["7", "5", ""]
    assert assign_roles(dataset, Roles()).labels.tolist() == [0, 1, 0]


def test_the_donors_of_a_real_series_are_found_in_its_titles(shared_data):
    dataset = read_dataset(shared_data / "expression/GSE28521_series_matrix.txt.gz")
    found = assign_roles(dataset, Roles())
    declared = assign_roles(dataset, Roles(groups="title", groups_pattern="_(.+)_"))
    assert (found.cohort.matrix.shape, found.labels.sum(), len(set(found.groups))) == ((79, 10_793), 39, 33)
    assert found.groups.tolist() == declared.groups.tolist()
    assert np.isnan(found.cohort.matrix.dense()).sum() == 66_034


@given(
    arrays(np.float32, st.tuples(st.integers(1, 50), st.integers(1, 9)), elements=st.sampled_from([0, 1, 2, NAN])),
    st.booleans(),
    st.booleans(),
)
def test_any_genotypes_survive_a_table_read_in_small_blocks(tmp_path_factory, dosages, transposed, letters):
    dosages = np.vstack([np.ones(dosages.shape[1]), dosages])
    spelling = {0: "GG", 1: "GA", 2: "AA"} if letters else {0: "0", 1: "1", 2: "2"}
    samples, variants = [f"s{row}" for row in range(len(dosages))], [f"rs{at}" for at in range(dosages.shape[1])]
    rows = [
        ["id", *variants],
        *([name, *(spelling.get(x, "") for x in row)] for name, row in zip(samples, dosages, strict=True)),
    ]
    path = tmp_path_factory.mktemp("table") / "t.csv"
    path.write_text("\n".join(map(",".join, zip(*rows, strict=True) if transposed else rows)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_module, "_BLOCK_CHARACTERS", 60)
        check(read_dataset(path), " ".join(samples), " ".join(variants), dosages)


def test_a_wide_table_is_not_read_cell_by_cell_in_python(tmp_path):
    def python_calls(n_samples):
        calls = " ".join("012"[column % 3] for column in range(100_000))
        header = " ".join(f"rs{column}" for column in range(100_000))
        (tmp_path / "w.txt").write_text("".join([f"id {header}\n", *(f"s{row} {calls}\n" for row in range(n_samples))]))
        with cProfile.Profile() as profile:
            assert read_dataset(tmp_path / "w.txt").cohort.matrix.shape == (n_samples, 100_000)
        return sum(entry.callcount for entry in profile.getstats())

    assert python_calls(8) + 100_000 > python_calls(40)


def test_too_many_samples_are_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SAMPLES", 2)
    for text in ("id,rs1 | a,0 | b,1 | c,2", "snp,a,b,c | rs1,0,1,2"):
        with pytest.raises(InputError, match="limit is 2"):
            read(text)
