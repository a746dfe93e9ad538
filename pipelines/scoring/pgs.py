"""Writing a linear model as a PGS Catalog scoring file, format 2.0."""

import gzip
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from pipelines.errors import InputError
from pipelines.formats.tsv import write_tsv
from pipelines.model import Model


def write_pgs(model: Model, path: Path) -> None:
    """The log-odds is `genorisk_intercept` + the sum of `effect_weight` x dosage + the covariates' terms.

    A missing dosage is twice `allelefrequency_effect`. A name that ends in .gz is compressed.
    """
    linear, count = model.linear, len(model.features)
    if model.features.kind != "variant":
        raise InputError(f"A PGS Catalog file holds variants, and the model {model.name!r} reads expression levels.")
    if not count:
        raise InputError(f"A PGS Catalog file holds variants, and the model {model.name!r} reads none.")
    if linear is None or linear.dominance.any():
        raise InputError(
            f"The model {model.name!r} is not a weighted sum of dosages, so it has no PGS Catalog file. "
            "The recipe 'linear' trains one that is."
        )
    header: dict[str, Any] = {
        "format_version": "2.0",
        "pgs_name": _one_word(model.name),
        "trait_reported": _one_word(str(model.training_request.get("label") or "NR")),
        "genome_build": "NR",
        "variants_number": count,
        "weight_type": "beta",
    }
    if model.calibrated:
        header |= {"genorisk_intercept": float(linear.intercept), "genorisk_threshold": float(model.threshold)}
    if model.covariates:
        terms = zip(model.covariates, linear.weights[count:].tolist(), strict=True)
        covariates = [{**asdict(column), "weight": weight} for column, weight in terms]
        header["genorisk_covariates"] = json.dumps(covariates, separators=(",", ":"))
    variants, weights = model.features.table, linear.weights[:count]
    filled = np.divide(linear.missing[:count], weights, out=model.means.astype(np.float64), where=weights != 0)
    columns = {
        "rsID": variants["id"],
        "chr_name": np.array(model.features.chromosome_names, object)[model.features.chromosomes],
        "chr_position": variants["pos"],
        "effect_allele": variants["counted_allele"],
        "other_allele": variants["other_allele"],
        "effect_weight": weights,
        "allelefrequency_effect": np.clip(filled / 2, 0, 1),
    }
    write_tsv(path, columns)
    lines = ["###PGS CATALOG SCORING FILE", *(f"#{key}={value}" for key, value in header.items()), ""]
    content = "\n".join(lines).encode() + path.read_bytes()
    path.write_bytes(gzip.compress(content, 6, mtime=0) if path.suffix == ".gz" else content)


def _one_word(text: str) -> str:
    """A line break, tab or comma would start a new row or spreadsheet cell."""
    return "".join(mark if mark.isalnum() or mark in "-.<" else "_" for mark in text)
