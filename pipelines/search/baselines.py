"""The simple models that stand beside a recipe's own: fitted on the same rows, and tuned on the same."""

from collections.abc import Sequence

from pipelines.errors import InputError
from pipelines.learners.learner import Fitted
from pipelines.runtime import Runtime
from pipelines.search.entry import enter
from pipelines.search.fold import Pool
from pipelines.search.joining import log_probabilities
from pipelines.search.routes import Route, plainest
from pipelines.search.settings import Search
from pipelines.search.stacking import Jury


def fit_baselines(pool: Pool, routes: Sequence[Route], runtime: Runtime) -> tuple[list[Fitted], dict[str, str]]:
    """The plainest model and then the routes' fits; and why any route gave none."""
    training, whole, search = pool.training, pool.whole(), Search()
    covariates = pool.coding
    (plain,) = plainest(training).fit(whole, search, runtime)
    jury = Jury(training.validation_labels, log_probabilities([plain], covariates, training.validation)[0])
    fits, skipped = [], {}
    for route in (plainest(training), *routes):
        runtime.report(0, "Fitting baselines")
        try:
            settings = {fitted.name: fitted for fitted in route.fit(whole, search, runtime)}
        except InputError as reason:
            skipped[route.name] = str(reason)
            continue
        logs = log_probabilities(list(settings.values()), covariates, training.validation)
        entry = enter(route.name, route.baseline, jury, dict(zip(settings, logs, strict=True)), settings)
        fits.append(entry.trusted(plain, len(covariates)))
    return fits, skipped
