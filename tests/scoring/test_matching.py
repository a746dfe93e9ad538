from dataclasses import replace

import numpy as np
import pytest

from pipelines.archive import load_model, save_model
from pipelines.data.cohort import Cohort, Samples
from pipelines.data.features import Features
from pipelines.data.matching import Status, match_features
from pipelines.data.matrix import DenseMatrix, PackedMatrix
from pipelines.data.overlap import MatchOptions
from pipelines.errors import InputError
from pipelines.fitted.network import Layer, Network
from pipelines.fitted.scaling import Scaling
from pipelines.scoring.inline import PredictRequest, Scorer
from pipelines.scoring.reference import remember_training

ANY_OVERLAP = MatchOptions(min_overlap=0)
COMPLEMENT = str.maketrans("ACGT", "TGCA")


@pytest.fixture
def statuses(variants):
    def of(wanted, offered):
        match = match_features(variants(*wanted), variants(*offered))
        return [Status(status).name.lower() for status in match.status]

    return of


@pytest.mark.parametrize(
    ("wanted", "offered", "status"),
    [
        ("v 1 5 A G", "other 1 5 A G", "same"),
        ("v 1 5 A G", ". chr1 5 a g", "same"),
        ("v 23 5 A G", "w chrX 5 A G", "same"),
        ("v 25 5 A G", "w X 5 A G", "same"),
        ("v 26 5 A G", "w chrM 5 A G", "same"),
        ("v X 5 A G", "w Y 5 A G", "absent"),
        ("v 1 5 A G", "v 1 5 G A", "swapped"),
        ("v 1 5 A G", "v 1 5 T C", "flipped"),
        ("v 1 5 A G", "v 1 5 C T", "flipped_swapped"),
        ("v 1 5 A G", "v 1 5 A C", "incompatible_alleles"),
        ("v 1 5 A G", "v 1 5 0 G", "same"),
        ("v 1 5 A G", "v 1 5 . A", "swapped"),
        ("v 1 5 A G", "v 1 5 0 C", "incompatible_alleles"),
        ("v 1 5 A 0", "v 1 5 G A", "swapped"),
        ("v 1 5 A G", "v 0 0 0 0", "unchecked"),
        ("v 0 0 A G", "w 0 0 A G", "absent"),
        (". 1 5 A G", ". 1 6 A G", "absent"),
        ("v 1 5 A G", "v NC_000001.11 5 G A", "swapped"),
        ("v 1 5 1 2", "v 1 5 2 1", "swapped"),
        ("v 1 5 A B", "v 1 5 T B", "incompatible_alleles"),
        ("v 1 5 I D", "v 1 5 D I", "swapped"),
        ("v 1 5 AT A", "w 1 5 AT A", "same"),
        ("v 1 5 AT A", "w 1 5 A AT", "swapped_indel"),
    ],
)
def test_one_variant_is_recognised_by_place_and_alleles_or_else_by_id(statuses, wanted, offered, status):
    assert statuses([wanted], [offered]) == [status]


@pytest.mark.parametrize(
    ("others", "status"),
    [
        (["a 1 1 A G", "b 1 2 A C"], "swapped"),
        (["a 1 1 T C", "b 1 2 T G"], "flipped"),
        (["a 1 1 A G", "b 1 2 T G"], "ambiguous_strand"),
    ],
)
def test_a_palindromic_snp_follows_the_strand_of_the_others(statuses, others, status):
    assert statuses(["p 1 9 A T", "a 1 1 A G", "b 1 2 A C"], ["p 1 9 T A", *others])[0] == status


def test_an_indel_is_swapped_only_where_the_file_swaps_snps_too(statuses):
    assert statuses(["i 1 9 AT A", "a 1 1 A G"], ["i 1 9 A AT", "a 1 1 A G"])[0] == "swapped_indel"
    assert statuses(["i 1 9 AT A", "a 1 1 A G"], [". 1 9 A AT", "a 1 1 G A"])[0] == "swapped"


def test_variants_at_one_position_are_told_apart_by_their_alleles(variants):
    offered = variants(". 1 5 G A", ". 1 5 A AT", ". 1 5 C A", ". 1 5 AT A")
    match = match_features(variants("x 1 5 C A", "y 1 5 AT A", "z 1 5 G A"), offered)
    assert match.columns.tolist() == [2, 3, 0]


