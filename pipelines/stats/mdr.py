"""Multifactor dimensionality reduction (Ritchie et al. 2001), scored by balanced accuracy."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matrix import Indices, PackedMatrix
from pipelines.fitted.genotype_cells import cell_numbers
from pipelines.kernels.combinations import Panel, Walk
from pipelines.kernels.mdr import best_in_folds
from pipelines.runtime import Runtime
from pipelines.stats.exhaustive import panel_of, parts_by_order, walk_all

Combination = tuple[int, ...]


@dataclass(frozen=True)
class MdrModel:
    """The best combination of one order."""

    columns: Combination
    consistency: int
    """The folds in which it was the best."""
    accuracy: float
    """Balanced, of each fold's own best on that fold, pooled. A sample with a missing call counts as a coin toss."""


def search_mdr(
    genotypes: PackedMatrix, is_case: Indices, folds: Indices, orders: tuple[int, ...], runtime: Runtime
) -> list[MdrModel]:
    """One model for each order. `folds` numbers each sample's fold from 0."""
    n_folds = int(folds.max()) + 1
    classes = 2 * folds + is_case
    inside = np.bincount(classes, minlength=2 * n_folds).reshape(n_folds, 2)
    panel, outside = panel_of(genotypes, classes, 2 * n_folds), (inside.sum(axis=0) - inside).astype(np.float64)
    parts = parts_by_order(orders, genotypes.shape[1], len(is_case), runtime)
    return [
        _most_consistent(_winners(panel, order, outside, part), genotypes, is_case, folds)
        for order, part in zip(orders, parts, strict=True)
    ]


def cell_table(cells: Indices, is_case: Indices, order: int) -> NDArray[np.int64]:
    """(cells, 2) controls and cases among the samples that are in a cell."""
    return np.bincount((2 * cells + is_case)[cells >= 0], minlength=2 * 3**order).reshape(-1, 2)


def risk_groups(cells: Indices, is_case: Indices, order: int) -> NDArray[np.int64]:
    """Per cell, 1 if it has more cases per control than all samples do, -1 if fewer, and 0 if as many or empty."""
    table = cell_table(cells, is_case, order)
    return np.sign(table[:, 1] * (is_case == 0).sum() - table[:, 0] * is_case.sum())


def _winners(panel: Panel, order: int, outside: NDArray[np.float64], runtime: Runtime) -> list[Combination]:
    def work(walk: Walk) -> list[tuple[float, Combination]]:
        separations, winners = np.full(len(outside), -1.0), np.zeros((len(outside), order), np.int64)
        best_in_folds(panel, walk, outside, separations, winners)
        return list(zip((-separations).tolist(), map(tuple, winners.tolist()), strict=True))

    best: list[tuple[float, Combination]] = [(np.inf, ())] * len(outside)
    for found in walk_all(panel, order, work, runtime):
        best = [min(pair) for pair in zip(best, found, strict=True)]
    return [columns for _, columns in best]


def _most_consistent(winners: list[Combination], genotypes: PackedMatrix, is_case: Indices, folds: Indices) -> MdrModel:
    order = len(winners[0])
    cells = {columns: cell_numbers(genotypes.take_columns(np.array(columns)).dense()) for columns in winners}
    weights = (2 * is_case - 1) / np.bincount(is_case)[is_case]

    def accuracy(columns: Combination, learned: NDArray[np.bool_], scored: NDArray[np.bool_]) -> float:
        groups = np.append(risk_groups(cells[columns][learned], is_case[learned], order), 0)
        return float(groups[cells[columns][scored]] @ weights[scored]) / 4

    held_out = 0.5 + sum(accuracy(columns, folds != fold, folds == fold) for fold, columns in enumerate(winners))
    wins, everyone = Counter(winners), folds >= 0
    best = min(wins, key=lambda columns: (-wins[columns], -round(accuracy(columns, everyone, everyone), 12), columns))
    return MdrModel(best, wins[best], held_out)
