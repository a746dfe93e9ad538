"""A route's best setting, fitted on all training rows, with its predictions for rows that it had not seen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pipelines.fitted.form import Values
from pipelines.learners.learner import Baseline, Fitted
from pipelines.search.joining import join
from pipelines.search.stacking import Jury


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    baseline: Baseline | None
    fitted: Fitted
    """Named for its setting."""
    trust: float
    """The factor on its departure from the plainest model."""
    departure: Values
    """For the jury's rows, with `trust` applied."""
    gain: float

    def trusted(self, plain: Fitted, n_covariates: int) -> Fitted:
        """The fit with `trust` applied, under the route's name."""
        forms, columns = join([plain, self.fitted], [1 - self.trust, self.trust], n_covariates)
        return replace(self.fitted, name=self.name, forms=forms, columns=columns, baseline=self.baseline)


def best_setting(jury: Jury, logs: Mapping[str, Values]) -> tuple[str, float, Values]:
    """Its name, trust and trusted departure, given each setting's log-probabilities."""
    trusted = []
    for name, own in logs.items():
        departure = jury.departure(own)
        trust = jury.trust(departure)
        trusted.append((name, trust, trust * departure))
    return max(trusted, key=lambda setting: jury.gain(setting[2]))


def enter(
    name: str, baseline: Baseline | None, jury: Jury, logs: Mapping[str, Values], fits: Mapping[str, Fitted]
) -> Entry:
    if baseline in ("covariates", "pcs") or name == "no-features":
        # These stand on their own: the plainest model is no part of them, or all of them.
        ((setting, own),) = logs.items()
        trust, departure = 1.0, jury.departure(own)
    else:
        setting, trust, departure = best_setting(jury, logs)
    return Entry(name, baseline, fits[setting], trust, departure, jury.gain(departure))