def test_a_repeated_id_needs_a_position_or_alleles_to_decide(statuses):
    assert statuses(["v 0 0 A G"], ["v 1 5 A G", "v 1 6 A G"]) == ["repeated_id"]
    assert statuses(["v 0 0 A G"], ["v 1 5 A C", "v 1 6 A G"]) == ["same"]
    assert statuses(["v 1 5 A G", "v 1 6 A G"], ["v 1 6 A G"]) == ["repeated_id", "same"]


def test_placeholder_positions_leave_the_matching_to_the_ids(variants):
    features = variants(*(f"v{index} 1 1 A G" for index in range(100)))
    match = match_features(features.take(np.array([70, 3])), features)
    assert (match.columns.tolist(), match.other_build) == ([70, 3], False)


def test_on_another_build_ids_win_over_positions_that_coincide(variants):
    match = match_features(variants("a 1 10 A G", "b 1 20 A G"), variants("a 1 20 A G", "b 1 30 A G"))
    assert match.other_build
    assert match.columns.tolist() == [0, 1]


def test_swapped_absent_and_uncalled_variants_give_the_expected_digits(variants, model_of, cohort_of):
    model = model_of(variants("a 1 1 A G", "b 1 2 A G", "c 1 3 A G", "d 1 4 A G"))
    cohort = cohort_of(
        variants("extra 2 1 A G", "d 1 4 C T", "b 1 2 G A", "a 1 1 A G"), [[1, 0, 2, 1], [1, 1, 0, np.nan]]
    )
    scores = model.predict(cohort)
    assert scores.score == pytest.approx([1 + 0.005 + 0.002, 0.5 + 0.2 + 0.005 + 0.001])
    assert scores.coverage.tolist() == [0.75, 0.5]
    assert scores.flags["low_coverage"].tolist() == [False, True]
    assert "1 absent" in scores.notes[0]


def swap(cohort, with_columns):
    features = cohort.features
    swapped = replace(cohort, matrix=PackedMatrix.from_dosages(2 - cohort.matrix.dense()))
    return with_columns(
        swapped, counted_allele=features.texts("other_allele"), other_allele=features.texts("counted_allele")
    )


def flip(cohort, with_columns):
    names = ("counted_allele", "other_allele")
    return with_columns(
        cohort, **{name: [allele.translate(COMPLEMENT) for allele in cohort.features.texts(name)] for name in names}
    )


def shuffle(cohort, _):
    random = np.random.default_rng(0)
    return cohort.take_rows(random.permutation(len(cohort.samples))).take_columns(
        random.permutation(len(cohort.features))
    )


def rename(cohort, with_columns):
    chrom = [f"chr{name}".replace("23", "X") for name in cohort.features.texts("chrom")]
    return with_columns(cohort, chrom=chrom, id=["."] * len(chrom))


def lift(cohort, with_columns):
    return with_columns(cohort, pos=cohort.features.positions + 1000)


def as_dosages(cohort, _):
    return replace(cohort, matrix=DenseMatrix.of(cohort.matrix.dense()))


def as_network(model):
    random = np.random.default_rng(0)
    hidden = Layer(random.normal(size=(5, len(model.features))) / 10, np.zeros(5), "tanh")
    network = Network((hidden, Layer(random.normal(size=(2, 5)), np.zeros(2))))
    return replace(model, forms=(model.forms[0], network))


@pytest.mark.parametrize("build", [lambda model: model, as_network], ids=["linear", "network"])
@pytest.mark.parametrize(
    "changes",
    [[swap], [flip], [shuffle], [rename], [lift], [as_dosages], [swap, flip, shuffle, rename, as_dosages]],
    ids=lambda changes: "+".join(change.__name__ for change in changes),
)
def test_recoding_a_cohort_changes_no_risk(trained, with_columns, changes, build):
    model, cohort = build(trained.model), trained.new.cohort
    pairs = zip(model.features.texts("counted_allele"), model.features.texts("other_allele"), strict=True)
    assert {"AT", "CG"} <= set(map("".join, pairs))
    own = cohort.take_columns(np.isin(cohort.features.texts("id"), model.features.texts("id")))
    order = [own.features.texts("id").index(name) for name in model.features.texts("id")]
    expected = model.predict_aligned(own.take_columns(np.array(order))).risk
    for change in changes:
        cohort = change(cohort, with_columns)
    risk = model.predict(cohort).risk[np.argsort(cohort.samples.id)]
    assert np.abs(risk - expected).max() < 1e-12


