"""Stacking the routes that are not far behind the best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipelines.data.matrix import Indices
from pipelines.fitted.form import Values
from pipelines.learners.learner import Fitted
from pipelines.search.entry import Entry
from pipelines.search.joining import join
from pipelines.search.stacking import Jury

NAME = "ensemble"
_CLOSE_GAIN = 5.0
"""A model this near to the best may well be the better one."""
_LEAST_PART_OF_BEST = 0.1
"""Far behind the best, a model mostly holds a faint and unsteady copy of what that one has."""
_LEAST_ADDED_GAIN = 2.0
_LEAST_SHARE = 0.05
"""Of the total weight. A lighter member would add features to the model and nothing to its figures."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    members: Sequence[Entry]
    shares: Values
    shift: Values
    departure: Values
    """For the jury's rows, each with weights from the other inner folds."""

    def fitted(self, plain: Fitted, n_covariates: int) -> Fitted:
        shared = zip(self.members, self.shares, strict=True)
        parts = [(fitted, share * factor) for member, share in shared for fitted, factor in member.parts]
        forms, columns = join(plain, parts, self.shift, n_covariates)
        return replace(plain, name=NAME, forms=forms, columns=columns)


def stack(entries: Sequence[Entry], jury: Jury, fold_of: Indices) -> Ensemble | None:
    """None unless at least two models earn a share."""
    best = max((entry.gain for entry in entries), default=0)
    least = min(_LEAST_PART_OF_BEST * best, best - _CLOSE_GAIN)
    admitted = [entry for entry in entries if entry.gain >= least]
    admitted = _without_passengers(admitted, jury, best)
    if len(admitted) < 2:
        return None
    shares = _shares(admitted, jury, np.arange(len(fold_of)))
    if np.count_nonzero(shares) < 2:
        return None
    departure = np.empty_like(jury.plain)
    for fold in np.unique(fold_of):
        own = fold_of == fold
        others = shares if own.all() else _shares(admitted, jury, np.flatnonzero(~own))
        departure[own] = sum(share * entry.departure[own] for share, entry in zip(others, admitted, strict=True))
    members = [entry for entry, share in zip(admitted, shares, strict=True) if share]
    scale, shift = jury.levelled(departure)
    shares = scale * shares[shares > 0]
    own_shifts = shares @ np.array([member.shift for member in members])
    return Ensemble(members, shares, own_shifts + shift, scale * departure + shift)


def _without_passengers(entries: Sequence[Entry], jury: Jury, best: float) -> list[Entry]:
    """A model that is clearly not the best stays only if it adds something: each new cohort must hold its features."""

    def joint_gain(members: Sequence[Entry]) -> float:
        departures = [member.departure for member in members]
        return jury.gain(np.tensordot(jury.shares(departures), departures, 1))

    kept = list(entries)
    for entry in sorted(entries, key=lambda entry: entry.gain):
        others = [other for other in kept if other is not entry]
        if entry.gain < best - _CLOSE_GAIN and joint_gain(kept) - joint_gain(others) < _LEAST_ADDED_GAIN:
            kept = others
    return kept


def _shares(entries: Sequence[Entry], jury: Jury, rows: Indices) -> Values:
    jury, departures = jury.take(rows), np.array([entry.departure[rows] for entry in entries])
    shares = jury.shares(list(departures))
    kept = shares >= _LEAST_SHARE * shares.sum()
    shares[kept], shares[~kept] = jury.shares(list(departures[kept])), 0
    return shares
