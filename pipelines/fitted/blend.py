"""Several models of the same people, joined."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.fitted.form import Form, Values, apply_all, log_of, softmax


@dataclass(frozen=True, eq=False)
class Member(Form):
    """A model that reads some of the inputs."""

    inputs: NDArray[np.int64]
    forms: tuple[Form, ...]

    def apply(self, values: Values) -> Values:
        return apply_all(self.forms, values[:, self.inputs])


@dataclass(frozen=True, eq=False)
class Blend(Form):
    """The weighted mean of its members' log-probabilities, so that a blend of linear models is linear."""

    members: tuple[Member, ...]
    weights: Values

    def apply(self, values: Values) -> Values:
        logs = [
            weight * log_of(member.apply(values)) for weight, member in zip(self.weights, self.members, strict=True)
        ]
        return softmax(np.sum(logs, axis=0))
