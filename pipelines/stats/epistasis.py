"""Exhaustive search for interacting variants (the first stage of DPEH), with a test of the interaction."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import comb, exp, factorial, log

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from pipelines.data.cohort import Cohort
from pipelines.data.covariates import code_covariates, fit_covariates
from pipelines.data.matrix import Indices
from pipelines.data.training import Labels
from pipelines.findings import Finding, Row
from pipelines.fitted.genotype_cells import cell_numbers
from pipelines.kernels.interactions import INFORMATION, Found, sparse_inflation
from pipelines.runtime import Runtime
from pipelines.stats.exhaustive import panel_of, parts_by_order
from pipelines.stats.interaction_search import lower_order_design, search_order
from pipelines.stats.logistic import deviance, fit_logistic
from pipelines.stats.search_plan import EpistasisSettings

_PROXY_R2 = 0.2
_SHOWN = 20
_INFLATED = 1.1


@dataclass(frozen=True, eq=False)
class Interaction:
    columns: tuple[int, ...]
    ids: tuple[str, ...]
    table: NDArray[np.int64]
    """(cells, 2) controls and cases with all calls. A cell's number is its dosages in base 3."""
    tests: int
    """What its p-value is corrected for: the combinations of its order, times the orders searched."""
    statistic: float
    """Deviance of the logistic model with all lower-order terms, over the inflation that sparse cells cause."""
    information: float
    k2: float
    k2_gain: float
    chi2: float
    chi2_p: float
    joint_p: float
    """Of any association, corrected: the larger of Pearson's and the likelihood-ratio p-value."""
    on_front: bool

    @property
    def order(self) -> int:
        return len(self.columns)

    @cached_property
    def log_p(self) -> float:
        """Uncorrected. With even degrees of freedom the chi-square tail is a finite sum, which cannot underflow."""
        half = self.statistic / 2
        return min(0.0, log(sum(half**k / factorial(k) for k in range(2 ** (self.order - 1)))) - half)

    @cached_property
    def p(self) -> float:
        return exp(min(0.0, self.log_p + log(self.tests)))


@dataclass(frozen=True, eq=False)
class Epistasis:
    cohort: Cohort
    ranked: Sequence[Interaction]
    """Strongest evidence of interaction first, across orders."""
    orders: tuple[int, ...]
    n_variants: int
    alpha: float
    plan: str
    _directions: dict[int, NDArray[np.float32]] = field(default_factory=dict, repr=False)

    @cached_property
    def significant(self) -> list[Interaction]:
        return [found for found in self.ranked if found.p <= self.alpha]

    def distinct(self, candidates: Iterable[Interaction], most: int) -> list[Interaction]:
        """The first `most` that do not repeat an earlier one through the same variants or their LD proxies."""
        chosen: list[Interaction] = []
        for candidate in candidates:
            if len(chosen) < most and not any(self.shared(candidate, earlier).all() for earlier in chosen):
                chosen.append(candidate)
        return chosen

    def shared(self, candidate: Interaction, other: Interaction) -> NDArray[np.bool_]:
        """Which variants of `candidate` are in `other`, or in LD with a variant of it."""
        left, right = (np.array([self._direction(column) for column in each.columns]) for each in (candidate, other))
        return ((left @ right.T) ** 2 > _PROXY_R2).any(axis=1)

    def _direction(self, column: int) -> NDArray[np.float32]:
        """A variant's centred dosages at unit length, so that the product of two is their correlation."""
        if column not in self._directions:
            dosages = self.cohort.matrix.take_columns(np.array([column])).dense()[:, 0]
            centred = np.nan_to_num(dosages - np.nanmean(dosages))
            self._directions[column] = centred / np.linalg.norm(centred)
        return self._directions[column]

    def row(self, found: Interaction) -> Row:
        return {
            "variants": ",".join(found.ids),
            "order": found.order,
            "n": int(found.table.sum()),
            "mutual_information": found.information,
            "k2": found.k2,
            "k2_gain": found.k2_gain,
            "pareto": found.on_front,
            "chi2": found.chi2,
            "chi2_p": found.chi2_p,
            "associated": found.joint_p <= self.alpha,
            "interaction": found.statistic,
            "p_uncorrected": exp(found.log_p),
            "p": found.p,
        }

    @property
    def verdict(self) -> str:
        count = len(self.significant)
        level = f"significant at a family-wise error rate of {self.alpha:g}"
        return f"Listed combinations {level}: {count:,}." if count else f"No interaction is {level}."

    def finding(self) -> Finding:
        text = (
            f"{self.plan}\n{self.verdict} The column p tests the interaction beyond main effects (for triples, "
            "beyond pairs), and is corrected for all combinations searched."
        )
        return Finding("Epistasis", text, [self.row(found) for found in self.ranked[:_SHOWN]], self)


