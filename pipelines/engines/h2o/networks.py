"""Dense classifiers and autoencoders on H2O."""

import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from pipelines.data.training import Training
from pipelines.engines.h2o.keys import LABEL_COLUMN, finished_key, retire_old_models
from pipelines.engines.h2o.weights import read_weights
from pipelines.engines.h2o.workspace import Workspace
from pipelines.engines.network_settings import MANUAL_SCHEDULE, AutoencoderSettings, ClassifierSettings, Optimiser
from pipelines.findings import Row
from pipelines.fitted.form import Values
from pipelines.fitted.network import Activation, Layer, Network
from pipelines.runtime import Runtime

_EPSILON, _RATE = 1e-8, 0.005
"""H2O's own defaults."""

_ROWS_RECONSTRUCTED = 300
_MANY_WEIGHTS = 1_000_000
"""H2O scores training rows at every epoch, at half the cost of training on them. Above this it is given fewer."""

_ALWAYS = {
    # A classifier and an autoencoder would standardise differently, and a missing value become 0.
    "standardize": False,
    "ignore_const_cols": False,
    # These take minutes on a wide network.
    "variable_importances": False,
    # Otherwise a seed does not repeat a run. It means one thread a model; models run side by side instead.
    "reproducible": True,
    "force_load_balance": False,
    "shuffle_training_data": True,
    "train_samples_per_iteration": 0,
    # Stops at zero training error, which are on by default.
    "classification_stop": -1,
    "regression_stop": -1,
    "quiet_mode": True,
    # Gains tables start two jobs at every scoring, and H2O never forgets a job.
    "gainslift_bins": 0,
}


