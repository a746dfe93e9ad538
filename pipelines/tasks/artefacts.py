"""`genorisk artefacts`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pipelines.data.features import UNKNOWN, Features, normalise_chromosomes
from pipelines.data.roles import assign_roles
from pipelines.errors import InputError, some_of
from pipelines.findings import Finding
from pipelines.runtime import Runtime
from pipelines.schema import OneOrMore
from pipelines.tasks.recipe_task import NameOrRecipe, RecipeTask
from pipelines.tasks.task import Inputs, Result, write_json

Experiment = Literal["windows", "chromosomes"]
Chromosome = Annotated[str, Field(coerce_numbers_to_str=True)]

_PRINTED = ("condition", "candidate", "variants", "features", "auc", "auc_low", "auc_high")


class ArtefactsTask(RecipeTask):
    """Look for a genome-wide artefact, by training a recipe on parts of the genome."""

    kind: Literal["artefacts"] = "artefacts"
    recipe: NameOrRecipe = "deepbipolar"
    """A preset's name, or a recipe of your own (on the command line, a TOML file)."""
    experiments: OneOrMore[Experiment] = ("windows", "chromosomes")
    """`windows` trains on the first, random and last variants; `chromosomes` tests on others than it trains on."""
    window: int = Field(1000, ge=1, le=100_000_000)
    """Variants of each chromosome in a window."""
    train_chromosomes: OneOrMore[Chromosome] = ("1", "2")
    """The chromosomes to train on."""
    test_chromosomes: OneOrMore[Chromosome] = ("5", "6", "7", "8")
    """The chromosomes whose variants stand in for those in the test rows."""

    @model_validator(mode="after")
    def _chromosomes_differ(self) -> Self:
        tested = normalise_chromosomes(self.test_chromosomes)
        if both := [name for name in normalise_chromosomes(self.train_chromosomes) if name in tested]:
            raise ValueError(f"train_chromosomes and test_chromosomes both list {some_of(both)}")
        return self

    def check(self, inputs: Inputs) -> None:
        if inputs.dataset.cohort.features.kind != "variant":
            raise InputError("The artefact experiments need genotypes, and the data hold expression levels.")
        subjects = assign_roles(inputs.dataset, self)  # refuses several classes, which some recipes would take
        self.check_recipe(subjects)
        if self.test_sets(inputs.dataset, subjects) is None:
            self.check_split(subjects, self.folds)
        self._obstacles(inputs.dataset.cohort.features)

    def run(self, inputs: Inputs, out: Path, runtime: Runtime) -> Result:
        from pipelines.artefacts import Experiments
        from pipelines.checked import SHARE_OF_A_JOB, check_subjects
        from pipelines.report.artefacts import chromosomes_section, windows_section
        from pipelines.report.page import write_page

        recipe, given = self.resolved_recipe(), assign_roles(inputs.dataset, self)
        checked = runtime.part(0, SHARE_OF_A_JOB).stage("checks", partial(check_subjects, given, recipe))
        subjects, features = checked.subjects, checked.subjects.cohort.features
        experiments = Experiments.on(checked, recipe, self.seed, self.folds, self.test_sets(inputs.dataset, given))
        skipped = self._obstacles(features)
        possible = [name for name in dict.fromkeys(self.experiments) if name not in skipped]
        sections: dict[str, Finding] = {}
        for index, name in enumerate(possible):
            part = runtime.part(SHARE_OF_A_JOB, 1).part(index / len(possible), (index + 1) / len(possible))
            if name == "windows":
                sections[name] = windows_section(experiments.windows(self.window, part), self.window, features)
            else:
                sides = _present(features, self.train_chromosomes), _present(features, self.test_chromosomes)
                sections[name] = chromosomes_section(experiments.chromosomes(*sides, part), *sides)

        notes = [*subjects.notes, *(f"Skipped {name}: {reason}" for name, reason in skipped.items())]
        if subjects.cohort.covariates:
            notes.append("The covariates were left out, since they would predict under every condition.")
        tested = sum(len(split.test) for split in experiments.splits)
        notes.append(f"Every figure is on the same {tested:,} test rows, with a 95% interval.")
        page = [*sections.values(), Finding("Data", "\n".join(notes)), *checked.findings]
        write_page(out / "report.html", f"genorisk: artefact experiments with {recipe.name}", page)
        results = {name: section.as_json() for name, section in sections.items()}
        write_json(out / "artefacts.json", {"recipe": recipe.name, "seed": self.seed, **results, "skipped": skipped})
        table = [{name: row[name] for name in _PRINTED} for section in sections.values() for row in section.table]
        verdicts = [line for section in sections.values() for line in section.text.splitlines()]
        return Result({"experiments": possible, "seconds": runtime.seconds}, table, notes + verdicts)

    def _obstacles(self, features: Features) -> dict[str, str]:
        """Why an experiment cannot be run on these variants. Refuses the job if none can."""
        obstacles = {}
        if "windows" in self.experiments and (longest := np.bincount(features.chromosomes).max()) <= self.window:
            obstacles["windows"] = (
                f"The longest chromosome has {longest:,} variants, so each window of {self.window:,} "
                "would hold them all. Give a smaller --window."
            )
        for flag, names in (("train", self.train_chromosomes), ("test", self.test_chromosomes)):
            if "chromosomes" in self.experiments and not _present(features, names):
                obstacles["chromosomes"] = (
                    f"There are no variants on chromosomes {some_of(names)}. Give --{flag}-chromosomes that the "
                    f"data have: {some_of(_present(features, features.chromosome_names), 30) or 'none is known'}."
                )
        if all(name in obstacles for name in self.experiments):
            raise InputError(" ".join(obstacles.values()))
        return obstacles


def _present(features: Features, spellings: Sequence[str]) -> list[str]:
    """Those of the chromosomes that have variants, by their normalised names."""
    names = features.chromosome_names
    # In a species with a chromosome 23, that is no other name for X.
    wanted = {name if name in names else normalise_chromosomes([name])[0] for name in spellings} - {UNKNOWN}
    return [names[index] for index in np.flatnonzero(np.bincount(features.chromosomes)) if names[index] in wanted]
