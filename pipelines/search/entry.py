"""A route's likeliest settings, fitted on all training rows, with its predictions for rows that it had not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipelines.fitted.form import Values
from pipelines.learners.learner import Baseline, Fitted
from pipelines.search.joining import join
from pipelines.search.routes import Route
from pipelines.search.stacking import Jury

_LEAST_CREDENCE = 0.2
"""Of the best setting's. A less likely one would add features to the model and little else."""


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    baseline: Baseline | None
    parts: Sequence[tuple[Fitted, float]]
    """Fits, best first and named for their settings, each with the factor on its departure from the plainest."""
    shift: Values
    """Of each class's logit."""
    departure: Values
    """The sum of all that, for the jury's rows."""
    gain: float

    @property
    def leading(self) -> Fitted:
        return self.parts[0][0]

    def fitted(self, plain: Fitted, n_covariates: int) -> Fitted:
        forms, columns = join(plain, self.parts, self.shift, n_covariates)
        return replace(self.leading, name=self.name, forms=forms, columns=columns, baseline=self.baseline)


def weigh_settings(
    jury: Jury, logs: Mapping[str, Values], *, only_one: bool = False
) -> tuple[dict[str, float], Values]:
    """Factors for the likeliest settings, best first, and the departure that they add up to.

    Where the rows cannot tell settings apart, their average predicts better than the luckiest.
    """
    departures = np.array([jury.departure(own) for own in logs.values()])
    trusts = np.array([jury.trust(departure) for departure in departures])
    credences = jury.credences(list(departures * trusts[:, None, None]))
    kept = np.argsort(-credences, kind="stable")[
        : 1 if only_one else (credences >= _LEAST_CREDENCE * credences.max()).sum()
    ]
    factors = (credences * trusts)[kept]
    average = np.tensordot(factors, departures[kept], 1)
    trust, names = jury.trust(average), list(logs)
    return {names[index]: trust * factor for index, factor in zip(kept, factors, strict=True)}, trust * average


def enter(route: Route, jury: Jury, logs: Mapping[str, Values], fits: Mapping[str, Fitted]) -> Entry:
    if route.stands_alone:
        ((setting, own),) = logs.items()
        factors, departure = {setting: 1.0}, jury.departure(own)
        scale, shift = 1.0, np.zeros(own.shape[1])
    else:
        # A baseline is what others would publish: one threshold.
        factors, departure = weigh_settings(jury, logs, only_one=route.baseline is not None)
        scale, shift = jury.levelled(departure)
    parts = [(fits[setting], scale * factor) for setting, factor in factors.items()]
    departure = scale * departure + shift
    return Entry(route.name, route.baseline, parts, shift, departure, jury.gain(departure))
