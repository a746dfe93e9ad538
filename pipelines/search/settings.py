"""What a search may try, and for how long."""

from importlib.util import find_spec
from math import ceil
from typing import Literal, get_args

from pydantic import Field

from pipelines.engines.network_settings import Engine
from pipelines.learners.automl import REPEATABLE_ALGORITHMS, Algorithm
from pipelines.schema import OneOrMore, Settings
from pipelines.threads import thread_count

RouteName = Literal[
    "ridge", "elastic-net", "top-ridge", "epistasis", "boosting", "jmi", "committee", "network", "automl"
]


class Search(Settings):
    routes: OneOrMore[RouteName] = get_args(RouteName)
    """What to try after the baselines, in this order. Those that do not fit the data are skipped."""
    max_models: int | None = Field(None, ge=0)
    """The most routes to try. Unlike a time budget, this gives the same result on any machine."""
    max_seconds: float | None = Field(None, gt=0)
    """No route starts after this much of the job's time; the best so far is kept."""
    thorough: bool = False
    """Run every route in every inner fold, however few the rows and however little it promises."""
    inner_folds: int | None = Field(None, ge=2, le=50)
    """Folds that rank the routes. By default 5, or 10 with under 200 rows."""
    ridge_features: int = Field(50_000, ge=1, le=1_000_000)
    """Of more features than this, the ridge reads an even spread."""
    selected_features: int | None = Field(None, ge=1, le=100_000)
    """How many of the strongest the elastic net and top-ridge may use. By default 1,000 to 4,000, by the rows."""
    epistasis_seconds: float = Field(0.25, gt=0, le=1e6)
    """Estimated core-seconds for each search of pairs, and of triples. The strongest variants that fit are searched."""
    automl_models: int = Field(4, ge=1, le=100)
    """How many models H2O AutoML builds in each inner fold."""
    automl_algorithms: OneOrMore[Algorithm] = REPEATABLE_ALGORITHMS
    """A seed does not repeat AutoML's `deeplearning`, so it runs only if it is named."""
    network_engine: Engine | None = None
    """By default torch if it is installed, and otherwise H2O."""

    def for_one_of(self, fits: int) -> "Search":
        """With the time that falls to each of a job's fits, some of which run side by side."""
        if self.max_seconds is None:
            return self
        return self.model_copy(update={"max_seconds": self.max_seconds / ceil(fits / thread_count())})

    @property
    def engine_of_network(self) -> Engine:
        return self.network_engine or ("torch" if find_spec("torch") else "h2o")

    @property
    def engines(self) -> set[Engine | None]:
        """Those that it may call. The committee is skipped if torch is absent, and H2O's routes if that is."""
        needs: dict[str, Engine | None] = {"automl": "h2o", "network": self.network_engine}
        if self.engine_of_network == "h2o":
            needs["network"] = "h2o"
        return {needs.get(route) for route in self.routes} if self.max_models != 0 else set()
