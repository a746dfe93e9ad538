"""A trained model. It scores people with NumPy alone."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.data.aligned import Aligned
from pipelines.data.cohort import Cohort
from pipelines.data.covariates import CovariateColumn, code_covariates, covariate_gaps, model_inputs
from pipelines.data.expression_scale import require_training_scale, scale_witnesses
from pipelines.data.features import Features
from pipelines.data.importance import Importance
from pipelines.data.matching import Match, assume_reference, match_features
from pipelines.data.matrix import Indices
from pipelines.data.overlap import LOW_COVERAGE, MIN_OVERLAP, MatchOptions, describe_match, require_overlap
from pipelines.data.reference import Reference
from pipelines.data.training import UNLABELLED, Labels
from pipelines.errors import InputError
from pipelines.fitted.committee import NO_CALL, Vote, distance_from_ideal
from pipelines.fitted.form import Form, Values
from pipelines.fitted.linear import Linear, collapse, probabilities_of
from pipelines.fitted.log_levels import LogLevels
from pipelines.fitted.reconstruction import Reconstruction
from pipelines.runtime import Runtime
from pipelines.threads import blocks

_CELLS_PER_BATCH = 1 << 23
_NO_RISK = (
    "This scoring file has no intercept, so it gives a score that ranks people, and no risk. "
    "Where it gives no allele frequency, a missing call adds nothing to the score."
)
_KINDS = {"variant": "genotypes", "expression": "expression levels"}


@dataclass(frozen=True, eq=False)
class Prediction:
    probabilities: Values
    """(samples, the model's classes)."""
    risk: Values
    """1 - P(control); for an outcome with several classes, the probability of the likeliest."""
    predicted: Labels
    """1 for a risk at or above the threshold; for several classes, the likeliest or `NO_CALL`."""
    distance: Values | None = field(default=None, kw_only=True)
    """Of a committee's vote from the nearest ideal one, if the model has a no-call rule."""
    anomaly: Values | None = field(default=None, kw_only=True)
    """The reconstruction error, if the model is an autoencoder of the controls."""


@dataclass(frozen=True, eq=False)
class Scores(Prediction):
    """A prediction for people from elsewhere, with what is needed to judge it."""

    score: Values | None
    """A linear model's log-odds, or a PGS file's weighted sum."""
    coverage: Values
    """The share of the model's features at which each sample has a value."""
    flags: Mapping[str, NDArray[np.bool_]]
    match: Match
    """Where each of the model's features was found."""
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    features: Features
    means: NDArray[np.float64]
    """Each feature's mean in the training rows."""
    covariates: tuple[CovariateColumn, ...]
    forms: tuple[Form, ...]
    classes: tuple[str, ...]
    binary: bool = True
    """The outcome is case or control; classes after the second are further subtypes of case."""
    threshold: float = 0.5
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """Plain JSON: versions, seed, recipe and metrics."""
    calibrated: bool = True
    """False for a PGS Catalog score, which ranks people but has no intercept and so gives no risk."""
    reference: Reference | None = None
    no_call_distance: float | None = None
    """With several classes, a sample whose vote is further than this from every ideal vote gets no call."""
    importance: Importance | None = None

    def predict(self, cohort: Cohort, options: MatchOptions | None = None, runtime: Runtime | None = None) -> Scores:
        """Score any cohort that holds enough of the model's features, and its covariates.

        Only training statistics are used, so a sample's risk does not depend on who else is there.
        """
        runtime = runtime or Runtime()
        with runtime.timed("match"):
            everything = self.align(cohort, options)
            own = everything.take_columns(slice(len(self.features)))
        with runtime.timed("score"):
            prediction, score, called = self._score(own, code_covariates(self.covariates, cohort), runtime)
        coverage = called / len(self.features) if len(self.features) else np.ones(len(called))
        with runtime.timed("flags"):
            flags, notes = covariate_gaps(self.covariates, cohort.covariates)
            flags[LOW_COVERAGE] = coverage < MIN_OVERLAP
            if self.reference is not None:
                remembered, remarks = self.reference.flag(everything, cohort.samples.id)
                flags, notes = flags | remembered, notes + remarks
        if not self.calibrated:
            no_risk = np.full(len(called), np.nan)
            prediction = Prediction(
                prediction.probabilities * np.nan, no_risk, np.full(len(called), UNLABELLED, np.int8)
            )
            notes.append(_NO_RISK)
        notes = describe_match(own.match, cohort.features) + notes
        return Scores(
            **vars(prediction), score=score, coverage=coverage, flags=flags, match=own.match, notes=tuple(notes)
        )

    def align(self, cohort: Cohort, options: MatchOptions | None = None) -> Aligned:
        """The cohort's values at the features of `match`. Refuses expression levels on another scale."""
        aligned = Aligned(cohort.matrix, self.match(cohort.features, options))
        if len(shown := self.scale_witnesses):
            require_training_scale(aligned.take_columns(shown).dense(), self.means[shown], cohort.samples.id.tolist())
        return aligned

    def match(self, offered: Features, options: MatchOptions | None = None) -> Match:
        """Where the model's features are, and after them the reference's. Refuses too small an overlap."""
        options, own = options or MatchOptions(), slice(len(self.features))
        if len(self.features) and offered.kind != self.features.kind:
            raise InputError(f"The model reads {_KINDS[self.features.kind]}, and the data hold {_KINDS[offered.kind]}.")
        if offered not in self._matches:
            self._matches[offered] = match_features(self._sought, offered)
        match = self._matches[offered]
        if options.absent_as_reference:
            match = assume_reference(match, self._sought, offered)
        require_overlap(match.take(own), self.features, offered, options.min_overlap)
        return match

    @property
    def training_request(self) -> Mapping[str, Any]:
        """The settings of the job that trained it, if it is known."""
        request = self.provenance.get("request")
        return request if isinstance(request, Mapping) else {}

    @cached_property
    def linear(self) -> Linear | None:
        """The model as one weight per input, if it is a two-class logistic regression."""
        return collapse(self.forms) if self.binary else None

    @cached_property
    def scale_witnesses(self) -> Indices:
        """The features that show whether new expression levels are on the training scale."""
        if self.features.kind != "expression":
            return np.empty(0, np.int64)
        return scale_witnesses(self.means, unlogged=isinstance(self.forms[0], LogLevels))

    def apply(self, inputs: Values) -> tuple[Prediction, Values | None]:
        """From `model_inputs` to a prediction and, for a linear model, the log-odds."""
        if self.linear is None:
            return self._through_forms([inputs]), None
        log_odds = self.linear.log_odds(inputs)
        return self.decide(probabilities_of(log_odds)), log_odds

    def predict_aligned(self, cohort: Cohort) -> Prediction:
        """Score a cohort whose columns are exactly `features`, counting the same alleles."""
        if self.linear is not None:
            aligned = Aligned(cohort.matrix, Match.of_columns(np.arange(len(self.features))))
            return self._score(aligned, code_covariates(self.covariates, cohort), Runtime())[0]
        batches = blocks(len(cohort.samples), max(1, _CELLS_PER_BATCH // max(1, len(self.features))))
        return self._through_forms(model_inputs(self.covariates, cohort.take_rows(rows)) for rows in batches)

    def decide(self, probabilities: Values, distance: Values | None = None) -> Prediction:
        if not self.binary:
            predicted = probabilities.argmax(axis=1).astype(np.int8)
            if distance is not None and self.no_call_distance is not None:
                predicted[distance > self.no_call_distance] = NO_CALL
            return Prediction(probabilities, probabilities.max(axis=1), predicted, distance=distance)
        risk = np.minimum(probabilities[:, 1:].sum(axis=1), 1)
        return Prediction(probabilities, risk, (risk >= self.threshold).astype(np.int8))

    def _through_forms(self, batches: Iterable[Values]) -> Prediction:
        probabilities: list[Values] = [np.empty((0, len(self.classes)))]
        distances: list[Values] = [np.empty(0)]
        errors: list[Values] = []
        for values in batches:
            for form in self.forms:
                values = form.apply(values)
                if isinstance(form, Vote):
                    distances.append(distance_from_ideal(values))
                if isinstance(form, Reconstruction):
                    errors.append(values[:, 0])
            probabilities.append(values)
        distance = None if self.no_call_distance is None else np.concatenate(distances)
        prediction = self.decide(np.concatenate(probabilities), distance)
        return replace(prediction, anomaly=np.concatenate(errors)) if errors else prediction

    @cached_property
    def _sought(self) -> Features:
        """The reference's variants also show the strand, when the model's own are few."""
        if self.reference is None:
            return self.features
        return Features(pa.concat_tables([self.features.table, self.reference.features.table]), self.features.kind)

    @cached_property
    def _matches(self) -> WeakKeyDictionary[Features, Match]:
        """A job matches once to check its input and again to score it."""
        return WeakKeyDictionary()

    def _score(
        self, aligned: Aligned, covariates: Values, runtime: Runtime
    ) -> tuple[Prediction, Values | None, Indices]:
        """The prediction, a linear model's log-odds, and each sample's number of values."""
        n_samples, n_features = aligned.shape
        if self.linear is not None:
            sums, called = aligned.sum_terms(self.linear.terms)
            log_odds = self.linear.intercept + sums + self.linear.terms(covariates, slice(n_features, None)).sum(axis=1)
            return self.decide(probabilities_of(log_odds)), log_odds, called
        called = np.empty(n_samples, np.int64)

        def batches() -> Iterator[Values]:
            for rows in blocks(n_samples, max(1, _CELLS_PER_BATCH // max(1, n_features))):
                runtime.report(rows.start / n_samples, "Scoring")
                values = aligned.take_rows(rows).dense()
                called[rows] = n_features - np.isnan(values).sum(axis=1)
                yield np.hstack([values, covariates[rows]], dtype=np.float32)

        return self._through_forms(batches()), None, called
