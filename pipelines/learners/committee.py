"""A committee of small networks on the principal components of a minimised gene set (Quach; Khan et al. 2001)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from pipelines.data.cohort import Cohort
from pipelines.data.covariates import fit_covariates, model_inputs
from pipelines.data.matrix import Indices
from pipelines.data.training import Labels, Training
from pipelines.engines.committee_settings import CommitteeSettings
from pipelines.engines.network_settings import Engine
from pipelines.errors import InputError
from pipelines.findings import Finding, Row
from pipelines.fitted.committee import Vote, VoteShares, distance_from_ideal
from pipelines.fitted.form import Values, apply_all
from pipelines.fitted.network import Layer
from pipelines.fitted.scaling import Scaling
from pipelines.inner_folds import deal_folds
from pipelines.learners.learner import Fitted, Learner
from pipelines.runtime import Runtime
from pipelines.stats.components import leading_components
from pipelines.stats.differential_expression import Differences, Screen

_FEWEST_GROUPS = 3
_GENES_SHOWN = 100
_SEARCH_SHARE = 0.6
_MOST_BY_F = 32


@dataclass(frozen=True)
class CrossFitted(Fitted):
    """Comes with a prediction for each training row from a fit that never saw that row."""

    held_out: Values = field(kw_only=True)
    no_call_distance: float | None = field(kw_only=True)


class GeneSet(NamedTuple):
    """The first `size` of the screened genes."""

    ranked_by: Literal["sensitivity", "F"]
    size: int

    def genes(self, found: Differences, by_sensitivity: Indices) -> Indices:
        return np.sort((found.selected if self.ranked_by == "F" else by_sensitivity)[: self.size])


@dataclass(frozen=True, eq=False)
class Minimisation:
    """How each set of genes voted on training rows, in the inner folds that left them out."""

    options: Sequence[GeneSet]
    """The first holds all screened genes."""
    votes: Values
    """(options, rows, classes)."""
    labels: Labels
    classes: tuple[str, ...]

    @cached_property
    def errors(self) -> Values:
        """(options, rows), squared."""
        return ((self.votes - np.eye(len(self.classes))[self.labels]) ** 2).mean(axis=2)

    @cached_property
    def accuracies(self) -> Values:
        return (self.votes.argmax(axis=2) == self.labels).mean(axis=1)

    @cached_property
    def best(self) -> int:
        return choose_gene_set(self.options, self.errors)

    def table(self) -> list[Row]:
        return [
            {
                "features": option.size,
                "ranked by": option.ranked_by,
                "error": float(self.errors[at].mean()),
                "accuracy": float(self.accuracies[at]),
                "chosen": at == self.best,
            }
            for at, option in enumerate(self.options)
        ]


@dataclass(frozen=True, eq=False)
class Scree:
    shares: Values
    """Of the genes' variance, for each component that the networks read."""


@dataclass(frozen=True, eq=False)
class _Panel:
    """A committee with the genes that it reads."""

    genes: Indices
    forms: tuple[Scaling, Layer, Vote]
    scree: Scree
    scores: Values
    """The networks' inputs for the rows that trained them."""

    def sensitivities(self) -> Values:
        """Per gene, the vote's mean absolute change per SD of that gene, over training rows and classes."""
        _, projection, vote = self.forms
        by_class = vote.slopes(self.scores).swapaxes(0, 1)
        weights = projection.weights[:, : len(self.genes)]
        return np.mean([np.abs(slopes @ weights).mean(axis=0) for slopes in by_class], axis=0)

    def ranked_genes(self) -> Indices:
        return self.genes[np.argsort(-self.sensitivities(), kind="stable")]


