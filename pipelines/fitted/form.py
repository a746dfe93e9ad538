"""The contract of a fitted form."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.floating[Any]]


class Form(ABC):
    """One link of a model: a frozen dataclass of arrays, plain values, other forms and tuples of those.

    Archives store it by class and field names, so renaming either changes the format.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @abstractmethod
    def apply(self, values: Values) -> Values:
        """Map (samples, inputs) to (samples, outputs), each row on its own."""


def apply_all(forms: Iterable[Form], values: Values) -> Values:
    for form in forms:
        values = form.apply(values)
    return values


def softmax(logits: Values) -> Values:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def log_of(probabilities: Values) -> Values:
    """Finite even where a probability has underflowed."""
    return np.log(np.maximum(probabilities, 1e-300, dtype=np.float64))
