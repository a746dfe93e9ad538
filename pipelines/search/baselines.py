"""The simple models that stand beside a recipe's own: fitted on the same rows, and tuned on the same."""

from dataclasses import dataclass

from pipelines.data.training import Training
from pipelines.errors import InputError
from pipelines.learners.learner import Fitted
from pipelines.runtime import Runtime
from pipelines.search.entry import enter
from pipelines.search.fold import Pool
from pipelines.search.joining import log_probabilities
from pipelines.search.routes import genetic_baselines, plainest
from pipelines.search.settings import Search
from pipelines.search.stacking import Jury


@dataclass(frozen=True, eq=False)
class Baselines:
    plain: Fitted
    genetic: list[Fitted]
    skipped: dict[str, str]


def fit_baselines(training: Training, runtime: Runtime, *, genetic: bool) -> Baselines:
    search = Search()
    pool = Pool(training, search)
    whole, covariates = pool.whole(), pool.coding
    (plain,) = plainest(training).fit(whole, search, runtime)
    jury = Jury(training.validation_labels, log_probabilities([plain], covariates, training.validation)[0])
    fits, skipped = [], {}
    for route in (plainest(training), *(genetic_baselines(training) if genetic else ())):
        runtime.report(0, "Fitting baselines")
        try:
            settings = {fitted.name: fitted for fitted in route.fit(whole, search, runtime)}
        except InputError as reason:
            skipped[route.name] = str(reason)
            continue
        logs = log_probabilities(list(settings.values()), covariates, training.validation)
        entry = enter(route, jury, dict(zip(settings, logs, strict=True)), settings)
        fits.append(entry.fitted(plain, len(covariates)))
    return Baselines(fits[0], fits[1:], skipped)
