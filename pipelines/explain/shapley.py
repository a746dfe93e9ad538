"""Exact Shapley values of genotype tables and trees, which share an interaction equally between its partners.

Row 0 of the values is the reference. `weights` say, for each person, what each output is worth.
"""

from math import comb

import numpy as np
from numpy.typing import NDArray

from pipelines.fitted.form import Values
from pipelines.fitted.genotype_cells import GenotypeCells, cell_shares
from pipelines.fitted.trees import Trees
from pipelines.threads import for_each_block

_NODES_PER_BLOCK = 1 << 19
"""A person's walks can reach every node."""


def cell_contributions(form: GenotypeCells, dosages: Values, weights: Values) -> Values:
    """A table is linear in each variant's shares, so its mean slopes on the way give them (Owen 1972)."""
    shares = form.shares(dosages)
    contributions, start = np.zeros((len(weights), dosages.shape[1])), 0
    rules = {order: np.polynomial.legendre.leggauss((order + 1) // 2) for order in set(map(len, form.tables)) if order}
    for table in form.tables:
        worth, steps = weights[:, start : start + 3 ** len(table)], shares[1:, table] - shares[0, table]
        start += worth.shape[1]
        for place, variant in enumerate(table):
            for node, share in zip(*rules[len(table)], strict=True):
                on_the_way = shares[0, table] + (node + 1) / 2 * steps
                on_the_way[:, place] = steps[:, place]
                contributions[:, variant] += share / 2 * (worth * cell_shares(on_the_way)).sum(axis=1)
    return contributions


def tree_contributions(form: Trees, values: Values, weights: Values) -> Values:
    """To the sum of `node_values` over the leaves (Lundberg et al. 2020, with one reference)."""
    values = np.asarray(values, np.float32)
    nodes = np.arange(len(form.inputs))
    usual = form.children[nodes, (values[0, form.inputs] > form.thresholds).astype(np.intp)]
    contributions = np.empty((len(weights), values.shape[1]))

    def explain(people: slice) -> None:
        contributions[people] = _walk_both_ways(form, usual, values[1:][people], weights[people])

    for_each_block(explain, len(weights), _NODES_PER_BLOCK // len(nodes) + 1)
    return contributions


def _walk_both_ways(form: Trees, usual: NDArray[np.int32], values: Values, weights: Values) -> Values:
    """Where a person and the reference part, one walk follows each, and keeps to that choice for that input.

    `usual` is where the reference goes from each node. In each round, all walks have made equally many choices.
    """
    totals = np.zeros(values.size)
    nodes, people = np.tile(form.roots, len(values)), np.repeat(np.arange(len(values)), len(form.roots))
    chosen, as_person = np.empty((len(nodes), 0), np.int32), np.empty((len(nodes), 0), np.bool_)
    while len(nodes):
        own = _walk_on(form, usual, values, people, nodes, chosen, as_person)
        ended = form.is_leaf[nodes]
        worth = (form.node_values[nodes[ended]] * weights[people[ended]]).sum(axis=1)
        sides = as_person[ended]
        shares = _shapley_shares(sides.shape[1])[sides.sum(axis=1, keepdims=True), sides.astype(np.intp)]
        places = people[ended, None] * values.shape[1] + chosen[ended]
        totals += np.bincount(places.ravel(), (worth[:, None] * shares).ravel(), len(totals))

        forks = np.flatnonzero(~ended)
        twice = np.tile(forks, 2)
        chosen = np.column_stack([chosen[twice], form.inputs[nodes[twice]]])
        as_person = np.column_stack([as_person[twice], np.arange(len(twice)) < len(forks)])
        nodes, people = np.append(own[forks], usual[nodes[forks]]), people[twice]
    return totals.reshape(values.shape)


def _walk_on(
    form: Trees,
    usual: NDArray[np.int32],
    values: Values,
    people: NDArray[np.int64],
    nodes: NDArray[np.int32],
    chosen: NDArray[np.int32],
    as_person: NDArray[np.bool_],
) -> NDArray[np.int32]:
    """Move `nodes` on to a leaf or to a choice not yet made. Returns where the person goes from there."""
    flat, own, going = values.ravel(), nodes.copy(), np.arange(len(nodes))
    while len(going := going[~form.is_leaf.take(nodes.take(going))]):
        here = nodes.take(going)
        inputs = form.inputs.take(here)
        higher = flat.take(people.take(going) * values.shape[1] + inputs) > form.thresholds.take(here)
        own[going] = onwards = form.children.take(2 * here + higher)
        parting = np.flatnonzero(onwards != usual.take(here))
        earlier = chosen[going[parting]] == inputs[parting, None]
        as_reference = parting[(earlier & ~as_person[going[parting]]).any(axis=1)]
        onwards[as_reference] = usual[here[as_reference]]
        undecided = parting[~earlier.any(axis=1)]
        onwards[undecided] = here[undecided]
        nodes[going] = onwards
        going = np.delete(going, undecided)
    return own


def _shapley_shares(choices: int) -> Values:
    """By how many of a walk's choices followed the person: the leaf's share for one that did not, and one that did."""
    shares = np.zeros((choices + 1, 2))
    for followed in range(choices):
        shares[followed + 1, 1] = 1 / (choices * comb(choices - 1, followed))
        shares[followed, 0] = -shares[followed + 1, 1]
    return shares
