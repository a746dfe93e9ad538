"""`model.zip`: a manifest, the features and pickle-free arrays."""

import io
import json
import zipfile
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from pipelines.data.covariates import CovariateColumn
from pipelines.data.features import SCHEMA, Features
from pipelines.discovery import subclasses_under
from pipelines.fitted.form import Form
from pipelines.model import Model

FORMAT_VERSION = 1


def save_model(model: Model, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:

        def encode(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                name = f"arrays/{len(archive.namelist())}.npy"
                with archive.open(name, "w") as member:
                    np.save(member, value, allow_pickle=False)
                return {"array": name}
            if isinstance(value, Form):
                return {"form": type(value).__name__, **{f.name: encode(getattr(value, f.name)) for f in fields(value)}}
            return [encode(item) for item in value] if isinstance(value, tuple) else value

        manifest = {
            "format_version": FORMAT_VERSION,
            "name": model.name,
            "feature_kind": model.features.kind,
            "covariates": [asdict(column) for column in model.covariates],
            "forms": encode(model.forms),
            "classes": model.classes,
            "binary": model.binary,
            "threshold": model.threshold,
            "provenance": model.provenance,
        }
        archive.writestr("manifest.json", json.dumps(manifest, indent=1))
        with archive.open("features.tsv", "w") as member:
            table = model.features.table.append_column("mean", pa.array(model.means))
            csv.write_csv(table, member, csv.WriteOptions(delimiter="\t"))


def load_model(path: Path) -> Model:
    forms = {form.__name__: form for form in subclasses_under("pipelines.fitted", Form)}
    with zipfile.ZipFile(path) as archive:

        def decode(value: Any) -> Any:
            if isinstance(value, dict) and "array" in value:
                return np.load(io.BytesIO(archive.read(value["array"])), allow_pickle=False)
            if isinstance(value, dict):
                return forms[value["form"]](**{key: decode(item) for key, item in value.items() if key != "form"})
            return tuple(map(decode, value)) if isinstance(value, list) else value

        manifest = json.loads(archive.read("manifest.json"))
        table = csv.read_csv(
            archive.open("features.tsv"),
            parse_options=csv.ParseOptions(delimiter="\t"),
            convert_options=csv.ConvertOptions(column_types=SCHEMA.append(pa.field("mean", pa.float64()))),
        )
        return Model(
            manifest["name"],
            Features(table.select(SCHEMA.names), manifest["feature_kind"]),
            table["mean"].to_numpy(),
            tuple(CovariateColumn(**column) for column in manifest["covariates"]),
            decode(manifest["forms"]),
            tuple(manifest["classes"]),
            manifest["binary"],
            manifest["threshold"],
            manifest["provenance"],
        )
