"""Every way from training rows to a model that the search knows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pipelines.data.training import Training
from pipelines.learners.learner import Baseline, Fitted
from pipelines.runtime import Runtime
from pipelines.search import linear, nonlinear
from pipelines.search.fold import Fold
from pipelines.search.settings import Search


@dataclass(frozen=True)
class Route:
    name: str
    fit: Callable[[Fold, Search, Runtime], list[Fitted]]
    """One fit for each of its settings. Raises `InputError` with the reason if it does not suit the data."""
    baseline: Baseline | None = None
    stands_alone: bool = False
    """It is taken as fitted, not shrunk towards the plainest model."""
    fewest_rows: int = 0
    """With fewer, it could win the inner folds only by luck."""
    screens: bool = False
    """It reads the features with the lowest p-values."""
    costly: bool = False
    """It has to earn its place in one inner fold before it gets the others."""


def _quick(fit: Callable[[Fold], list[Fitted]]) -> Callable[[Fold, Search, Runtime], list[Fitted]]:
    return lambda fold, search, runtime: fit(fold)


ROUTES = {
    route.name: route
    for route in (
        Route("ridge", _quick(linear.ridge)),
        Route("elastic-net", _quick(linear.elastic_net), screens=True),
        Route("top-ridge", _quick(linear.top_ridge), screens=True),
        Route("epistasis", nonlinear.epistasis),
        Route("boosting", nonlinear.boosting, fewest_rows=100, screens=True),
        Route("jmi", nonlinear.jmi, fewest_rows=100),
        Route("committee", nonlinear.committee, costly=True),
        Route("network", nonlinear.network, fewest_rows=200, costly=True),
        Route("automl", nonlinear.automl, fewest_rows=200, costly=True),
    )
}


def plainest(training: Training) -> Route:
    """The model without features, from which every other departs."""
    if training.cohort.covariates:
        return Route("covariates-only", _quick(linear.covariates_only), "covariates", stands_alone=True)
    return Route("no-features", _quick(linear.covariates_only), stands_alone=True)


def genetic_baselines(training: Training) -> list[Route]:
    alone, joint = (_quick(partial(linear.principal_components, with_covariates=flag)) for flag in (False, True))
    return [
        Route("pcs-only", alone, "pcs", stands_alone=True),
        *([Route("covariates+pcs", joint, "covariates+pcs")] if training.cohort.covariates else []),
        Route("polygenic-score", _quick(linear.polygenic_score), "polygenic", screens=True),
    ]