def search_epistasis(
    cohort: Cohort,
    labels: Labels,
    settings: EpistasisSettings,
    runtime: Runtime,
    structure: NDArray[np.float64] | None = None,
) -> Epistasis:
    """Label 0 is a control and any higher one a case. Each combination uses the samples that have all its calls.

    `structure` is the samples' ancestry scores, if they are known already.
    """
    is_case = (labels > 0).astype(np.int64)
    with runtime.timed("layout"):
        plan = settings.plan(cohort)
        searched = cohort.take_columns(plan.columns)
        panel = panel_of(searched.genotypes(), is_case, 2)
    runtime.report(0, plan.text)
    found: list[Interaction] = []
    parts = parts_by_order(plan.orders, len(plan.columns), len(labels), runtime.part(0, 0.95))
    for order, part in zip(plan.orders, parts, strict=True):
        with runtime.timed(f"order_{order}"):
            leaders, on_front = search_order(panel, order, len(labels), settings.top, part)
        tests = comb(len(plan.columns), order) * len(plan.orders)
        found += _interactions(cohort, plan.columns[leaders.variants], leaders, on_front, tests)
    text = plan.text
    if significant := [index for index, each in enumerate(found) if each.p <= settings.alpha]:
        with runtime.timed("covariates"):
            covariates, ancestry = (
                code_covariates(fit_covariates(cohort), cohort),
                _confounding_ancestry(cohort, labels) if structure is None else structure * len(labels) ** 0.5,
            )
            terms = np.hstack([covariates, ancestry])
            if terms.size:
                names = ["the covariates"] * bool(covariates.size) + ["ancestry PCs"] * bool(ancestry.size)
                text += f" Significant interactions were tested again with {' and '.join(names)}"
                text += ", and keep the weaker result."
                for index in significant:
                    runtime.report(0.95, "Adjusting interactions for covariates")
                    found[index] = _adjusted(found[index], cohort, is_case, terms)
    found.sort(key=lambda each: (each.log_p + log(each.tests), each.ids))
    return Epistasis(cohort, found, plan.orders, len(plan.columns), settings.alpha, text)


def _interactions(
    cohort: Cohort, columns: Indices, leaders: Found, on_front: NDArray[np.bool_], tests: int
) -> list[Interaction]:
    tables = leaders.tables
    sizes, by_label = tables.sum(axis=2), tables.sum(axis=1)
    n = sizes.sum(axis=1)
    expected = sizes[:, :, None] * by_label[:, None, :] / n[:, None, None]
    chi2 = ((tables - expected) ** 2 / np.where(expected > 0, expected, 1)).sum(axis=(1, 2))
    freedom = np.maximum(1, (sizes > 0).sum(axis=1) - 1)
    # Sparse cells inflate Pearson's statistic where cases are rare, and the likelihood ratio where they are not.
    weaker = np.minimum(chi2, 2 * log(2) * n * leaders.scores[:, INFORMATION])
    joint_p = np.minimum(1, chdtrc(freedom, weaker) * float(tests))
    ids = np.array(cohort.features.take(columns.ravel()).texts("id"), object).reshape(columns.shape)
    scores = np.column_stack([leaders.scores, chi2, chdtrc(freedom, chi2), joint_p]).tolist()
    rest = [(*values, bool(flag)) for values, flag in zip(scores, on_front, strict=True)]
    return [
        Interaction(tuple(columns[row].tolist()), tuple(ids[row]), tables[row], tests, *rest[row])
        for row in range(len(tables))
    ]


def _confounding_ancestry(cohort: Cohort, labels: Labels) -> NDArray[np.float64]:
    """Standardised PCs, or no columns. Two markers of a population with more cases pass for an interaction.

    Ancestry that bears on the outcome inflates the single-variant tests, which cost far less than PCs.
    """
    from pipelines.stats.association import scan

    if (scan(replace(cohort, covariates={}), labels).lambda_gc or 0) > _INFLATED:
        from pipelines.stats.pca import fit_ancestry

        if ancestry := fit_ancestry(cohort):
            return ancestry.structure * len(labels) ** 0.5
    return np.empty((len(labels), 0))


def _adjusted(found: Interaction, cohort: Cohort, is_case: Indices, covariates: NDArray[np.float64]) -> Interaction:
    cells = cell_numbers(cohort.take_columns(np.array(found.columns)).genotypes().dense())
    called = cells >= 0

    def deviance_of(design: NDArray[np.generic]) -> float:
        inputs, cases = np.hstack([design[cells[called]], covariates[called]]), is_case[called] > 0
        return deviance(inputs @ fit_logistic(inputs, cases), cases)

    fall = deviance_of(lower_order_design(found.order)) - deviance_of(np.eye(3**found.order))
    return replace(found, statistic=min(found.statistic, max(0.0, round(fall / sparse_inflation(found.table), 6))))
