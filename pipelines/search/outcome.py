"""What a search hands back: each route's model, the ensemble, and which is best."""

from dataclasses import dataclass, field

import numpy as np

from pipelines.data.matrix import Indices
from pipelines.data.training import Training
from pipelines.findings import Finding, Row
from pipelines.fitted.form import Values
from pipelines.learners.learner import Fitted
from pipelines.runtime import Runtime
from pipelines.search.ensemble import NAME, Ensemble, stack
from pipelines.search.race import Race
from pipelines.search.settings import Search
from pipelines.steps.association import describe_scan

_GAIN_OVER_COVARIATES = 3.0
"""Log-likelihood that features must add before they are preferred to the covariates alone."""


@dataclass(frozen=True)
class Searched(Fitted):
    """Fitted on all training rows, validation rows among them."""

    judged: Indices = field(kw_only=True)
    """The training rows that an inner fold left out. They end with the validation rows."""
    unseen: Values = field(kw_only=True)
    """Their probabilities, from those folds."""


@dataclass(frozen=True, eq=False)
class Outcome:
    fits: list[Searched]
    best: str
    skipped: dict[str, str]
    findings: tuple[Finding, ...]


def run_search(training: Training, search: Search, runtime: Runtime) -> Outcome:
    race = Race(training, search)
    race.run(runtime)
    jury, (plain, *rest) = race.jury, race.entries
    n_covariates = len(race.pool.coding)
    results = [(entry.fitted(plain.leading, n_covariates), entry.departure) for entry in race.entries]
    leader = max(rest or [plain], key=lambda entry: entry.gain)
    best = leader.name
    # PCs without the covariates are no departure from them.
    ensemble = stack([entry for entry in rest if entry.baseline != "pcs" or not n_covariates], jury, race.fold_of)
    if ensemble:
        results.append((ensemble.fitted(plain.leading, n_covariates), ensemble.departure))
        best = NAME
    if n_covariates and leader.gain < _GAIN_OVER_COVARIATES:
        best = plain.name
    fits = [
        Searched(**vars(fitted), judged=race.judged, unseen=np.exp(jury.log_probabilities(departure)))
        for fitted, departure in results
        if fitted.name != "no-features" or fitted.name == best
    ]
    findings = [_describe(race, ensemble, best)]
    if training.binary and "polygenic-score" not in race.skipped:
        findings += describe_scan(race.whole.association(), training.cohort.features)
    return Outcome(fits, best, race.skipped, tuple(findings))


def _describe(race: Race, ensemble: Ensemble | None, best: str) -> Finding:
    weights = dict(zip(ensemble.members, ensemble.shares.tolist(), strict=True)) if ensemble else {}
    rows: list[Row] = [
        {
            "route": entry.name,
            "best setting": entry.leading.name,
            "gain": entry.gain,
            "ensemble weight": weights.get(entry),
        }
        for entry in race.entries
    ]
    if ensemble:
        rows.append({"route": NAME, "gain": race.jury.gain(ensemble.departure)})
    n_folds = int(race.fold_of.max()) + 1
    judges = f"{n_folds} inner folds, each with its own selection," if n_folds > 1 else "The validation rows"
    text = (
        f"{judges} weighed each route's settings, and chose {best} as the model. Gain is the log-likelihood of their "
        f"{len(race.judged):,} held-out rows over that of {race.entries[0].name}."
    )
    return Finding("Search", "\n".join([text, *(f"Not {name}: {why}" for name, why in race.skipped.items())]), rows)
