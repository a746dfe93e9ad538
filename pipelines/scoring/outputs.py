"""The files of a `predict` job."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.data.arrow import from_numpy, from_texts
from pipelines.data.cohort import Cohort
from pipelines.data.features import Features
from pipelines.data.matching import Status
from pipelines.data.reference import SEEN
from pipelines.data.roles import Subjects
from pipelines.errors import some_of
from pipelines.fitted.committee import NO_CALL, NO_CALL_TEXT
from pipelines.formats.tsv import write_tsv
from pipelines.model import Model, Scores
from pipelines.scoring.validation import stated_prevalence

_LEAST_ALLELES = 40
_FREQUENCY_GAP = 0.1


def write_predictions(path: Path, model: Model, subjects: Subjects, scores: Scores) -> None:
    count = len(subjects.labels)
    flags = np.full(count, "", object)
    for name, rows in scores.flags.items():
        flags[rows] += f",{name}"
    by_class = zip(model.classes, scores.probabilities.T, strict=True) if len(model.classes) > 2 else ()
    likeliest = scores.probabilities.argmax(axis=1)
    columns = {
        "sample": from_texts(subjects.cohort.samples.id.tolist()),
        "partition": spelled(["external", "train"], scores.flags.get(SEEN, np.zeros(count, bool))),
        "label": spelled_classes(model, subjects.labels),
        "risk": from_numpy(scores.risk) if model.calibrated else pa.nulls(count, pa.float64()),
        "predicted": spelled_classes(model, scores.predicted),
        **(
            {}
            if scores.distance is None
            else {"likeliest": spelled_classes(model, likeliest), "distance": from_numpy(scores.distance)}
        ),
        **{f"p_{name}": from_numpy(values) for name, values in by_class},
        "coverage": from_numpy(scores.coverage.round(4)),
        "flags": from_texts([names[1:] for names in flags]),
    }
    raw = {"score": scores.score, "anomaly": scores.anomaly}
    write_tsv(path, columns | {name: from_numpy(values) for name, values in raw.items() if values is not None})


def write_matches(path: Path, model: Model, offered: Features, scores: Scores) -> None:
    """One row per feature of the model, beside the column of the data that it was read from."""
    match, own = scores.match, model.features.table
    found = match.columns >= 0
    # Rows of the data's table, then one empty row for the features that have none.
    theirs = offered.take(match.columns[found]).table
    theirs = pa.concat_tables(
        [theirs, pa.table([pa.nulls(1, field.type) for field in theirs.schema], theirs.schema.names)]
    )
    theirs = theirs.take(from_numpy(np.where(found, np.cumsum(found) - 1, found.sum())))
    names = own.column_names if model.features.kind == "variant" else ["id"]
    columns = {
        **{name: own[name] for name in names},
        "status": spelled([status.name.lower() for status in Status], match.status),
        "matched_by": spelled(["position", "id"], np.where(found, match.by_id, -1)),
        **{f"data_{name}": theirs[name] for name in names},
    }
    write_tsv(path, columns)


def summarise(model: Model, scores: Scores) -> dict[str, Any]:
    return {
        "model": model.name,
        "samples": len(scores.risk),
        "features": len(model.features),
        "threshold": model.threshold,
        "prevalence": stated_prevalence(model),
        "overlap": scores.match.overlap,
        "matches": scores.match.counts(),
        "strand": scores.match.strand,
        "other_build": scores.match.other_build,
        "flags": {name: int(rows.sum()) for name, rows in scores.flags.items()},
        **({} if scores.distance is None else {"no_calls": int((scores.predicted == NO_CALL).sum())}),
    }


def describe_no_calls(subjects: Subjects, scores: Scores) -> list[str]:
    uncalled, known = scores.predicted == NO_CALL, subjects.labels >= 0
    if scores.distance is None:
        return []
    kinds = {"labelled with a class of the model": known, "with another label or none": ~known}
    counts = [
        f"{uncalled[rows].sum():,} of {rows.sum():,} samples {kind}" for kind, rows in kinds.items() if rows.any()
    ]
    return [f"No call for {', and '.join(counts)}. The column `likeliest` has the call before that rule."]


def compare_frequencies(model: Model, cohort: Cohort, scores: Scores) -> list[str]:
    """Where no alleles show which one is counted, frequencies are the only hint. They change no risk."""
    unchecked = scores.match.status == Status.UNCHECKED
    if model.features.kind != "variant" or not unchecked.any():
        return []
    notes = [f"{unchecked.sum():,} variants have no alleles to compare, so the counted allele is unchecked."]
    if 2 * len(cohort.samples) >= _LEAST_ALLELES:
        here = cohort.matrix.take_columns(scores.match.columns[unchecked]).means() / 2
        trained = model.means[unchecked] / 2
        mirrored = np.abs(here - trained) > np.abs(1 - here - trained) + 2 * _FREQUENCY_GAP
        if mirrored.any():
            names = some_of(model.features.take(np.flatnonzero(unchecked)[mirrored]).texts("id"))
            notes.append(f"By their frequencies, {mirrored.sum():,} of them count the other allele: {names}.")
    return notes


def spelled_classes(model: Model, classes: NDArray[Any]) -> pa.Array:
    """Labels or calls, as `predictions.tsv` has them."""
    names = ["0", "1"] if model.binary else model.classes
    return spelled([*names, NO_CALL_TEXT], np.where(classes == NO_CALL, len(names), classes))


def spelled(words: Sequence[str], indices: NDArray[Any]) -> pa.Array:
    """An index of -1 is an empty cell."""
    return from_texts([*words, ""]).take(from_numpy(indices.astype(np.int64) % (len(words) + 1)))
