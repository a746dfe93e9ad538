"""The anomaly score that Fergus et al. 2018 propose: reconstruction error from an autoencoder of the controls."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pipelines.data.training import Training
from pipelines.engines.network_settings import AutoencoderSettings, Engine, Width
from pipelines.engines.trainer import open_trainer
from pipelines.errors import InputError
from pipelines.findings import Finding, Row
from pipelines.fitted.form import Values
from pipelines.fitted.network import Activation, Layer
from pipelines.fitted.reconstruction import Reconstruction
from pipelines.fitted.scaling import Scaling
from pipelines.learners.learner import Fitted, Learner, inputs_of
from pipelines.learners.logistic import as_network, fit_ridge
from pipelines.runtime import Runtime
from pipelines.split import draw_partitions
from pipelines.stats.autoencoder_start import principal_start

_SHARES = 0.7, 0.3
"""Of the training rows: those whose controls train the autoencoder, and those that turn its error into a risk."""
_FACTOR_IF_CONSTANT = 0.5
"""What scales a dosage to 0 to 1. A variant that no control carries is the plainest anomaly, and must count."""
_TEXT = (
    "An autoencoder of {units} units was trained on {controls:,} of the training controls. Its error is lowest on "
    "those, so a logistic regression on other training rows turns the error into a risk. "
    "Another ancestry or genotyping batch raises the error too."
)


class Anomaly(Learner):
    kind: Literal["anomaly"] = "anomaly"
    multiclass = False
    engine: Engine = "h2o"
    width: Width = 50
    """Hidden units. At most a quarter of the features, or of the controls, are used, lest it copy its input."""
    activation: Activation = "rectifier"
    pretraining: AutoencoderSettings = Field(default_factory=AutoencoderSettings)

    @model_validator(mode="after")
    def _suits_its_engine(self) -> Self:
        self.pretraining.check_engine(self.engine)
        return self

    @property
    def trains_on(self) -> Engine:
        return self.engine

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        inputs, is_case = inputs_of(training)[0], training.labels > 0
        apart = draw_partitions(training.labels, training.groups, _SHARES, training.seed) == 1
        controls = inputs[~apart & ~is_case, : len(training.cohort.features)]
        if len(controls) < 2 or len(np.unique(training.labels[apart])) < len(training.classes):
            raise InputError(
                "anomaly: the training rows hold too few unrelated cases and controls to train an autoencoder on "
                "some and measure its error on others. Use finer groups, more samples or another learner."
            )
        form = self._autoencoder(controls, training.seed, runtime)
        unseen = inputs[apart & ~is_case, : controls.shape[1]]
        form = replace(form, typical=Scaling.standard(_errors_where_called(form, unseen)).fill)

        errors, labels = form.apply(inputs[apart]), training.labels[apart]
        scaling = Scaling.standard(errors)
        (layer,) = fit_ridge(scaling.apply(errors), labels, len(training.classes)).layers
        # Whole families went to one side, so these rows need not have the training rows' share of cases.
        network = as_network(layer.weights, layer.biases + np.log(np.bincount(training.labels) / np.bincount(labels)))
        table = [
            _describe("controls that trained it", form.apply(controls)[:, 0]),
            _describe("other training controls", errors[labels == 0, 0]),
            _describe("training cases beside those", errors[labels > 0, 0]),
        ]
        finding = Finding(
            "Anomaly score", _TEXT.format(units=len(form.layers[0].biases), controls=len(controls)), table
        )
        return [Fitted(self.kind, (form, scaling, network), (), (finding,))]

    def _autoencoder(self, controls: Values, seed: int, runtime: Runtime) -> Reconstruction:
        scaling = Scaling.unit_range(controls)
        scaling = replace(scaling, factor=np.where(scaling.factor == 0, _FACTOR_IF_CONSTANT, scaling.factor))
        scaled = scaling.apply(controls)
        start = principal_start(scaled, int(np.clip(min(scaled.shape) // 4, 1, self.width)), self.activation, seed)
        with open_trainer(self.engine, runtime) as trainer:
            encoder, _ = trainer.autoencoder(scaled, start, self.pretraining, runtime, seed=seed)
        # The engines end their decoders differently. Least squares gives the best linear one for either's codes.
        codes = np.column_stack([encoder.apply(scaled), np.ones(len(scaled))])
        solution = np.linalg.lstsq(codes, scaled, rcond=1e-3)[0]
        return Reconstruction(scaling, (encoder, Layer(solution[:-1].T, solution[-1])), np.zeros(scaled.shape[1]))


def _errors_where_called(form: Reconstruction, features: Values) -> Values:
    return np.where(np.isnan(features), np.nan, form.squared_errors(features))


def _describe(rows: str, errors: Values) -> Row:
    return {"rows": rows, "n": len(errors), "mean error": float(errors.mean()), "sd": float(errors.std())}
