"""A model as an H2O network that needs no preprocessing outside it: a MOJO, or an entry in Flow."""

import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipelines.engines.h2o.keys import finished_key, retire_old_models
from pipelines.engines.h2o.publish import publish_network
from pipelines.engines.h2o.workspace import class_names, input_names, open_workspace
from pipelines.errors import EngineError, InputError
from pipelines.fitted.calibration import Calibration
from pipelines.fitted.form import Values
from pipelines.fitted.network import Network
from pipelines.fitted.scaling import Scaling
from pipelines.formats.tsv import write_tsv
from pipelines.model import Model
from pipelines.runtime import Runtime

_README = """\
inputs.tsv lists this MOJO's columns. Give each the number of copies (0 to 2) of its counted allele,
its expression level, or its covariate's value; for NAME=LEVEL, give 1 for that level and else 0.
Leave a missing value empty: the MOJO fills in the training mean. Scaling and calibration are built in.
Classes: {classes}.
"""


def write_mojo(model: Model, path: Path, runtime: Runtime) -> None:
    network, means = fold_into_network(model)
    with open_workspace(runtime) as workspace:
        key = workspace.new_key()
        publish_network(workspace, network, means, model.threshold, key)
        path.write_bytes(workspace.connection.send(f"GET /3/Models/{key}/mojo").content)
    covariates = [column.name for column in model.covariates]
    blanks = [""] * len(covariates)
    classes = ", ".join(
        f"{code} is {name}" for code, name in zip(class_names(len(model.classes)), model.classes, strict=True)
    )
    with zipfile.ZipFile(path, "a") as mojo, tempfile.TemporaryDirectory() as folder:
        write_tsv(
            Path(folder, "inputs.tsv"),
            {
                "column": input_names(len(means)),
                "id": model.features.texts("id") + covariates,
                "chrom": model.features.texts("chrom") + blanks,
                "pos": [str(position) for position in model.features.positions] + blanks,
                "counted_allele": model.features.texts("counted_allele") + blanks,
                "other_allele": model.features.texts("other_allele") + blanks,
                "mean": means,
            },
        )
        mojo.write(Path(folder, "inputs.tsv"), "genorisk/inputs.tsv")
        mojo.writestr("genorisk/README.txt", _README.format(classes=classes))


def load_into_flow(model: Model, key: str, runtime: Runtime) -> None:
    """Raises `InputError` if the model cannot be a network, and `EngineError` if H2O fails."""
    network, means = fold_into_network(model)
    with open_workspace(runtime) as workspace, workspace.unless_finished(key):
        publish_network(workspace, network, means, model.threshold, key)
        retire_old_models(workspace.connection)


def show_in_flow(model: Model, recipe_name: str, runtime: Runtime) -> list[str]:
    """Load a network that H2O did not train, if the model is one. A failure costs only the returned note."""
    try:
        load_into_flow(model, finished_key(runtime.job, f"{recipe_name} {model.name}"), runtime)
    except InputError:
        return []
    except EngineError as error:
        return [f"The model is stored, but could not be shown in Flow: {error}"]
    return []


def fold_into_network(model: Model) -> tuple[Network, Values]:
    """The whole model as one network over raw inputs less their training means, and those means."""
    match model.forms:
        case (Scaling() as scaling, Network() as network, *rest) if len(scaling.fill) and all(
            isinstance(form, Calibration) for form in rest
        ):
            layers = list(network.layers)
        case _:
            raise InputError(f"Only a network with inputs can be loaded into H2O, and {model.name!r} is not one.")
    covariate_means = [column.mean for column in model.covariates]
    spreads = np.append(np.ones(len(model.features)), [column.sd for column in model.covariates])
    # A missing covariate is given to the forms as its mean, which is coded 0, whatever they would fill in.
    centre = np.append(scaling.fill[: len(model.features)], np.zeros(len(covariate_means)))
    first = layers[0]
    layers[0] = replace(
        first,
        weights=first.weights * scaling.factor / spreads,
        biases=first.biases + first.weights @ scaling.apply(centre),
    )
    for calibration in rest:
        assert isinstance(calibration, Calibration)
        layers[-1] = calibration.folded_into(layers[-1])
    return Network(tuple(layers)), np.append(scaling.fill[: len(model.features)], covariate_means)
