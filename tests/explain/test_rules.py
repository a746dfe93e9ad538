"""Every form's rule, on forms with random values."""

from dataclasses import fields, replace
from itertools import permutations

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from pipelines.archive import load_model, save_model
from pipelines.data.covariates import CovariateColumn
from pipelines.data.features import Features
from pipelines.discovery import subclasses_under
from pipelines.errors import InputError
from pipelines.explain.contributions import contributions_of
from pipelines.fitted.blend import Blend, Member
from pipelines.fitted.calibration import Calibration
from pipelines.fitted.committee import Vote, VoteShares
from pipelines.fitted.convolution import ChromosomeBranch, ConvNet, Convolution, OneHot
from pipelines.fitted.form import Form, apply_all, softmax
from pipelines.fitted.genotype_cells import GenotypeCells
from pipelines.fitted.linear import Linear
from pipelines.fitted.log_levels import LogLevels
from pipelines.fitted.network import Layer, Network
from pipelines.fitted.reconstruction import Reconstruction
from pipelines.fitted.scaling import Scaling
from pipelines.fitted.tree_building import Branches, join
from pipelines.fitted.trees import BoostedTrees, TreeEnsemble, TreeVotes
from pipelines.model import Model

N_VARIANTS, N_INPUTS = 12, 13
RANDOM = np.random.default_rng(0)
INPUTS = np.column_stack([RANDOM.binomial(2, 0.35, (60, N_VARIANTS)), RANDOM.normal(size=60)]).astype(np.float32)
INPUTS[:, :N_VARIANTS][RANDOM.random((60, N_VARIANTS)) < 0.05] = np.nan
INPUTS[1, 0] = 0.7
DOSAGES = INPUTS[:, :N_VARIANTS]
UNKNOWN = np.array([np.nan] * N_VARIANTS + [0], np.float32)
SCALING = Scaling.standard(np.vstack([INPUTS, INPUTS * [*[1] * N_VARIANTS, -1]]))


def layer(inputs, outputs, activation=None):
    return Layer(RANDOM.normal(0, inputs**-0.5, (outputs, inputs)), RANDOM.normal(0, 0.3, outputs), activation)


def logistic(inputs, classes=2):
    return Network((layer(inputs, classes),))


