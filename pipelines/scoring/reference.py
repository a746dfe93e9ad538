"""What a stored model remembers of its training cohort."""

from pipelines.data.cohort import Cohort
from pipelines.model import Model


def remember_training(model: Model, seen: Cohort, seed: int) -> Model:
    """`seen` holds the training and validation rows, with all variants."""
    return model
