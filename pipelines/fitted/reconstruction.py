"""The anomaly score: how badly an autoencoder of the controls reproduces a sample."""

from dataclasses import dataclass

import numpy as np

from pipelines.fitted.form import Form, Values, apply_all
from pipelines.fitted.network import Layer
from pipelines.fitted.scaling import Scaling


@dataclass(frozen=True, eq=False)
class Reconstruction(Form):
    """The mean squared error over the features; then the covariates, unchanged."""

    scaling: Scaling
    layers: tuple[Layer, ...]
    """The encoders, then the decoder."""
    typical: Values
    """Each feature's squared error in controls. A missing value gets it: an imputed one would look too normal."""

    def __post_init__(self) -> None:
        shapes = {self.typical.shape, self.scaling.fill.shape, self.layers[-1].biases.shape}
        if len(shapes) != 1 or not (np.isfinite(self.typical) & (self.typical >= 0)).all():
            raise ValueError("the values of a Reconstruction do not fit each other or are not finite")

    def squared_errors(self, features: Values) -> Values:
        scaled = self.scaling.apply(features)
        return np.where(np.isnan(features), self.typical, (apply_all(self.layers, scaled) - scaled) ** 2)

    def apply(self, values: Values) -> Values:
        features, covariates = np.split(values, [len(self.typical)], axis=1)
        return np.column_stack([self.squared_errors(features).mean(axis=1), covariates])