@dataclass(frozen=True)
class H2OTrainer:
    workspace: Workspace
    _uploaded: dict[tuple[Layer, float], tuple[str, str]] = field(default_factory=dict)
    _uploading: threading.Lock = field(default_factory=threading.Lock)

    def classifier(
        self,
        training: Training,
        inputs: tuple[Values, Values],
        settings: ClassifierSettings,
        runtime: Runtime,
        *,
        name: str,
        stack: Sequence[Layer] = (),
        stack_dropout: float = 0.0,
    ) -> tuple[Network, list[Row]]:
        workspace = self.workspace
        # Frames of its own: H2O names a scoring sample after its frame, so models that share one remove each other's.
        training_frame = workspace.upload(inputs[0], training.labels, len(training.classes))
        validation_frame = workspace.upload(inputs[1], training.validation_labels, len(training.classes))
        key = finished_key(runtime.job, f"{runtime.flow_name} {name}") if runtime.flow_name else workspace.new_key()
        dropouts = [stack_dropout] * len(stack) + [settings.dropout] * len(settings.hidden)
        # When scoring, H2O multiplies each hidden output by 1 - dropout; the next layer has to undo that.
        starts = [self._frames_of(layer, 1 - dropout) for layer, dropout in zip(stack, [0, *dropouts], strict=False)]
        hidden = [len(layer.biases) for layer in stack] + list(settings.hidden)
        sizes = [inputs[0].shape[1], *hidden, len(training.classes)]
        random_layers = [""] * (len(settings.hidden) + 1)
        parameters = {
            **_ALWAYS,
            **_optimiser(settings, inputs[0].shape[1], pretrained=bool(stack)),
            "model_id": key,
            "training_frame": training_frame,
            "validation_frame": validation_frame,
            "response_column": LABEL_COLUMN,
            "hidden": hidden,
            "activation": f"{settings.activation.title()}WithDropout",
            "hidden_dropout_ratios": dropouts,
            "input_dropout_ratio": settings.input_dropout,
            "initial_weights": [weights for weights, _ in starts] + random_layers if stack else None,
            "initial_biases": [biases for _, biases in starts] + random_layers if stack else None,
            "epochs": settings.epochs,
            "stopping_rounds": settings.patience,
            "stopping_metric": settings.stopping_metric,
            "overwrite_with_best_model": True,
            "score_each_iteration": True,
            "score_training_samples": 100 if sum(map(math.prod, pairwise(sizes))) > _MANY_WEIGHTS else 300,
            "seed": training.seed,
        }
        history: list[Row] = []

        def note_epochs(output: Mapping[str, Any]) -> None:
            for row in _history(output["scoring_history"])[len(history) :]:
                history.append(row)
                runtime.on_epoch(name, row)

        with workspace.unless_finished(key):
            note_epochs(workspace.train("deeplearning", parameters, runtime, f"Training {name}", note_epochs))
            network = _network(_weights(workspace, key, sizes), settings.activation, dropouts)
            workspace.check(key, validation_frame, network.apply(inputs[1]))
            workspace.remove(training_frame, validation_frame)
        if runtime.flow_name:
            retire_old_models(workspace.connection)
        else:
            workspace.remove(key)
        return network, history

    def autoencoder(
        self,
        inputs: Values,
        start: tuple[Layer, Layer],
        settings: AutoencoderSettings,
        runtime: Runtime,
        *,
        seed: int,
    ) -> tuple[Layer, float]:
        workspace = self.workspace
        width, activation = len(start[0].biases), start[0].activation or "rectifier"
        key, frame = workspace.new_key(), workspace.upload(inputs)
        weights, biases = zip(*(upload_layer(workspace, layer) for layer in start), strict=True)
        parameters = {
            **_ALWAYS,
            **_optimiser(settings, inputs.shape[1], pretrained=True),
            "model_id": key,
            "training_frame": frame,
            "autoencoder": True,
            "initial_weights": weights,
            "initial_biases": biases,
            "hidden": [width],
            "activation": activation.title(),
            "average_activation": settings.average_activation,
            "sparsity_beta": settings.sparsity_beta,
            "epochs": settings.epochs,
            "stopping_rounds": 0,
            "overwrite_with_best_model": False,
            # Scored rows also feed the running mean activation that the sparsity term reads.
            "score_training_samples": 10 if width * inputs.shape[1] > _MANY_WEIGHTS else 200,
            "seed": seed,
        }
        workspace.train("deeplearning", parameters, runtime, f"Pretraining the layer of {width}")
        sizes = inputs.shape[1], width, inputs.shape[1]
        encoder, decoder = (Layer(*layer, activation) for layer in _weights(workspace, key, sizes))
        workspace.remove(key, frame, *weights, *biases)
        rows = inputs[:: len(inputs) // _ROWS_RECONSTRUCTED + 1]
        return encoder, float(((decoder.apply(encoder.apply(rows)) - rows) ** 2).mean())

    def _frames_of(self, layer: Layer, kept: float) -> tuple[str, str]:
        """A pretrained layer's weights and biases, uploaded once for all depths."""
        with self._uploading:
            if (layer, kept) not in self._uploaded:
                self._uploaded[layer, kept] = upload_layer(self.workspace, replace(layer, weights=layer.weights / kept))
            return self._uploaded[layer, kept]


def upload_layer(workspace: Workspace, layer: Layer) -> tuple[str, str]:
    """The frames of its weights and of its biases."""
    return workspace.upload(layer.weights), workspace.upload(layer.biases[:, None])


def _optimiser(settings: Optimiser, n_inputs: int, *, pretrained: bool) -> dict[str, Any]:
    schedule = ("rho", "epsilon") if settings.adaptive_rate else MANUAL_SCHEDULE
    values = {name: getattr(settings, name) for name in ("adaptive_rate", "l1", "l2", "max_w2", *schedule)}
    if settings.adaptive_rate and settings.epsilon is None:
        # Every weight of a unit moves about equally far, so a wide layer at H2O's default overshoots within an epoch.
        values["epsilon"] = min(_EPSILON, _EPSILON * (20 if pretrained else 500) / n_inputs)
    if not settings.adaptive_rate and settings.rate is None:
        values["rate"] = min(_RATE, 2 / n_inputs)
    if settings.momentum_ramp is not None and settings.momentum_ramp <= 1:
        # The ramp is over after one row. H2O would extrapolate it backwards: the paper's 1e-6 gives a momentum of 5e5.
        values |= {"momentum_start": settings.momentum_stable, "momentum_ramp": None}
    return values


def _weights(workspace: Workspace, key: str, sizes: Sequence[int]) -> list[tuple[Values, Values]]:
    with workspace.runtime.timed("h2o_transfer"):
        return read_weights(workspace.connection.send(f"GET /3/Models.fetch.bin/{key}").content, sizes)


def _network(layers: Sequence[tuple[Values, Values]], activation: Activation, dropouts: Sequence[float]) -> Network:
    return Network(
        tuple(
            Layer(weights * (1 - dropout_below), biases, activation if depth < len(dropouts) else None)
            for depth, ((weights, biases), dropout_below) in enumerate(zip(layers, [0, *dropouts], strict=True))
        )
    )


def _history(table: Mapping[str, Any] | None) -> list[Row]:
    if not table:
        return []
    columns = dict(zip((column["name"] for column in table["columns"]), table["data"], strict=True))
    names = [f"{rows}_{metric}" for rows in ("training", "validation") for metric in ("logloss", "auc")]
    # The best epoch is listed again under the last one's number, so the first row of each number is kept.
    # A value that H2O did not compute is the text "NaN".
    by_epoch = {
        epoch: {name: columns[name][index] for name in names if name in columns and columns[name][index] != "NaN"}
        for index, epoch in reversed(list(enumerate(columns["epochs"])))
    }
    return [{"epoch": epoch, **metrics} for epoch, metrics in sorted(by_epoch.items()) if metrics]