class Committee(Learner, Screen, CommitteeSettings):
    """It screens genes itself: scores from inner folds are honest only if each fold repeats the selection."""

    kind: Literal["committee"] = "committee"
    components: int = Field(10, ge=1, le=100)
    """The most principal components."""
    variance: float = Field(0.8, gt=0, le=1)
    """Fewer components do if they hold this share of the variance."""
    fewest_genes: int = Field(5, ge=1)
    """Gene minimisation halves the set down to this size. `max_genes` or more turns it off."""
    inner_folds: int = Field(5, ge=3, le=100)
    """Folds of the training rows that choose the number of genes, and the no-call limit."""
    inner_repeats: int = Field(5, ge=1, le=1000)
    """`repeats` for the committees of those folds."""
    no_call_share: float = Field(0.05, ge=0, lt=1)
    """With three or more classes, the share of their own samples that may get no call; 0 calls everyone."""

    @property
    def trains_on(self) -> Engine:
        return "torch"

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        if (n_groups := len(np.unique(training.groups))) < _FEWEST_GROUPS:
            raise InputError(
                f"The committee needs {_FEWEST_GROUPS} independent groups among its training rows, and there are "
                f"{n_groups}. Use finer groups or more samples."
            )
        with runtime.timed("differential_expression"):
            found = self.select(training.cohort.matrix, training.labels)
        if not len(found.selected):
            raise InputError(
                "The committee has nothing to learn from: in the training rows every feature is constant, or missing "
                f"in more than {self.max_missing:.0%} of the samples. Check the data, or raise max_missing."
            )
        options = self._gene_sets(len(found.selected))
        with runtime.timed("gene_minimisation"):
            votes = self._cross_fitted_votes(training, options, runtime.part(0, _SEARCH_SHARE))
        minimisation = Minimisation(options, votes, training.labels, training.classes)
        best = minimisation.best
        with runtime.timed("committee"):
            rows, last = np.arange(len(training.labels)), runtime.part(_SEARCH_SHARE, 1)
            (panel,) = self._train(training, rows, [np.sort(found.selected)], self.repeats, last.part(0, 0.5))
            if best:
                genes = options[best].genes(found, panel.ranked_genes())
                (panel,) = self._train(training, rows, [genes], self.repeats, last.part(0.5, 1))
        shares = VoteShares(np.bincount(training.labels, minlength=len(training.classes)) / len(rows))
        limit = self._no_call_distance(training, panel, votes[best])
        fitted = CrossFitted(
            self.kind,
            (*panel.forms, shares),
            findings=self._findings(training.cohort, found, minimisation, panel, limit),
            columns=panel.genes.tolist(),
            held_out=shares.apply(votes[best]),
            no_call_distance=limit,
        )
        return [fitted]

    def _gene_sets(self, n_screened: int) -> list[GeneSet]:
        """All screened genes, then ever fewer."""
        sizes = [n_screened]
        while sizes[-1] // 2 >= self.fewest_genes:
            sizes.append(sizes[-1] // 2)
        # A few strong genes among hundreds barely enter the components, so sensitivity cannot find them.
        by_f = [GeneSet("F", size) for size in sizes[1:] if size <= _MOST_BY_F]
        return [GeneSet("sensitivity", size) for size in sizes] + by_f

    def _cross_fitted_votes(self, training: Training, options: Sequence[GeneSet], runtime: Runtime) -> Values:
        """(options, rows, classes). The screen, the ranking and the networks are all fitted without the row."""
        random = np.random.default_rng(training.seed)
        fold_of = deal_folds(training.labels, training.groups, self.inner_folds, 1, random)[0]
        votes = np.empty((len(options), len(fold_of), len(training.classes)))
        count = int(fold_of.max()) + 1
        for fold in range(count):
            part = runtime.part(fold / count, (fold + 1) / count)
            rows, held_out = np.flatnonzero(fold_of != fold), fold_of == fold
            found = self.select(training.cohort.matrix.take_rows(rows), training.labels[rows])
            panels = self._train(training, rows, [np.sort(found.selected)], self.inner_repeats, part.part(0, 0.3))
            if len(options) > 1:
                ranked = panels[0].ranked_genes()
                smaller = [option.genes(found, ranked) for option in options[1:]]
                panels += self._train(training, rows, smaller, self.inner_repeats, part.part(0.3, 1))
            votes[:, held_out] = [_votes(panel, training, training.cohort.take_rows(held_out)) for panel in panels]
        return votes

    def _train(
        self, training: Training, rows: Indices, gene_sets: Sequence[Indices], repeats: int, runtime: Runtime
    ) -> list[_Panel]:
        """A committee for each set of genes. Covariates go to the networks beside the components."""
        from scipy.linalg import block_diag

        from pipelines.engines.torch.committee import train_committees

        labels, n_classes, covariates = training.labels[rows], len(training.classes), fit_covariates(training.cohort)
        prepared = []
        for genes in gene_sets:
            inputs = model_inputs(covariates, training.cohort.take_columns(genes).take_rows(rows))
            scaling = Scaling.standard(inputs)
            scaled = scaling.apply(inputs)
            weights, kept = leading_components(scaled[:, : len(genes)], self.components, self.variance, n_classes - 1)
            weights = block_diag(weights, np.eye(len(covariates)))
            projection = Layer(weights, np.zeros(len(weights)))
            prepared.append((scaling, projection, kept, projection.apply(scaled)))
        random = np.random.default_rng(training.seed + 1)
        folds = deal_folds(labels, training.groups[rows], self.stopping_folds, repeats, random)
        score_sets = [scores for *_, scores in prepared]
        votes = train_committees(score_sets, labels, n_classes, folds, self, runtime, seed=training.seed)
        return [
            _Panel(genes, (scaling, projection, vote), Scree(kept), scores)
            for genes, (scaling, projection, kept, scores), vote in zip(gene_sets, prepared, votes, strict=True)
        ]

    def _no_call_distance(self, training: Training, panel: _Panel, cross_fitted: Values) -> float | None:
        """The conformal quantile of the distances of samples that their committee never saw."""
        if training.binary or not self.no_call_share:
            return None
        votes = np.vstack([cross_fitted, _votes(panel, training, training.validation)])
        rank = min(ceil((len(votes) + 1) * (1 - self.no_call_share)), len(votes))
        return float(np.sort(distance_from_ideal(votes))[rank - 1])

    def _findings(
        self, cohort: Cohort, found: Differences, minimisation: Minimisation, panel: _Panel, limit: float | None
    ) -> tuple[Finding, ...]:
        networks, shares = len(panel.forms[2].hidden.biases) // self.hidden, panel.scree.shares
        components = (
            f"{networks:,} networks vote on {len(shares)} components, which hold {shares.sum():.0%} of the variance of "
            f"{len(panel.genes):,} features."
        )
        text = (
            "The set was chosen by its squared error in inner folds of the training rows, each of which screened and "
            "ranked on its own. Accuracy is that of the highest output, and flatters the chosen set a little."
        )
        if limit is not None:
            text += f"\nA vote further than {limit:.3f} from every class's ideal vote gets no call."
        sensitivities = panel.sensitivities()
        top = np.argsort(-sensitivities, kind="stable")[:_GENES_SHOWN]
        ranking = [
            {"id": name, "sensitivity": float(sensitivities[at]), "F": float(found.f[panel.genes[at]])}
            for name, at in zip(cohort.features.take(panel.genes[top]).texts("id"), top, strict=True)
        ]
        return (
            found.finding(cohort),
            Finding("Gene minimisation", text, minimisation.table(), minimisation),
            Finding("Components", components, detail=panel.scree),
            Finding("Gene ranking", "The vote's mean absolute change per SD of a feature, on training rows.", ranking),
        )


def choose_gene_set(options: Sequence[GeneSet], errors: Values) -> int:
    """By (options, rows) errors. The paper's ranking holds unless a set ranked by F leads by a standard error."""
    means = errors.mean(axis=1)
    by_paper = int(np.where([option.ranked_by == "sensitivity" for option in options], means, np.inf).argmin())
    lead = errors[by_paper] - errors[means.argmin()]
    return int(means.argmin()) if lead.mean() > lead.std() / np.sqrt(len(lead)) else by_paper


def _votes(panel: _Panel, training: Training, cohort: Cohort) -> Values:
    return apply_all(panel.forms, model_inputs(fit_covariates(training.cohort), cohort.take_columns(panel.genes)))
