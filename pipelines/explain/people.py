"""The main contributors to each person's risk."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.data.alleles import UNKNOWN_ALLELES, reverse_complement
from pipelines.data.arrow import from_texts, to_numpy
from pipelines.data.cohort import Cohort
from pipelines.data.covariates import code_covariates
from pipelines.data.matching import Status
from pipelines.data.matrix import Indices
from pipelines.data.overlap import MatchOptions
from pipelines.errors import InputError
from pipelines.explain.contributions import contributions_of, row_blocks
from pipelines.explain.tables import describe_inputs
from pipelines.fitted.form import Values
from pipelines.model import Model
from pipelines.runtime import Runtime

MAX_CONTRIBUTIONS = 10_000_000
_DECIMALS = 10
"""Variants in full LD tie. Rounding keeps their order from depending on who else is in the batch."""


def explain_people(
    model: Model, cohort: Cohort, count: int = 10, options: MatchOptions | None = None, runtime: Runtime | None = None
) -> pa.Table:
    """Each sample's `count` largest contributions, as in `contributions.tsv`. The cohort is as for `Model.predict`."""
    require_bounded(model, len(cohort.samples), count)
    runtime = runtime or Runtime()
    aligned = model.align(cohort, options).take_columns(slice(len(model.features)))
    covariates = code_covariates(model.covariates, cohort)
    parts = []
    for rows in row_blocks(model, len(cohort.samples)):
        runtime.report(rows.start / len(cohort.samples), "Explaining")
        inputs = np.hstack([aligned.take_rows(rows).dense(), covariates[rows]], dtype=np.float32)
        parts.append(_largest(model, inputs, count, rows.start))
    table = _described(model, parts, np.isin(aligned.match.status, [Status.FLIPPED, Status.FLIPPED_SWAPPED]))
    return table.set_column(0, "sample", from_texts(cohort.samples.id.tolist()).take(table["row"]))


def explain_inputs(model: Model, inputs: Values, count: int) -> pa.Table:
    """The same for rows of `model_inputs`, with their number as `row` and the model's own letters."""
    parts = [_largest(model, inputs[rows], count, rows.start) for rows in row_blocks(model, len(inputs))]
    return _described(model, parts, np.zeros(len(model.features), np.bool_))


def require_bounded(model: Model, n_samples: int, count: int) -> None:
    if (rows := n_samples * min(count, len(model.features) + len(model.covariates))) > MAX_CONTRIBUTIONS:
        raise InputError(
            f"Explaining {n_samples:,} samples would give {rows:,} rows, and the limit is {MAX_CONTRIBUTIONS:,}. "
            f"Ask for at most {MAX_CONTRIBUTIONS // n_samples:,} contributors, or score fewer samples at a time."
        )


def _largest(model: Model, inputs: Values, count: int, first_row: int) -> pa.Table:
    """An input that contributes nothing is not listed."""
    found = contributions_of(model, inputs)
    sizes = np.abs(found.terms).round(_DECIMALS)
    least = np.partition(sizes, -count, axis=1)[:, -count, None] if 0 < count < sizes.shape[1] else 0
    rows, columns = np.nonzero((sizes >= least) & (sizes > 0))
    columns = columns[np.lexsort((-sizes[rows, columns], rows))]
    ranks = np.arange(1, len(rows) + 1) - rows.searchsorted(rows)
    rows, columns, ranks = (array[ranks <= count] for array in (rows, columns, ranks))
    terms = found.terms[rows, columns]
    others = found.terms.sum(axis=1) - np.bincount(rows, terms, len(inputs))
    return pa.table(
        {
            "row": rows + first_row,
            "rank": ranks,
            "input": columns,
            "value": inputs[rows, columns].astype(np.float64),
            "contribution": terms,
            "others": others.round(_DECIMALS)[rows] + 0.0,
            "baseline": found.baseline[rows],
            "log_odds": found.log_odds[rows],
            "towards": found.towards[rows],
        }
    )


def _described(model: Model, parts: Iterable[pa.Table], flipped: NDArray[np.bool_]) -> pa.Table:
    found = pa.concat_tables(parts)
    columns = to_numpy(found["input"], np.int64)
    values = _as_given(model, columns, to_numpy(found["value"], np.float64))
    inputs = describe_inputs(model, columns)
    means = np.append(model.means, [column.mean for column in model.covariates])
    return pa.table(
        {
            "row": found["row"],
            "rank": found["rank"],
            **dict(zip(inputs.column_names, inputs.columns, strict=True)),
            "genotype": _genotypes(model, columns, values, flipped),
            "value": values,
            "mean": means[columns],
            **{name: found[name] for name in ("contribution", "others", "baseline", "log_odds")},
            **({} if model.binary else {"towards": from_texts(model.classes).take(found["towards"])}),
        }
    )


def _as_given(model: Model, columns: Indices, coded: Values) -> Values:
    """Covariates in their own units again, and everything without the noise of single precision."""
    own = np.maximum(columns - len(model.features) + 1, 0)
    means, sds = np.array([(0, 1), *((column.mean, column.sd) for column in model.covariates)], float).T
    scales = 10 ** (5 - np.floor(np.log10(sds)))[own]
    return np.round((coded * sds[own] + means[own]) * scales) / scales + 0.0


def _genotypes(model: Model, columns: Indices, values: Values, flipped: NDArray[np.bool_]) -> pa.Array:
    """Hard calls as letters, on the strand of the person's own file."""
    called = (columns < len(model.features)) & np.isin(values, (0, 1, 2))
    variants, places = np.unique(columns[called], return_inverse=True)
    alleles = map(model.features.take(variants).texts, ("counted_allele", "other_allele"))
    spellings: list[str | None] = []
    for counted, other, turned in zip(*alleles, flipped[variants], strict=True):
        if turned:
            counted, other = reverse_complement(counted), reverse_complement(other)
        pairs = (other, other), (counted, other), (counted, counted)
        spellings += [None if set(pair) & set(UNKNOWN_ALLELES) else "/".join(pair) for pair in pairs]
    numbers = np.full(len(columns), len(spellings))
    numbers[called] = 3 * places + values[called]
    return pa.array([*spellings, None], pa.string()).take(numbers)