def test_the_reference_shows_the_strand_when_all_of_a_models_snps_are_palindromic(trained, with_columns, model_of):

    cohort = trained.new.cohort
    is_at = np.array(cohort.features.texts("other_allele")) == "T"
    is_at &= np.array(cohort.features.texts("counted_allele")) == "A"
    model = model_of(cohort.features.take(np.flatnonzero(is_at)[:3]))
    assert "No SNP shows the strand" in " ".join(model.predict(cohort).notes)
    model = remember_training(model, trained.training.cohort, 0)
    assert model.predict(flip(cohort, with_columns)).risk == pytest.approx(model.predict(cohort).risk, abs=1e-12)


@pytest.mark.parametrize("build", [lambda model: model, as_network], ids=["linear", "network"])
def test_a_sample_scores_the_same_alone_as_in_a_batch(trained, build):
    model, cohort = build(trained.model), trained.new.cohort
    alone = [model.predict(cohort.take_rows(slice(row, row + 1))).risk[0] for row in (0, 5, 198)]
    assert alone == pytest.approx(model.predict(cohort).risk[[0, 5, 198]], abs=1e-12)


def test_low_overlap_is_refused_with_its_likely_cause(trained, with_columns):
    cohort = trained.new.cohort
    count = len(cohort.features)
    cases = {
        "another genome build": with_columns(lift(cohort, with_columns), id=["."] * count),
        "missing or renamed chromosomes": cohort.take_columns(cohort.features.chromosomes < 5),
        "another array": cohort.take_columns(slice(0, None, 2)),
        "allele coding": with_columns(cohort, counted_allele=["1"] * count, other_allele=["2"] * count),
    }
    for cause, data in cases.items():
        with pytest.raises(InputError, match=cause):
            trained.model.predict(data)
        assert trained.model.predict(data, ANY_OVERLAP).flags["low_coverage"].all()


def test_absent_variants_are_reference_only_on_request(variants, model_of, cohort_of):
    cohort = cohort_of(variants(". 1 1 A G"), [[1]])
    as_reference = MatchOptions(absent_as_reference=True, min_overlap=0)
    counts_alt = model_of(variants("a 1 1 A G", "b 1 2 C T", "uncovered 2 2 C T"))
    assert counts_alt.predict(cohort, ANY_OVERLAP).score == pytest.approx([1.055])
    assert counts_alt.predict(cohort, as_reference).score == pytest.approx([1.005])
    counts_ref = model_of(variants("a 1 1 G A", "b 1 2 T C"))
    assert counts_ref.predict(cohort, as_reference).score == pytest.approx([1.2])


def test_absent_variants_are_not_guessed_when_the_model_does_not_follow_ref_and_alt(variants, model_of, cohort_of):
    model = model_of(variants("a 1 1 A G", "b 1 2 T C", "c 1 3 A G"))
    with pytest.raises(InputError, match="reference allele of the absent variants is unknown"):
        model.predict(cohort_of(variants(". 1 1 A G", ". 1 2 C T"), [[1, 1]]), MatchOptions(absent_as_reference=True))


def test_allele_labels_are_warned_about(variants, model_of, cohort_of):
    features = variants("a 1 1 A B")
    assert "allele labels" in " ".join(model_of(features).predict(cohort_of(features, [[1]])).notes)


def test_expression_features_are_matched_by_name(model_of, variants):
    model = model_of(Features.of(["TP53", "MYC"], "expression"))
    genes = Features.of(["MYC", "ACTB", "TP53"], "expression")
    cohort = Cohort(Samples.of(["p"]), genes, DenseMatrix.of(np.array([[7.0, 1.0, -3.0]])))
    assert model.predict(cohort).score == pytest.approx([-2.3])
    with pytest.raises(InputError, match="matched by name"):
        model.predict(cohort.take_columns(slice(2)))
    with pytest.raises(InputError, match="reads genotypes, and the data hold expression"):
        model_of(variants("a 1 1 A G")).predict(cohort)


def test_a_model_without_features_gives_the_prevalence(trained, tmp_path):

    none = np.empty(0)
    forms = Scaling(none, none, none), Network((Layer(np.empty((2, 0)), np.log([3.0, 1.0])),))
    model = replace(
        trained.model, features=trained.model.features.take(slice(0)), means=none, forms=forms, importance=None
    )
    save_model(remember_training(model, trained.training.cohort, 0), tmp_path / "model.zip")
    model = load_model(tmp_path / "model.zip")
    assert model.predict(trained.new.cohort).risk == pytest.approx(0.25)
    assert Scorer(model).score(PredictRequest(samples=[{}])).predictions[0].risk == pytest.approx(0.25)
