"""Trying the routes in turn, each in inner folds that redo its selection, until the budget is spent."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipelines.curves import under_heading
from pipelines.data.matrix import Indices
from pipelines.data.training import Training
from pipelines.errors import EngineError, InputError
from pipelines.fitted.form import Values
from pipelines.inner_folds import inner_folds
from pipelines.learners.learner import Fitted
from pipelines.runtime import Runtime
from pipelines.search.entry import Entry, enter, weigh_settings
from pipelines.search.fold import Fold, Pool
from pipelines.search.joining import log_probabilities
from pipelines.search.routes import ROUTES, Route, genetic_baselines, plainest
from pipelines.search.settings import Search
from pipelines.search.stacking import Jury

_FEW_ROWS = 200
_LARGEST_FOLD = 0.6
_CLEAR_GAIN = 5.0
"""Log-likelihood over the plainest model that the best of all routes' settings seldom reaches on noise."""
_SETTLED_SHARE = 0.1
"""With less than this share of the plainest model's logloss left, there is little for a costly route to win."""


@dataclass(frozen=True, eq=False)
class _Attempt:
    """A route in one fold: each setting's log-probabilities for the rows left out, or with none left out, its fit."""

    logs: Mapping[str, Values]
    fits: Mapping[str, Fitted]
    obstacle: str | None = None


class Race:
    """`training` holds its validation rows too, as its last rows."""

    def __init__(self, training: Training, search: Search) -> None:
        self.search, self.pool = search, Pool(training, search)
        splits = _inner_splits(training, search.inner_folds)
        self._folds = [(Fold(self.pool, rows), held) for rows, held in splits]
        self.whole = self.pool.whole()
        held = np.concatenate([held for _, held in splits])
        self._order = np.argsort(held)
        self.judged: Indices = held[self._order]
        """The rows that have a prediction from a fold that left them out."""
        self.fold_of = np.repeat(np.arange(len(splits)), [len(held) for _, held in splits])[self._order]
        self.entries: list[Entry] = []
        self.skipped: dict[str, str] = {}
        self.jury = Jury(training.labels[self.judged], np.empty(0))

    def run(self, runtime: Runtime) -> None:
        started, training = time.monotonic(), self.pool.training
        baselines = [plainest(training), *genetic_baselines(training)]
        routes = [*baselines, *(ROUTES[name] for name in dict.fromkeys(self.search.routes))]
        for index, route in enumerate(routes):
            reason = None if route in baselines else self._spent(route, time.monotonic() - started, runtime)
            part = runtime.part(index / len(routes), (index + 1) / len(routes))
            # A costly route is mostly passed over, and its engine speaks for it if not.
            message = "Fitting baselines" if route in baselines else "" if route.costly else f"Trying {route.name}"
            part.report(0, message)
            with runtime.timed(route.name):
                reason = reason or self._try(route, part)
            if reason:
                self.skipped[route.name] = reason
            part.report(1, "")

    def _spent(self, route: Route, seconds: float, runtime: Runtime) -> str | None:
        tried = sum(entry.name in ROUTES for entry in self.entries)
        if self.search.max_models is not None and tried >= self.search.max_models:
            return "The model budget was spent."
        if self.search.max_seconds is not None and seconds >= self.search.max_seconds:
            return "The time budget was spent."
        # Last, because a yes is recorded.
        return None if runtime.may_begin(route.name) else "The search was asked to finish."

    def _try(self, route: Route, runtime: Runtime) -> str | None:
        """Enter the route, or say why not."""
        work: list[tuple[Fold, Indices | None]] = [*self._folds, (self.whole, None)]
        attempts: list[_Attempt] = []
        if len(self.whole.rows) < route.fewest_rows and not self.search.thorough:
            return f"It needs {route.fewest_rows} training rows."
        if route.costly and not self.search.thorough:
            if reason := self._little_promise():
                return reason
            attempts = self._attempts(f"{route.name} trial", route, work[:1], runtime.part(0, 1 / len(work)))
            if reason := attempts[0].obstacle or self._behind(attempts[0]):
                return reason
        attempts += self._attempts(route.name, route, work[len(attempts) :], runtime.part(len(attempts) / len(work), 1))
        if reason := next((attempt.obstacle for attempt in attempts if attempt.obstacle), None):
            return reason
        *inner, final = attempts
        settings = [name for name in final.fits if all(name in attempt.logs for attempt in inner)]
        if not settings:
            return "No setting could be fitted in every inner fold."
        logs = {name: np.vstack([attempt.logs[name] for attempt in inner])[self._order] for name in settings}
        if not self.entries:
            self.jury = replace(self.jury, plain=logs[settings[0]])
        self.entries.append(enter(route, self.jury, logs, final.fits))
        return None

    def _attempts(
        self, stage: str, route: Route, work: Sequence[tuple[Fold, Indices | None]], runtime: Runtime
    ) -> list[_Attempt]:
        def attempt(item: tuple[Fold, Indices | None], part: Runtime) -> _Attempt:
            fold, held = item
            if held is not None:
                number = [inner for inner, _ in self._folds].index(fold) + 1
                part = under_heading(part, f"inner fold {number}")
            try:
                fits = {fitted.name: fitted for fitted in route.fit(fold, self.search, part)}
            except InputError as obstacle:
                return _Attempt({}, {}, str(obstacle))
            except EngineError as failure:
                # The routes before it have a model, which a diverging network or a lost cluster must not cost.
                return _Attempt({}, {}, f"It failed: {failure}")
            part.report(1, "")
            if held is None:
                return _Attempt({}, fits)
            logs = log_probabilities(list(fits.values()), self.pool.coding, self.pool.training.cohort.take_rows(held))
            return _Attempt(dict(zip(fits, logs, strict=True)), {})

        return runtime.stages(stage, attempt, work)

    def _little_promise(self) -> str | None:
        """Costly routes read screened features, so they can find little that the quick ones missed in them."""
        best = max(entry.gain for entry in self.entries)
        screened = [entry.gain for entry in self.entries if entry.name in ROUTES and ROUTES[entry.name].screens]
        if not screened:
            return None
        if max(screened) < _CLEAR_GAIN:
            return "Quicker routes found no clear signal in the features that it would read."
        if max(screened) < best / 2:
            return "Another route found far more than the features that it would read hold."
        if best > (1 - _SETTLED_SHARE) * self.jury.losses(0).sum():
            return "A quicker route already tells the classes apart."
        return None

    def _behind(self, trial: _Attempt) -> str | None:
        rows = self.fold_of == 0
        jury = self.jury.take(rows)
        gain = jury.gain(weigh_settings(jury, trial.logs)[1])
        # The trial has its best settings for these very rows, so it meets the best rival for them.
        rivals = {entry.name: entry.departure[rows] for entry in self.entries}
        best, name = max((jury.gain(jury.trust(rival) * rival), name) for name, rival in rivals.items())
        return f"It was behind {name} in the first inner fold." if gain <= best else None


def _inner_splits(training: Training, count: int | None) -> list[tuple[Indices, Indices]]:
    """Where groups are too few or too uneven for folds, the validation rows are the one fold."""
    labels, n_classes = training.labels, len(training.classes)
    splits = inner_folds(labels, training.groups, count or (10 if len(labels) < _FEW_ROWS else 5), training.seed)
    if all(
        len(set(labels[rows])) == n_classes and 0 < len(held) <= _LARGEST_FOLD * len(labels) for rows, held in splits
    ):
        return splits
    n_train = len(labels) - len(training.validation_labels)
    return [(np.arange(n_train), np.arange(n_train, len(labels)))]
