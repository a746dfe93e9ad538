"""A recipe: sample checks, a split, any steps and then learners or a search. A paper is a recipe file."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from pipelines.discovery import subclasses_under, union_by_kind
from pipelines.engines.network_settings import Engine
from pipelines.errors import InputError
from pipelines.learners.learner import Learner
from pipelines.qc.settings import SampleQc
from pipelines.schema import Settings
from pipelines.search.settings import Search
from pipelines.split import Shares
from pipelines.steps.step import Step

if TYPE_CHECKING:
    AnyStep = Step
    AnyLearner = Learner
else:
    AnyStep = union_by_kind(subclasses_under("pipelines.steps", Step))
    AnyLearner = union_by_kind(subclasses_under("pipelines.learners", Learner))

DEFAULT_RECIPE = "auto"
_PRESETS = Path(__file__).with_name("recipes")


class Departure(Settings):
    """One place where a recipe's defaults differ from its paper."""

    paper: str
    ours: str
    reason: str


class Recipe(Settings):
    name: str = Field("custom", pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")
    description: str = ""
    paper: str = ""
    departures: tuple[Departure, ...] = ()
    qc: SampleQc = Field(default_factory=SampleQc)
    split: Shares = Field(default_factory=Shares)
    steps: tuple[AnyStep, ...] = ()
    learners: tuple[AnyLearner, ...] = ()
    auto: Search | None = None
    """In place of learners: try every route that fits, as `auto` does."""
    baselines: bool = True
    """Fit ancestry PCs alone and a polygenic score beside the learners. A search always does."""
    calibrate: bool = True
    """Correct over- and under-confidence on validation rows."""
    threshold_rule: Literal["f1", "youden", "accuracy"] = "f1"
    """What the threshold between predicted cases and controls maximises on validation rows."""

    @model_validator(mode="after")
    def _learns_one_way(self) -> Self:
        if bool(self.learners) == self.searches:
            raise ValueError("a recipe needs either learners or an [auto] table")
        if self.searches and (early := [step.kind for step in self.steps if not step.prepares]):
            raise ValueError(f"the step {early[0]} cannot come before a search, whose inner folds do all selection")
        return self

    @property
    def searches(self) -> bool:
        return self.auto is not None

    @property
    def engines(self) -> set[Engine | None]:
        return self.auto.engines if self.auto else {learner.trains_on for learner in self.learners}

    @property
    def uses_h2o(self) -> bool:
        return "h2o" in self.engines

    @property
    def multiclass(self) -> bool:
        return all(step.multiclass for step in self.steps) and all(learner.multiclass for learner in self.learners)


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def load_preset(name: str) -> Recipe:
    if name not in preset_names():
        raise InputError(f"There is no recipe {name!r}. The recipes are: {', '.join(preset_names())}.")
    return read_recipe(_PRESETS / f"{name}.toml")


def read_recipe(path: Path) -> Recipe:
    try:
        return Recipe.parse(tomllib.loads(path.read_text("utf-8-sig")), path.name)
    except (OSError, ValueError) as error:
        raise error if isinstance(error, InputError) else InputError(f"{path.name}: {error}") from None
