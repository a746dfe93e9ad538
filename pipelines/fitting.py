"""Fitting a recipe to training rows: its steps branch, and each learner, or the search, runs on each branch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

import numpy as np

from pipelines.candidate import Candidate, finish
from pipelines.curves import under_heading
from pipelines.data.training import Training
from pipelines.evaluation.metrics import Scored, point_metrics
from pipelines.findings import Finding
from pipelines.learners.learner import Fitted, Learner
from pipelines.recipe import Recipe
from pipelines.runtime import Runtime
from pipelines.search.baselines import fit_baselines
from pipelines.search.outcome import run_search
from pipelines.search.settings import Search
from pipelines.stats.pca import with_ancestry
from pipelines.steps.step import Branch, Step

_PREPARED, _BASELINES_DONE, _SELECTED = 0.05, 0.1, 0.25


@dataclass(frozen=True, eq=False)
class Leaderboard:
    candidates: dict[str, Candidate]
    best: str
    """The search's choice; otherwise the candidate with the highest validation AUC, where logloss breaks ties."""
    skipped: dict[str, str]
    """Branches, routes and baselines that gave no candidate, with the reason."""
    findings: tuple[Finding, ...]


def fit_recipe(recipe: Recipe, training: Training, runtime: Runtime) -> Leaderboard:
    """For a recipe that searches, `training` must be pooled."""
    if recipe.auto:
        return _search(recipe, recipe.auto, training, runtime)
    preparing = list(takewhile(lambda step: step.prepares, recipe.steps))
    prepared = _prepare(preparing, training, recipe, runtime.part(0, _PREPARED))
    with runtime.timed("baselines"):
        part = runtime.part(_PREPARED, _BASELINES_DONE)
        baselines = part.stage("baselines", partial(fit_baselines, prepared.training, genetic=recipe.baselines))
    branches = _branch(recipe.steps[len(preparing) :], prepared, recipe, runtime.part(_BASELINES_DONE, _SELECTED))
    empty = [branch for branch in branches if not len(branch.training.cohort.features)]
    skipped = {branch.name or recipe.name: "No feature was selected." for branch in empty} | baselines.skipped
    work = [(branch, learner) for branch in branches if branch not in empty for learner in recipe.learners]
    with runtime.timed("learners"):
        results = runtime.part(_SELECTED, 1).stages("candidates", _learn, work)
    fits = [(branch, fitted) for (branch, _), own in zip(work, results, strict=True) for fitted in own]
    # Features have to beat the covariates alone; and with nothing selected, the honest model is the prevalence.
    if training.cohort.covariates or not work:
        fits.append((prepared, baselines.plain))
    candidates: dict[str, Candidate] = {}
    for branch, fitted in fits:
        name = _unused(f"{branch.name} {fitted.name}".strip(), candidates)
        candidates[name] = finish(name, fitted, branch, recipe, training.labels)
    best = max(candidates, key=lambda name: _merit(candidates[name], training))
    for fitted in baselines.genetic:
        candidates[fitted.name] = finish(fitted.name, fitted, prepared, recipe, training.labels)
    findings = [finding for branch in branches for finding in branch.findings]
    findings += [finding for _, fitted in fits for finding in fitted.findings]
    return Leaderboard(candidates, best, skipped, tuple({id(finding): finding for finding in findings}.values()))


def fit_steps(recipe: Recipe, training: Training, runtime: Runtime) -> list[Branch]:
    return _branch(recipe.steps, Branch(training), recipe, runtime)


def _prepare(steps: Sequence[Step], training: Training, recipe: Recipe, runtime: Runtime) -> Branch:
    """The steps that select nothing, and then the ancestry PCs that the baselines need."""
    (prepared,) = _branch(steps, Branch(training), recipe, runtime)
    if not (recipe.baselines or recipe.searches):
        return prepared
    with runtime.timed("ancestry"):
        return replace(prepared, training=with_ancestry(prepared.training))


def _search(recipe: Recipe, search: Search, training: Training, runtime: Runtime) -> Leaderboard:
    if not training.pooled:
        raise ValueError("a search needs the validation rows among its training rows")
    prepared = _prepare(recipe.steps, training, recipe, runtime.part(0, _PREPARED))
    outcome = run_search(prepared.training, search, runtime.part(_PREPARED, 1))
    with runtime.timed("calibration"):
        candidates = {
            fitted.name: finish(fitted.name, fitted, prepared, recipe, training.labels) for fitted in outcome.fits
        }
    own = [finding for fitted in outcome.fits for finding in fitted.findings]
    return Leaderboard(candidates, outcome.best, outcome.skipped, (*prepared.findings, *outcome.findings, *own))


def _learn(pair: tuple[Branch, Learner], runtime: Runtime) -> list[Fitted]:
    branch, learner = pair
    flow_name = runtime.flow_name and f"{runtime.flow_name} {branch.name}"
    fits = learner.fit(branch.training, replace(under_heading(runtime, branch.name), flow_name=flow_name))
    runtime.report(1, "Trained")
    return fits


def _merit(candidate: Candidate, training: Training) -> tuple[float, float]:
    labels = training.validation_labels
    metrics = point_metrics(Scored.of(candidate.validation, labels, np.arange(len(labels)), binary=training.binary))
    return metrics["auc"], -metrics["logloss"]


def _branch(steps: Sequence[Step], start: Branch, recipe: Recipe, runtime: Runtime) -> list[Branch]:
    branches = [start]
    for index, step in enumerate(steps):
        part = runtime.part(index / len(steps), (index + 1) / len(steps))
        part.report(0, f"Fitting {step.kind}")
        with runtime.timed(step.kind):
            branches = [
                Branch(child.training, f"{parent.name} {child.name}".strip(), parent.findings + child.findings)
                for parent in branches
                for child in (
                    step.following(recipe.qc).fit(parent.training, part)
                    if len(parent.training.cohort.features)
                    else [Branch(parent.training)]
                )
            ]
    runtime.report(1, "Selected features")
    return branches


def _unused(name: str, taken: dict[str, Candidate]) -> str:
    numbered = (name if number == 1 else f"{name} ({number})" for number in range(1, len(taken) + 2))
    return next(option for option in numbered if option not in taken)
