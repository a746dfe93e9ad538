"""What it takes to repeat a run."""

import hashlib
import json
import platform
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from pipelines.data.dataset import Dataset
from pipelines.recipe import Recipe

_PACKAGES = ("genorisk", "h2o", "numpy", "numba", "scikit-learn")


def describe_run(recipe: Recipe, request: Mapping[str, Any], dataset: Dataset) -> dict[str, Any]:
    sample_ids = json.dumps(dataset.cohort.samples.id.tolist()).encode()
    return {
        "versions": {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}},
        "request": dict(request),
        # Archives get shared, so they name nobody.
        "recipe": recipe.model_dump(mode="json", exclude={"qc": {"exclude"}}),
        "data": {
            "format": dataset.format,
            "samples": len(dataset.cohort.samples),
            "features": len(dataset.cohort.features),
            "sample_ids_sha256": hashlib.sha256(sample_ids).hexdigest(),
        },
    }
