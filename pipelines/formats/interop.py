"""`Cohort` to and from pandas-plink's DataArray and pandas DataFrames.

pandas-plink calls column 5 of a .bim `a0` and column 6 `a1`, and its `ref` argument names the one that it counts.
A cohort counts column 5, so under pandas-plink's default, "a1", values become 2 minus themselves.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.data.cohort import FEMALE, MALE, Cohort, Samples, as_texts
from pipelines.data.features import SCHEMA, UNKNOWN, FeatureKind, Features
from pipelines.data.matrix import DenseMatrix, Matrix
from pipelines.errors import InputError, some_of
from pipelines.formats.spool import MatrixSpool, packed_if_whole
from pipelines.threads import blocks

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

Ref = Literal["a0", "a1"]

BLOCK_VALUES = 1 << 24

_FEATURE_COORDINATES = {"id": "snp", "chrom": "chrom", "pos": "pos", "counted_allele": "a0", "other_allele": "a1"}
_SAMPLE_COORDINATES = {"id": "iid", "family": "fid", "father": "father", "mother": "mother"}


def from_data_array(array: "xr.DataArray", *, ref: Ref = "a1") -> Cohort:
    """`ref` must be what `read_plink1_bin` was given: the array does not record it."""
    _check_ref(ref)
    if set(array.dims) != {"sample", "variant"}:
        raise InputError(f"The array's dimensions are {some_of(array.dims)}; name them 'sample' and 'variant'.")
    array = array.transpose("sample", "variant")

    def texts(name: str, default: Any) -> list[str]:
        return _texts(array[name].to_numpy() if name in array.coords else default, name in {"iid", "snp"})

    no_samples, no_variants = ([UNKNOWN] * size for size in array.shape)
    people = {
        name: as_texts(texts(coordinate, array["sample"].to_numpy() if name == "id" else no_samples))
        for name, coordinate in _SAMPLE_COORDINATES.items()
    }
    sex = np.array([{"1": MALE, "2": FEMALE}.get(value, 0) for value in texts("gender", no_samples)], np.int8)
    columns = {
        name: texts(coordinate, array["variant"].to_numpy() if name == "id" else no_variants)
        for name, coordinate in _FEATURE_COORDINATES.items()
        if name != "pos"
    }
    positions = _positions(array["pos"].to_numpy() if "pos" in array.coords else np.zeros(array.shape[1]))
    features = Features(pa.table({**columns, "pos": positions}, schema=SCHEMA))
    matrix = _spooled(lambda block: np.asarray(array.data[:, block], np.float32), len(sex), features, ref == "a1")
    return Cohort(Samples(sex=sex, **people), features, matrix)


def to_data_array(cohort: Cohort, *, ref: Ref = "a1") -> "xr.DataArray":
    """The lazy array that `read_plink1_bin(..., ref=ref)` gives. `write_plink1_bin` expects the default `ref`."""
    import dask
    import dask.array
    import xarray as xr

    _check_ref(ref)
    if cohort.features.kind != "variant":
        raise InputError("A pandas-plink array holds genotypes. For expression levels, use to_data_frame.")
    samples, (n_samples, n_variants) = cohort.samples, cohort.matrix.shape

    def values(block: slice) -> NDArray[np.float32]:
        dosages = cohort.matrix.take_columns(block).dense()
        return 2 - dosages if ref == "a1" else dosages

    delayed: Any = dask.delayed(values, pure=False)  # type: ignore[attr-defined, unused-ignore]
    parts = [
        dask.array.from_delayed(delayed(block), (n_samples, block.stop - block.start), np.float32)
        for block in _blocks(n_samples, n_variants) or [slice(0, 0)]
    ]
    coordinates = {
        "sample": samples.id,
        "variant": [f"variant{index}" for index in range(n_variants)],
        **{coordinate: ("sample", getattr(samples, name)) for name, coordinate in _SAMPLE_COORDINATES.items()},
        "gender": ("sample", samples.sex.astype(str)),
        "trait": ("sample", ["-9"] * n_samples),
        "cm": ("variant", np.zeros(n_variants)),
        **{
            coordinate: ("variant", cohort.features.table[name].to_numpy())
            for name, coordinate in _FEATURE_COORDINATES.items()
        },
    }
    return xr.DataArray(dask.array.concatenate(parts, axis=1), coordinates, ["sample", "variant"], "genotype")


def from_data_frame(
    values: "pd.DataFrame", features: "pd.DataFrame | None" = None, *, kind: FeatureKind = "variant"
) -> Cohort:
    """`values` has a row per sample, indexed by id or by (family, id), and a column per feature; missing is NaN.

    `features` is indexed by those columns' names, and may have chrom, pos, counted_allele and other_allele.
    """
    if not values.index.is_unique:
        repeated = values.index[values.index.duplicated()].unique()
        raise InputError(f"The index repeats {some_of(repeated)}. Index the rows by id, or by family and id.")
    if text := [name for name, dtype in values.dtypes.items() if dtype.kind not in "biuf"]:
        raise InputError(f"The column {some_of(text)} does not hold numbers. Move ids to the index and drop labels.")
    samples = Samples.of(_texts(values.index.get_level_values(-1), is_id=True))
    if values.index.nlevels > 1:
        samples = replace(samples, family=as_texts(_texts(values.index.get_level_values(0))))
    columns = {} if features is None else _described(values.columns, features)
    described = Features.of(_texts(values.columns, is_id=True), kind, **columns)
    matrix = _spooled(
        lambda block: values.iloc[:, block].to_numpy(np.float32, na_value=np.nan), len(samples), described, False
    )
    return Cohort(samples, described, matrix)


def to_data_frame(cohort: Cohort) -> tuple["pd.DataFrame", "pd.DataFrame"]:
    """The `values` and `features` that `from_data_frame` takes. Values are float32 and count `counted_allele`."""
    import pandas as pd

    features, samples = cohort.features.table.to_pandas().set_index("id"), cohort.samples
    index = pd.Index(samples.id, name="sample")
    if not index.is_unique:
        index = pd.MultiIndex.from_arrays([samples.family, samples.id], names=["family", "sample"])
    return pd.DataFrame(cohort.matrix.dense(), index, features.index), features


def _described(names: "pd.Index", features: "pd.DataFrame") -> dict[str, Any]:
    known = [name for name in SCHEMA.names[1:] if name in features.columns]
    if not known:
        raise InputError(f"`features` has none of the columns {some_of(SCHEMA.names[1:])}. Rename its columns.")
    if not features.index.equals(names):
        if len(unclear := names.difference(features.index[~features.index.duplicated(keep=False)])):
            raise InputError(f"`features` must have exactly one row for {some_of(unclear)}. Index it by feature id.")
        features = features.loc[names]
    return {name: _positions(features[name]) if name == "pos" else _texts(features[name]) for name in known}


def _spooled(read: Callable[[slice], NDArray[np.float32]], n_samples: int, features: Features, flip: bool) -> Matrix:
    if not (n_samples and len(features)):
        raise InputError(f"There are {n_samples} samples and {len(features)} features; a cohort needs some of both.")
    spool, genotypes = MatrixSpool(n_samples), features.kind == "variant"
    for block in _blocks(n_samples, len(features)):
        values = read(block)
        if (bad := (values < 0) | (values > 2) if genotypes else np.isinf(values)).any():
            row, column = np.argwhere(bad)[0]
            rule = "Genotypes run from 0 to 2 (else pass kind='expression')" if genotypes else "Levels must be finite"
            raise InputError(
                f"Row {row} of {features.table['id'][block.start + column].as_py()!r} is {values[row, column]:g}. "
                f"{rule}; write NaN for a missing value."
            )
        matrix = DenseMatrix.of(2 - values if flip else values)
        spool.append(packed_if_whole(matrix) if genotypes else matrix)
    return spool.finish()


def _blocks(n_samples: int, n_features: int) -> list[slice]:
    return blocks(n_features, max(1, BLOCK_VALUES // max(1, n_samples)))


def _texts(values: Any, is_id: bool = False) -> list[str]:
    """pandas turns NA into a null, and whole numbers beside a null into floats. pandas-plink writes ? for unknown."""
    import pandas as pd

    missing = "NA" if is_id else UNKNOWN
    texts = (
        missing if absent else str(int(value) if isinstance(value, float) and value.is_integer() else value)
        for value, absent in zip(values, pd.isna(values), strict=True)
    )
    return [UNKNOWN if text == "?" and not is_id else text for text in texts]


def _positions(values: Any) -> NDArray[np.int64]:
    import pandas as pd

    try:
        return pd.to_numeric(pd.Series(values)).astype("Int64").fillna(0).clip(lower=0).to_numpy().astype(np.int64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Positions must be whole numbers ({error}).") from None


def _check_ref(ref: str) -> None:
    if ref not in ("a0", "a1"):
        raise InputError(f"ref is {ref!r}; it must be 'a0' or 'a1', as for read_plink1_bin.")
