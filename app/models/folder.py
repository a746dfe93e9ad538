"""A stored model's folder: its archive, and what is served without opening it."""

import shutil
import zipfile
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from app.home import flush_to_disk
from pipelines.archive import load_model_or_score, save_model
from pipelines.errors import InputError

ARCHIVE = "model.zip"
METRICS = "metrics.json"


def write_model_folder(archive: Path, folder: Path) -> dict[str, Any]:
    """Check the archive or PGS file, fill the folder and return the model's summary."""
    model = load_model_or_score(archive)
    recipe, metrics = model.provenance.get("recipe"), model.provenance.get("metrics")
    summary = {
        "name": model.name,
        "recipe": str(recipe.get("name")) if isinstance(recipe, dict) else None,
        "features": len(model.features),
        "feature_kind": model.features.kind,
        "covariates": list(dict.fromkeys(column.covariate for column in model.covariates)),
        "classes": list(model.classes),
        "binary": model.binary,
        "threshold": model.threshold,
    }
    try:
        # An imported manifest can hold text that no answer could quote.
        summary, metrics_json = from_json(to_json(summary)), to_json(metrics, inf_nan_mode="null")
    except ValueError as error:
        raise InputError(f"{archive.name}: its manifest is damaged ({error}).") from None
    folder.mkdir()
    if zipfile.is_zipfile(archive):
        shutil.copyfile(archive, folder / ARCHIVE)
    else:
        save_model(model, folder / ARCHIVE)
    if metrics:
        (folder / METRICS).write_bytes(metrics_json)
    flush_to_disk(folder)
    return summary