def branch(dosages, taps, pool):
    length = dosages.shape[1]
    pooled = -(-length // pool)
    convolutions = (
        Convolution(RANDOM.normal(size=(taps, 3, 4)), RANDOM.normal(0, 0.3, (1, 4)), pool),
        Convolution(RANDOM.normal(0, 0.4, (3, 4, 2)), RANDOM.normal(0, 0.3, (pooled, 2))),
    )
    return ChromosomeBranch(OneHot.fit(dosages, np.arange(length) % 2 == 0), convolutions, layer(2 * pooled, 5, "tanh"))


def random_trees(columns):
    """The arguments that all kinds of trees share. Deep enough to ask about one input twice."""
    rows = SCALING.apply(INPUTS) * np.isin(np.arange(N_INPUTS), columns)
    forest = RandomForestRegressor(4, max_features=1.0, random_state=0).fit(rows, RANDOM.normal(size=len(rows)))
    trees = [member.tree_ for member in forest.estimators_]
    return N_INPUTS, *join([Branches(t.feature, t.threshold, t.children_left, t.children_right) for t in trees])


def examples(classes):
    prevalence = np.arange(1, classes + 1) / sum(range(classes + 1))
    calibration, trees = Calibration(prevalence, 0.7), random_trees(range(N_INPUTS))
    by_node = RANDOM.normal(size=(len(trees[2]), classes))
    network = Network((layer(N_INPUTS, 8, "rectifier"), layer(8, 5, "tanh"), layer(5, classes)))
    cells = GenotypeCells.fit((np.array([0, 3]), np.array([3, 5, 7]), np.array([9])), DOSAGES)
    branches = branch(DOSAGES[:, :7], 4, 3), branch(DOSAGES[:, 7:], 3, 2)
    logs = LogLevels(N_VARIANTS, np.array([1, 4, 6]), np.arange(4, 10), np.ones(6))
    autoencoder = layer(N_VARIANTS, 3, "tanh"), layer(3, N_VARIANTS)
    single = {
        "logistic": (SCALING, logistic(N_INPUTS, classes), calibration),
        "network": (SCALING, network, calibration),
        "committee": (SCALING, Vote(layer(N_INPUTS, 9, "tanh"), layer(9, classes)), VoteShares(prevalence)),
        "cells": (cells, logistic(9 + 27 + 3 + 1, classes)),
        "convnet": (ConvNet(branches, Network((layer(6, 4, "rectifier"), layer(4, classes)))), calibration),
        "forest": (SCALING, TreeEnsemble(*trees, softmax(by_node)), calibration),
        "votes": (SCALING, TreeVotes(*trees, np.abs(by_node))),
        "boosted": (SCALING, BoostedTrees(*trees, by_node, np.log(prevalence))),
        "logs": (logs, Scaling.standard(logs.apply(INPUTS)), Network((layer(4, 3, "tanh"), layer(3, classes)))),
        "anomaly": (Reconstruction(Scaling.unit_range(DOSAGES), autoencoder, np.full(12, 0.2)), logistic(2, classes)),
    }
    if classes == 2:
        single["score"] = (Linear(*RANDOM.normal(size=(3, N_INPUTS)), 0.2),)
    members = [Member(np.arange(N_INPUTS), forms) for forms in single.values()]
    few = np.array([8, 2, 12])
    members.append(Member(few, (Scaling.standard(INPUTS[:, few]), logistic(3, classes))))
    return {**single, "blend": (Blend(tuple(members), RANDOM.dirichlet(np.ones(len(members)))), calibration)}


def model_of(forms, classes=2, binary=True):
    features, age = Features.of([f"rs{number}" for number in range(N_VARIANTS)]), CovariateColumn("age", None, 40, 10)
    means = np.nanmean(DOSAGES, axis=0, dtype=float)
    return Model("example", features, means, (age,), forms, tuple("abc"[:classes]), binary)


EXAMPLES = {2: examples(2), 3: examples(3)}
MODELS = {
    f"{name}, {outcome}": model_of(forms, classes, binary)
    for outcome, classes, binary in (("cases", 2, True), ("subtypes", 3, True), ("classes", 3, False))
    for name, forms in EXAMPLES[classes].items()
}


def log_odds(model, inputs, towards=None):
    probabilities = apply_all(model.forms, np.atleast_2d(inputs))
    chance = 1 - probabilities[:, 0] if model.binary else probabilities[np.arange(len(towards)), towards]
    return np.log(chance / (1 - chance))


def kinds_in(value):
    if isinstance(value, Form):
        return {type(value)} | kinds_in(tuple(getattr(value, field.name) for field in fields(value)))
    return set().union(*map(kinds_in, value)) if isinstance(value, tuple) else set()


def test_every_form_is_among_the_examples():
    """A new form needs a rule in pipelines/explain/rules.py, and an example above."""
    assert set(subclasses_under("pipelines.fitted", Form)) == kinds_in(tuple(EXAMPLES[2].values()))


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_contributions_add_up_to_the_distance_from_the_reference(model):
    found = contributions_of(model, INPUTS)
    references = np.tile(UNKNOWN, (len(INPUTS), 1))
    np.testing.assert_allclose(found.log_odds, log_odds(model, INPUTS, found.towards), atol=1e-9)
    np.testing.assert_allclose(found.baseline, log_odds(model, references, found.towards), atol=1e-9)
    np.testing.assert_allclose(found.terms.sum(axis=1), found.log_odds - found.baseline, atol=1e-7)
    assert found.log_odds.std() > 1e-3
    assert not found.terms[np.isnan(INPUTS)].any()


@pytest.mark.parametrize("name", ["blend, cases", "blend, classes"])
def test_a_person_is_explained_the_same_alone_and_from_an_archive(name, tmp_path):
    save_model(MODELS[name], tmp_path / "model.zip")
    alone = [contributions_of(load_model(tmp_path / "model.zip"), INPUTS[[row]]).terms[0] for row in (0, 30)]
    np.testing.assert_allclose(alone, contributions_of(MODELS[name], INPUTS).terms[[0, 30]], atol=1e-9)


FEW = EXAMPLES[2]["blend"][0].members[-1]
MALFORMED = {
    "a weight too few": (Blend((FEW, FEW), np.ones(1)), "values of a Blend"),
    "a weight that is no number": (Blend((FEW,), np.array([np.nan])), "values of a Blend"),
    "no members": (Blend((), np.empty(0)), "values of a Blend"),
    "a bare form as a member": (Blend((logistic(N_INPUTS),), np.ones(1)), "values of a Blend"),
    "a negative input": (Blend((replace(FEW, inputs=-FEW.inputs),), np.ones(1)), "values of a Member"),
    "an input too far": (Blend((replace(FEW, inputs=FEW.inputs + 1),), np.ones(1)), "reads beyond the 13 inputs"),
    "one input for three": (Blend((replace(FEW, inputs=FEW.inputs[:1]),), np.ones(1)), "does not take the 1 inputs"),
    "a member without probabilities": (
        Blend((replace(FEW, forms=(*FEW.forms[:1], layer(3, 2))),), np.ones(1)),
        "Member",
    ),
}


@pytest.mark.parametrize(("blend", "cause"), MALFORMED.values(), ids=MALFORMED)
def test_an_archive_with_a_malformed_blend_is_refused(blend, cause, tmp_path):
    save_model(model_of((blend,)), tmp_path / "model.zip")
    with pytest.raises(InputError, match=f"model.zip is not an intact .*{cause}"):
        load_model(tmp_path / "model.zip")


@pytest.mark.parametrize("stretch", [1, 40])
def test_a_blend_of_linear_models_gets_weight_times_distance_from_the_mean(stretch):
    layers = [Layer(stretch * RANDOM.normal(size=(2, N_INPUTS)), np.zeros(2)) for _ in range(2)]
    members = tuple(Member(np.arange(N_INPUTS), (SCALING, Network((each,)))) for each in layers)
    # Nested, so that nothing collapses it before the rules see it.
    blend = Member(np.arange(N_INPUTS), (Blend(members, np.array([0.25, 0.75])),))
    model = model_of((blend, Calibration(np.array([0.7, 0.3]), 0.5)))
    weights = 0.5 * np.diff(0.25 * layers[0].weights + 0.75 * layers[1].weights, axis=0)
    np.testing.assert_allclose(contributions_of(model, INPUTS).terms, weights * SCALING.apply(INPUTS), atol=1e-8)


def shapley_by_definition(model, person, players):
    values = np.zeros(N_INPUTS)
    orders = list(permutations(players))
    for order in orders:
        steps = [np.where(np.isin(np.arange(N_INPUTS), order[:count]), person, UNKNOWN) for count in range(5)]
        values[list(order)] += np.diff(log_odds(model, np.array(steps))) / len(orders)
    return values


def test_trees_and_tables_give_shapley_values():
    players = [0, 3, 5, 12]
    trees = random_trees(players)
    boosted = SCALING, BoostedTrees(*trees, RANDOM.normal(size=(len(trees[2]), 2)), np.zeros(2))
    cells = GenotypeCells.fit((np.array([0, 3, 5]), np.array([5, 0])), DOSAGES), logistic(27 + 9 + 1)
    for model in map(model_of, (boosted, cells)):
        expected = [shapley_by_definition(model, person, players) for person in INPUTS[:12]]
        np.testing.assert_allclose(contributions_of(model, INPUTS[:12]).terms, expected, atol=1e-9)


@pytest.mark.parametrize("name", EXAMPLES[2])
def test_the_only_known_input_gets_the_whole_difference(name):
    model = MODELS[f"{name}, cases"]
    people = np.where(np.eye(N_INPUTS, dtype=bool), np.float32(2), UNKNOWN)
    expected = np.diag(log_odds(model, people) - log_odds(model, UNKNOWN))
    np.testing.assert_allclose(contributions_of(model, people).terms, expected, atol=1e-7)
