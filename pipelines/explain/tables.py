"""A model's inputs and loci as tables."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from pipelines.data.arrow import from_numpy, from_texts
from pipelines.data.features import SCHEMA
from pipelines.data.importance import NO_DIRECTION, NO_LOCUS, Importance
from pipelines.data.matrix import Indices
from pipelines.findings import Row
from pipelines.formats.tsv import write_tsv
from pipelines.model import Model

_IMPORTANCE = pa.schema(
    {
        "importance": pa.float64(),
        "rank": pa.int64(),
        "effect": pa.float64(),
        "direction": pa.string(),
        "locus": pa.int32(),
    }
)


def describe_inputs(model: Model, inputs: Indices) -> pa.Table:
    """A feature's id, place and alleles, or a covariate's name, with `kind` to tell them apart."""
    names = [column.name for column in model.covariates]
    blanks = [pa.nulls(len(names), field.type) for field in SCHEMA][1:]
    table = pa.concat_tables([model.features.table, pa.table([from_texts(names), *blanks], schema=SCHEMA)])
    kinds = from_texts(["variant" if model.features.kind == "variant" else "gene", "covariate"])
    is_covariate = from_numpy((inputs >= len(model.features)).astype(np.int8))
    return table.take(from_numpy(inputs)).add_column(1, "kind", kinds.take(is_covariate))


def feature_table(model: Model) -> pa.Table:
    """The features in the model's order, with their training mean and importance. That is null if none is stored."""
    return _beside(model.features.table.append_column("mean", [model.means]), _importance_columns(model))


def importance_table(model: Model) -> pa.Table:
    """Every input, the most important first."""
    columns = _importance_columns(model)
    return _beside(describe_inputs(model, np.arange(len(columns))), columns).sort_by("rank")


def locus_rows(model: Model, importance: Importance, most: int) -> list[Row]:
    rows: list[Row] = []
    for number, size in enumerate(importance.locus_sizes[:most].tolist()):
        columns = np.flatnonzero(importance.loci == number)
        members = model.features.take(columns[np.argsort(-importance.sizes[columns], kind="stable")])
        lead = members.take(slice(1)).table.to_pylist()[0]
        rows.append(
            {
                "locus": number + 1,
                "chrom": lead["chrom"],
                "start": int(members.positions.min()),
                "end": int(members.positions.max()),
                "variants": len(members),
                "lead": lead["id"],
                "pos": lead["pos"],
                "importance": size,
            }
        )
    return rows


def write_table(path: Path, table: pa.Table) -> None:
    write_tsv(path, dict(zip(table.column_names, table.columns, strict=True)))


def _importance_columns(model: Model) -> pa.Table:
    importance, count = model.importance, len(model.features) + len(model.covariates)
    if importance is None:
        return pa.table([pa.nulls(count, field.type) for field in _IMPORTANCE], schema=_IMPORTANCE)
    names = ["lowers", "raises"] if model.binary else [f"towards {name}" for name in model.classes]
    directions = np.minimum(importance.favoured, len(names) - 1, dtype=np.int64)
    directions[importance.favoured == NO_DIRECTION] = len(names)
    directions[importance.sizes == 0] = len(names) + 1
    numbers = pa.concat_arrays([pa.nulls(1, pa.int64()), from_numpy(np.arange(len(importance.locus_sizes)) + 1)])
    columns = [
        from_numpy(importance.sizes),
        from_numpy(np.argsort(np.argsort(-importance.sizes, kind="stable")) + 1),
        from_numpy(importance.effects),
        from_texts([*names, "mixed", "none"]).take(from_numpy(directions)),
        numbers.take(from_numpy(importance.loci - NO_LOCUS)),
    ]
    return pa.table(columns, schema=_IMPORTANCE)


def _beside(left: pa.Table, right: pa.Table) -> pa.Table:
    return pa.table([*left.columns, *right.slice(0, len(left)).columns], [*left.column_names, *right.column_names])
