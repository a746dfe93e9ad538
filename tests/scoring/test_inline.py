import numpy as np
import pytest
from pydantic import ValidationError

from pipelines.data.covariates import CovariateColumn
from pipelines.errors import InputError
from pipelines.scoring.inline import MAX_INLINE_SAMPLES, PredictRequest, Scorer


@pytest.fixture
def score(variants, model_of):
    scorer = Scorer(model_of(variants("a 1 1 A G", "b 1 2 C T", "p 1 3 A T", "i 1 4 AT A")))
    return lambda **sample: scorer.score(PredictRequest(samples=[sample])).predictions[0]


def test_inline_samples_get_the_risk_that_their_file_gets(trained):
    model, cohort = trained.model, trained.new.cohort.take_rows(slice(20))
    ids = cohort.features.texts("id")
    samples = [
        {"genotypes": {name: None if np.isnan(value) else value for name, value in zip(ids, row, strict=True)}}
        for row in cohort.matrix.dense().tolist()
    ]
    answers, scores = Scorer(model).score(PredictRequest(samples=samples)).predictions, model.predict(cohort)
    assert [answer.risk for answer in answers] == pytest.approx(scores.risk, abs=1e-12)
    assert [answer.coverage for answer in answers] == pytest.approx(scores.coverage)
    assert [answer.predicted for answer in answers] == scores.predicted.tolist()


@pytest.mark.parametrize(
    "sample",
    [
        {"values": [1, 2, 0, 1]},
        {"genotypes": {"i": 1, "p": 0, "b": 2.0, "1:1:A:G": "1"}},
        {"genotypes": {"a": "GA", "b": "c/c", "p": "T|T", "i": "A/AT"}},
        {"genotypes": {"a": "TC", "b": "GG", "p": "AA", "i": "AT A"}},
    ],
    ids=["vector", "dosages", "letters", "other strand"],
)
def test_every_spelling_gives_the_same_score(score, sample):
    assert score(**sample).score == pytest.approx(1.201)


def test_uncalled_foreign_and_ambiguous_letters_are_missing(score):
    answer = score(genotypes={"a": "AC", "b": "--", "p": None, "i": "A/A", "unknown": 1})
    assert (answer.score, answer.coverage, answer.flags) == (pytest.approx(0.555), 0.25, ["low_coverage"])
    assert "1 entries were ignored" in answer.notes[0]
    assert "do not fit the model's alleles and are missing: 'a'" in answer.notes[1]
    assert score(genotypes={"a": "AA", "b": "GG", "p": "AA", "i": 0}).score == pytest.approx(2.205)


@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        ({"values": [1, 2]}, "2 values were given, and the model has 4"),
        ({"values": [1, -9, 0, 0]}, "'b' is -9, but a dosage is from 0 to 2"),
        ({"genotypes": {"a": "inf", "b": 0, "p": 0}}, "a dosage is from 0 to 2"),
        ({"genotypes": {"a": 1}}, "only 1 of the model's 4 features"),
    ],
)
def test_a_faulty_sample_is_named(score, sample, cause):
    with pytest.raises(InputError, match=f"Sample 'P7': .*{cause}"):
        score(id="P7", **sample)


@pytest.mark.parametrize(
    "samples", [[], [{}] * (MAX_INLINE_SAMPLES + 1), [{"values": [], "genotypes": {}}], [{"genotypes": {"a": True}}]]
)
def test_a_malformed_request_is_refused(samples):
    with pytest.raises(ValidationError):
        PredictRequest(samples=samples)


def test_covariates_are_coded_as_in_training(variants, model_of):
    covariates = CovariateColumn("age", None, 30, 10), CovariateColumn("site", "2", 0.5, 0.5, ("1", "2"))
    scorer = Scorer(model_of(variants("a 1 1 A G"), covariates))

    def score(**given):
        return scorer.score(PredictRequest(samples=[{"values": [0], "covariates": given}])).predictions[0]

    assert score(age=50, site=2).score == pytest.approx(0.21)
    unseen = score(Age=None, site="9")
    assert (unseen.score, unseen.flags) == (0, ["missing_covariate", "unseen_category"])
    with pytest.raises(InputError, match="needs the covariate 'site'"):
        score(age=50)
    with pytest.raises(InputError, match="'age' was numeric in training"):
        score(age="old", site=1)


def test_the_examples_are_valid_requests():
    examples = PredictRequest.model_json_schema()["examples"]
    assert [len(PredictRequest.model_validate(example).samples) for example in examples] == [1, 1]
