"""H2O AutoML as a source of models. It neither cross-validates nor stacks, and its ranking is not read."""

import re
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pipelines.data.training import Training
from pipelines.engines.h2o.keys import AUTOML_RUN, LABEL_COLUMN, automl_key, forget_jobs
from pipelines.engines.h2o.mojo_reader import Mojo
from pipelines.engines.h2o.workspace import Workspace
from pipelines.errors import EngineError
from pipelines.fitted.form import Values
from pipelines.fitted.network import Network
from pipelines.fitted.trees import Trees
from pipelines.runtime import Runtime

# AutoML's own steps, reordered: one of each algorithm comes first, and shallow trees before deep ones.
_PRESETS = (
    ("GLM", "def_1"),
    ("XGBoost", "def_3"),
    ("GBM", "def_2"),
    ("DRF", "def_1"),
    ("DeepLearning", "def_1"),
    ("GBM", "def_5"),
    ("XGBoost", "def_2"),
    ("DRF", "XRT"),
    ("GBM", "def_1"),
    ("XGBoost", "def_1"),
    ("GBM", "def_3"),
    ("GBM", "def_4"),
)
_RANDOM_GRIDS = (
    ("XGBoost", "grid_1"),
    ("GBM", "grid_1"),
    *(("DeepLearning", f"grid_{layers}") for layers in (1, 2, 3)),
)
_RUN = re.compile(rf"_{AUTOML_RUN}(_model)?")
_GAINS_TABLE = "Quantiles_model_"
"""Every scoring leaves such a job, which AutoML has no setting against. No client polls them, whoever's they are."""
_MESSAGE = "Running H2O AutoML"
_LOOK_SECONDS = 0.25


@dataclass(frozen=True)
class Harvest:
    forms: dict[str, Network | Trees]
    """By names such as `gbm-2`, which stand for the same settings in every run."""
    problems: list[str]
    """Why an algorithm or a model was left out."""


def run_automl(
    workspace: Workspace,
    training: Training,
    inputs: tuple[Values, Values],
    runtime: Runtime,
    *,
    algorithms: Collection[str],
    max_models: int,
    max_seconds: float | None,
) -> Harvest:
    """`inputs`, of the training and the validation rows, are in single precision and have no gaps and few zeros."""
    connection, n_classes = workspace.connection, len(training.classes)
    frame = workspace.upload(inputs[0], training.labels, n_classes)
    validation = workspace.upload(inputs[1], training.validation_labels, n_classes)
    request = {
        "input_spec": {"training_frame": frame, "validation_frame": validation, "response_column": LABEL_COLUMN},
        "build_control": {
            "project_name": frame,
            "nfolds": 0,
            "stopping_criteria": {"max_models": max_models, "seed": training.seed},
        },
        "build_models": {"modeling_plan": _plan(algorithms)},
    }
    with workspace.training(runtime, _MESSAGE):
        job = connection.call("POST /99/AutoMLBuilder", json=request)["job"]
        project = _wait(workspace, job, runtime, max_models, max_seconds)
    problems = _problems(project["event_log"]["events"])
    if not (keys := _model_keys(project)):
        raise EngineError(f"H2O AutoML built no model. {' '.join(problems)}".strip())
    forms = {}
    for key in sorted(keys):
        with runtime.timed("h2o_transfer"):
            form = Mojo(connection.send(f"GET /3/Models/{key}/mojo").content, inputs[0]).form()
        workspace.check(key, validation, form.apply(inputs[1]))
        forms[_named(key)] = form
    # This takes its models, grids and frame with it.
    workspace.remove(automl_key(frame))
    run = re.findall(AUTOML_RUN, keys[0])[0]
    forget_jobs(connection, lambda key: run in key or key.startswith((frame, _GAINS_TABLE)))
    runtime.report(1, _MESSAGE)
    return Harvest(forms, problems)


def _plan(algorithms: Collection[str]) -> list[dict[str, Any]]:
    """Groups run in order. The grids are one group, and share the models that are left."""
    groups = [*([step] for step in _PRESETS), _RANDOM_GRIDS]
    return [
        {"name": name, "steps": [{"id": step, "group": number}]}
        for number, group in enumerate(groups, 1)
        for name, step in group
        if name.lower() in algorithms
    ]


def _wait(
    workspace: Workspace, job: dict[str, Any], runtime: Runtime, max_models: int, max_seconds: float | None
) -> dict[str, Any]:
    """The project when it is done, or as it stood when time ran out.

    H2O's own time limit would cut the last model short, or leave none at all.
    """
    started = looked = time.monotonic()

    def look() -> dict[str, Any]:
        return workspace.connection.call(f"GET /99/AutoML/{job['dest']['name']}", {"verbosity": "warn"})

    # AutoML's own progress counts the whole plan, of which a budget may run a small part.
    n_built = 0
    for _ in workspace.connection.follow(job):
        runtime.report(min(n_built / max_models, 1), _MESSAGE)
        if (now := time.monotonic()) - looked < _LOOK_SECONDS:
            continue
        project, looked = look(), now
        n_built = len(_model_keys(project))
        if n_built and (runtime.asked_to_finish() or (max_seconds is not None and now - started > max_seconds)):
            workspace.stop()
            return project
    return look()


def _model_keys(project: dict[str, Any]) -> list[str]:
    return [model["name"] for model in project["leaderboard"]["models"]]


def _named(key: str) -> str:
    return _RUN.sub("", key).lower().replace("_", "-")


def _problems(events: list[dict[str, Any]]) -> list[str]:
    messages = [
        event["message"] for event in events if event["level"] == "ERROR" or "skipping" in event["message"].lower()
    ]
    return list(dict.fromkeys(" ".join(_RUN.sub("", message).split())[:400] for message in messages))
