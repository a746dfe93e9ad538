"""Each input's signed share of a person's log-odds.

The reference is a person of whom nothing is known: what the model assumes, from its training rows, for a missing
value. So a missing value contributes nothing, and no genotypes need to be stored.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matrix import Indices
from pipelines.explain.rules import trace_all
from pipelines.explain.tracing import Trace, gaps, through_log
from pipelines.fitted.form import Values
from pipelines.model import Model
from pipelines.threads import blocks

_CELLS_PER_BLOCK = 1 << 20
_MOST_ROWS_PER_BLOCK = 128
"""A committee's hidden units can be thousands of times as many as its inputs."""


@dataclass(frozen=True, eq=False)
class Contributions:
    """For each sample, `log_odds` is `baseline` plus the sum of its `terms`."""

    terms: Values
    """(samples, the model's features and then its covariates)."""
    baseline: Values
    """The reference's log-odds."""
    log_odds: Values
    """Of being a case; with several classes, of `towards` against the rest. For a PGS file, the score."""
    towards: Indices
    """1, or with several classes the likeliest."""


def row_blocks(model: Model, n_samples: int) -> list[slice]:
    """Runs of samples that are small enough to explain at once."""
    n_inputs = len(model.features) + len(model.covariates)
    return blocks(n_samples, min(_MOST_ROWS_PER_BLOCK, _CELLS_PER_BLOCK // (n_inputs + 1) + 1))


def contributions_of(model: Model, inputs: Values) -> Contributions:
    """`inputs` are as `model_inputs` gives them."""
    if model.binary:
        return contributions_by_class(model, inputs)[0]
    values = _after_reference(model, inputs)
    traced = trace_all(model.forms, values)
    return _of_log_odds(traced, values, traced.outputs[1:].argmax(axis=1), binary=False)


def contributions_by_class(model: Model, inputs: Values) -> list[Contributions]:
    """To the log-odds of each class against the rest; for cases and controls, only to that of a case."""
    values, ones = _after_reference(model, inputs), np.ones(len(inputs), np.int64)
    if model.linear is not None:
        # A PGS file's score has any scale, so it must not pass through probabilities.
        terms = model.linear.terms(values.astype(np.float64))
        log_odds = model.linear.intercept + terms.sum(axis=1)
        return [Contributions(terms[1:] - terms[0], log_odds[0] * ones, log_odds[1:], ones)]
    traced = trace_all(model.forms, values)
    classes = [1] if model.binary else range(len(model.classes))
    return [_of_log_odds(traced, values, label * ones, binary=model.binary) for label in classes]


def _after_reference(model: Model, inputs: Values) -> NDArray[np.float32]:
    unknown = np.append(np.full(len(model.features), np.nan), np.zeros(len(model.covariates)))
    return np.vstack([unknown, inputs], dtype=np.float32)


def _of_log_odds(traced: Trace, values: Values, towards: Indices, *, binary: bool) -> Contributions:
    classes = np.arange(traced.outputs.shape[1])
    sides = np.array([classes > 0, classes == 0] if binary else [np.eye(len(classes)), 1 - np.eye(len(classes))], float)
    # Every class's chance and that of the rest, of which each sample then picks its own pair.
    pooling = sides.reshape(-1, len(classes))
    logs = through_log(traced.outputs @ pooling.T)
    picked = np.eye(len(pooling) // 2)[0 * towards if binary else towards]
    signs = np.hstack([picked, -picked])
    terms = traced.back(logs.back(signs) @ pooling) * gaps(values)
    return Contributions(terms, signs @ logs.outputs[0], (signs * logs.outputs[1:]).sum(axis=1), towards)
