import numpy as np
import pytest

from pipelines.data.roles import Roles, assign_roles, find_trait
from pipelines.errors import InputError
from pipelines.formats.load import read_dataset
from pipelines.tasks.task import Inputs
from pipelines.tasks.train import TrainTask


@pytest.fixture
def dataset(tmp_path):
    """`dataset(fam="1 2", age="40 NA")`: a PLINK fileset's status, and the columns of a phenotype table."""

    def make(fam=None, **columns):
        columns = {name: [cell.strip("_") for cell in text.split()] for name, text in columns.items()}
        status = fam.split() if fam else ["-9"] * len(next(iter(columns.values())))
        (tmp_path / "c.fam").write_text("".join(f"f{i // 2} s{i} 0 0 {i % 3} {x}\n" for i, x in enumerate(status)))
        (tmp_path / "c.bim").write_text("1 rs1 0 5 A G\n")
        (tmp_path / "c.bed").write_bytes(b"\x6c\x1b\x01" + bytes((len(status) + 3) // 4))
        rows = [[f"s{i}", *row] for i, row in enumerate(zip(*columns.values(), strict=True))]
        (tmp_path / "p.tsv").write_text("".join("\t".join(row) + "\n" for row in [["IID", *columns], *rows]))
        return read_dataset(tmp_path / "c", tmp_path / "p.tsv" if columns else None)

    return make


@pytest.mark.parametrize(
    ("columns", "roles", "labels"),
    [
        ({"fam": "1 2 0 -9 NA"}, {}, [0, 1, -1, -1, -1]),
        ({"fam": "0 1 -9"}, {"case": "1"}, [0, 1, -1]),
        ({"fam": "0 1 2"}, {"case": "1"}, [-1, 1, 0]),
        ({"label": "1 2"}, {}, [0, 1]),
        ({"CLASS": "0 1"}, {}, [0, 1]),
        ({"label": "0 1 -9 NA . _ -9.0"}, {}, [0, 1, -1, -1, -1, -1, -1]),
        ({"phenotype": "1.0 2.0 2"}, {}, [0, 1, 1]),
        ({"label": "Control CASE case"}, {}, [0, 1, 1]),
        ({"status": "no Yes unknown"}, {}, [0, 1, -1]),
        ({"label": "controls autism"}, {}, [0, 1]),
        ({"label": "term preterm"}, {"case": "Preterm"}, [0, 1]),
        ({"label": "term preterm"}, {"control": "term"}, [0, 1]),
        ({"label": "0 1 2"}, {"case": 2, "control": 1}, [-1, 0, 1]),
        ({"label": "EWS NB BL"}, {"case": "NB"}, [0, 1, 0]),
        ({"fam": "1 2", "Asthma": "1 0"}, {"label": "asthma"}, [1, 0]),
        ({"fam": "1 2", "smoker": "1 0"}, {}, [0, 1]),
        ({"fam": "1 2", "status": "1 0"}, {"covariates": ["status"]}, [0, 1]),
    ],
)
def test_outcomes_are_coded_with_the_case_as_one(dataset, columns, roles, labels):
    assert assign_roles(dataset(**columns), Roles(**roles)).labels.tolist() == labels


@pytest.mark.parametrize(
    ("columns", "roles", "message"),
    [
        ({"fam": "0 1"}, {}, "missing and control.*--case 1"),
        ({"label": "0 1 2"}, {}, "--case VALUE.*--control"),
        ({"label": "0 1 2"}, {"case": "2"}, "--control VALUE"),
        ({"label": "case control contrl"}, {"case": "case"}, r"'contrl' \(1\).*--control"),
        ({"label": "term preterm"}, {}, "'term'.*--case"),
        ({"label": "term preterm"}, {"case": "early"}, "no value 'early'"),
        ({"label": "2 2 NA"}, {}, "0 control, 2 case"),
        ({"fam": "1 2", "label": "_ _"}, {}, "0 control, 0 case"),
        ({"label": "0.3 1.7 2.2"}, {}, "continuous"),
        ({"label": "0 1", "Class": "1 0"}, {}, "'label', 'Class'.*--label"),
        ({"asthma": "0 1"}, {}, "No outcome.*--label.*'asthma'"),
        ({"asthma": "0 1"}, {"label": "astma"}, "no column 'astma'.*'asthma'"),
        ({"label": "0 1"}, {"label": "label", "covariates": ["LABEL"]}, "cannot also be a covariate"),
        ({"label": "0 1 0", "age": "40 old 50"}, {"covariates": ["age"]}, r"'age': 'old' \(sample 's1'\)"),
        ({"label": "0 1", "pay": "1,200 3,400"}, {"covariates": ["pay"]}, "not a plain number"),
        ({"label": "0 1", "age": "NA _"}, {"covariates": ["age"]}, "has no values"),
        ({"label": "0 1", "t": "a1 b"}, {"groups": "t", "groups_pattern": "[0-9]"}, "finds nothing in 'b'"),
        ({"label": "0 1", "t": "a1 b"}, {"groups": "t", "groups_pattern": "("}, "regular expression"),
    ],
)
def test_a_doubtful_role_is_refused_with_the_way_out(dataset, columns, roles, message):
    with pytest.raises(InputError, match=message):
        assign_roles(dataset(**columns), Roles(**roles))


def test_fewer_cases_than_folds_are_refused_before_training(dataset):
    with pytest.raises(InputError, match="5 folds"):
        TrainTask(recipe="linear", folds=5).check(Inputs.of(dataset(fam="1 " * 20 + "2 2")))


def test_the_phenotype_file_wins_and_losses_are_told_by_class(dataset, tmp_path):
    dataset(fam="1 2 2 2")
    (tmp_path / "p.tsv").write_text("IID phenotype\ns0 2\ns1 2\ns2 1\nx 1\n")
    subjects = assign_roles(read_dataset(tmp_path / "c", tmp_path / "p.tsv"), Roles())
    assert subjects.labels.tolist() == [1, 1, 0, -1]
    assert subjects.notes[-4:] == (
        "Outcome 'phenotype' of p.tsv (1 = control, 2 = case): 1 control, 2 case, 1 unlabelled.",
        "Rows of p.tsv that are not in the data: 1 control, 0 case.",
        "c.fam gives another status for 2 samples; p.tsv was used.",
        "Left out for having no row in p.tsv: 0 control, 1 case.",
    )


def test_several_text_labels_are_classes_only_on_request(dataset):
    data = dataset(label="NB EWS BL ews NA")
    subjects = assign_roles(data, Roles(), multiclass=True)
    assert (subjects.classes, subjects.labels.tolist()) == (("BL", "EWS", "NB"), [2, 1, 0, 1, -1])
    with pytest.raises(InputError, match="--case"):
        assign_roles(data, Roles())


@pytest.mark.parametrize("fam", ["-9 -9 -9", "0 0 0", "0 1 1", "0.2 1.4 7.1"])
def test_an_unusable_outcome_is_no_obstacle_where_none_is_needed(dataset, fam):
    assert assign_roles(dataset(fam), Roles(), need_labels=False).labels.tolist() == [-1] * 3


def test_covariates_keep_zero_and_read_minus_nine_by_the_stated_rule(dataset):
    data = dataset("1 2 1 2", age="0 -9 NA 3e1", z="-9 -0.5 0 1", site="1 1.0 -9 2", city="Oslo oslo Oslo None")
    subjects = assign_roles(data, Roles(covariates=("age", "z", "city", "sex"), categorical=("site",)))
    covariates = subjects.cohort.covariates
    np.testing.assert_array_equal(covariates["age"], [0, np.nan, np.nan, 30])
    np.testing.assert_array_equal(covariates["z"], [-9, -0.5, 0, 1])
    np.testing.assert_array_equal(covariates["sex"], [np.nan, 1, 2, np.nan])
    assert covariates["site"].tolist() == ["1", "1", None, "2"]
    assert covariates["city"].tolist() == ["Oslo", "Oslo", "Oslo", "None"]
    assert "Covariate 'age' is missing for 2 samples; a model gives them the training mean." in subjects.notes


@pytest.mark.parametrize(
    ("columns", "roles", "groups"),
    [
        ({"home": "b NA a b _ -9"}, {"groups": "home"}, [1, 2, 0, 1, 3, 4]),
        ({}, {"groups": "FID"}, [0, 0, 1, 1, 2, 2]),
        ({"family": "0 0 a a b 0"}, {"groups": "family"}, [2, 3, 0, 0, 1, 4]),
        ({"family": "a a a a a a"}, {"groups": "family"}, [0, 1, 2, 3, 4, 5]),
        ({"t": "A_1_C A_1_F C_2_C C_3_C A_2 x3"}, {"groups": "t", "groups_pattern": "[0-9]"}, [0, 0, 1, 2, 1, 2]),
        ({"t": "a-x b-x a-y b-y c-z c-x"}, {"groups": "t", "groups_pattern": "-(.)"}, [0, 0, 1, 1, 2, 0]),
        ({"donor": "a b c d e a"}, {}, [0, 1, 2, 3, 4, 0]),
        ({"patient": "yes no yes no no no"}, {}, None),
    ],
)
def test_groups_keep_equal_values_together_and_missing_ones_apart(dataset, columns, roles, groups):
    found = assign_roles(dataset("1 2 1 2 1 2", **columns), Roles(**roles)).groups
    assert (found if found is None else found.tolist()) == groups


def test_a_column_that_a_job_names_is_no_longer_a_feature(tmp_path):
    (tmp_path / "g.csv").write_text("id,rs1,asthma,smoker,pen,half\na,0,0,1,0,0\nb,1,1,0,0,1\nc,2,1,NA,1,1\n")
    data = read_dataset(tmp_path / "g.csv")
    assert len(data.cohort.features) == 5
    subjects = assign_roles(data, TrainTask(label="Asthma", covariates=("smoker",), groups="pen", fold_column="half"))
    assert subjects.cohort.features.texts("id") == ["rs1"]
    assert subjects.labels.tolist() == [0, 1, 1]
    np.testing.assert_array_equal(subjects.cohort.covariates["smoker"], [1, 0, np.nan])
    assert find_trait(data, "half").values.tolist() == ["0", "1", "1"]


def test_an_outcome_in_both_files_is_no_feature(tmp_path):
    (tmp_path / "g.csv").write_text("id,rs1,asthma\na,0,0\nb,1,1\n")
    (tmp_path / "p.csv").write_text("id,asthma\na,0\nb,1\n")
    subjects = assign_roles(read_dataset(tmp_path / "g.csv", tmp_path / "p.csv"), Roles(label="asthma"))
    assert subjects.cohort.features.texts("id") == ["rs1"]
