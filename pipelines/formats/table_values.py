"""Turning the numbers of a table into genotypes or expression levels. Arrays are (features, samples)."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.data.expression_scale import LARGEST_LOG
from pipelines.data.features import FeatureKind, Features
from pipelines.data.matrix import HARD_CALL_TOLERANCE, DenseMatrix, Matrix
from pipelines.errors import InputError, some_of
from pipelines.formats.options import GenotypeCoding
from pipelines.formats.spool import MatrixSpool, packed_if_whole
from pipelines.threads import blocks

Values = NDArray[np.float32]

_BLOCK_CELLS = 1 << 19
_SAMPLED_FEATURES = 500
_ROUNDING = 0.005
_CODES = (-9, -1, 0, 1, 2, 3, 9)
_NO_COPY: dict[GenotypeCoding, int] = {"0/1/2": 0, "-1/0/1": -1, "1/2/3": 1}


@dataclass(frozen=True, eq=False)
class Measured:
    """What a table holds, before it is known to be genotypes or expression."""

    file: str
    features: Features
    values: Values
    locate: Callable[[int, int], str]
    """The line and column of a feature and sample, for messages."""

    def blocks(self) -> list[slice]:
        return blocks(len(self.values), _BLOCK_CELLS // self.values.shape[1] + 1)


def kind_by_values(values: Values) -> FeatureKind:
    """Genotypes if most features hold only genotype codes, or dosages that gather at 0, 1 and 2."""
    sample = values[:: len(values) // _SAMPLED_FEATURES + 1]
    odd = ~np.isin(sample, _CODES) & ~np.isnan(sample)
    # One odd value throughout, such as 99, is somebody's missing code and will be refused as such.
    has_own_code = odd.mean() < 0.25 and len(np.unique(sample[odd])) == 1
    if has_own_code or odd.any(axis=1).mean() <= 0.5:
        return "variant"
    dosages = sample[_could_be_genotypes(sample).all(axis=1)]
    called = dosages[~np.isnan(dosages)]
    if 2 * len(dosages) < len(sample) or not (called > 1.5).any():
        return "expression"
    return "variant" if (np.abs(called - np.rint(called)) <= HARD_CALL_TOLERANCE).mean() > 0.5 else "expression"


def are_not_genotypes(measured: Measured) -> NDArray[np.bool_]:
    """The features of which most values could not be genotypes (an age), or that count on past them (a fold)."""

    def are_not(part: Values) -> NDArray[np.bool_]:
        mostly = 2 * (~_could_be_genotypes(part)).sum(axis=1) > (~np.isnan(part)).sum(axis=1)
        return mostly | ((part == 3).any(axis=1) & (part == 4).any(axis=1))

    return np.concatenate([are_not(measured.values[block]) for block in measured.blocks()])


def _could_be_genotypes(values: Values) -> NDArray[np.bool_]:
    possible = ~(np.abs(values - 1) > 1 + _ROUNDING)
    if not possible.all():
        possible[~possible] = np.isin(values[~possible], _CODES)
    return possible


def as_genotypes(
    measured: Measured, kept: NDArray[np.bool_], coding: GenotypeCoding | None
) -> tuple[Matrix, list[str]]:
    """The `kept` features as dosages. Any other genotype code than the three of `coding` is missing."""
    spool = MatrixSpool(measured.values.shape[1])
    missing: Counter[int] = Counter()
    has_two = False
    for block in measured.blocks():
        features = np.arange(block.start, block.stop)[kept[block]]
        written = np.ascontiguousarray(measured.values[block][kept[block]])
        dosages = written - np.float32(_NO_COPY[coding or "0/1/2"])
        outside = np.abs(dosages - 1) > 1 + _ROUNDING
        codes = written[outside]
        if (refused := ~np.isin(codes, _CODES if coding else (-9, -1))).any():
            feature, sample = np.argwhere(outside)[refused.argmax()]
            raise _not_a_genotype(measured.locate(features[feature], sample), codes[refused][0])
        missing.update(dict(zip(*np.unique(codes.astype(int), return_counts=True), strict=True)))
        has_two = has_two or bool((dosages > 1).any())
        dosages[outside] = np.nan
        spool.append(packed_if_whole(DenseMatrix.of(np.clip(dosages, 0, 2).T)))
    if missing[-1] and not has_two and coding is None:
        raise InputError(
            f"{measured.file}: the genotypes are -1, 0 and 1, so -1 could be a genotype or a missing call. "
            "Say which with --genotype-coding -1/0/1 or --genotype-coding 0/1/2."
        )
    notes = [f"{measured.file}: {count:,} values of {code} were read as missing." for code, count in missing.items()]
    return spool.finish(), notes


def _not_a_genotype(place: str, value: float) -> InputError:
    if value in _CODES:
        return InputError(
            f"{place}: the value {value:g} makes the coding ambiguous. Pass --genotype-coding 0/1/2 if it is a missing "
            "call, --genotype-coding 1/2/3 if it is a genotype, or --trait-columns NAME if this is no variant."
        )
    return InputError(
        f"{place}: {value:g} is not a genotype or a dosage from 0 to 2. Correct it, "
        "or pass --trait-columns NAME if this is no variant, or --values expression if none is."
    )


def as_expression(measured: Measured, kept: NDArray[np.bool_]) -> tuple[Features, Matrix, list[str]]:
    """The `kept` features, untransformed. Those that share a name become their mean, and infinities missing."""
    names = measured.features.texts("id")
    first_of: dict[str, int] = {}
    repeats: dict[int, list[int]] = {}
    for feature in np.flatnonzero(kept).tolist():
        if (first := first_of.setdefault(names[feature], feature)) != feature:
            repeats.setdefault(first, [first]).append(feature)
    firsts = np.fromiter(first_of.values(), np.int64)
    is_repeated = np.isin(firsts, list(repeats))
    spool = MatrixSpool(measured.values.shape[1])
    low, high, whole, n_infinite, n_missing = np.inf, -np.inf, True, 0, 0
    for block in blocks(len(firsts), _BLOCK_CELLS // measured.values.shape[1] + 1):
        values = measured.values[firsts[block]]
        n_infinite += np.count_nonzero(infinite := np.isinf(values))
        values[infinite] = np.nan
        low, high = np.fmin.reduce(values, None, initial=low), np.fmax.reduce(values, None, initial=high)
        whole = whole and not (values > np.floor(values)).any()
        for row in np.flatnonzero(is_repeated[block]):
            group = measured.values[repeats[firsts[block][row]]]
            values[row] = np.ma.masked_invalid(group).mean(axis=0).filled(np.nan)
        n_missing += np.count_nonzero(np.isnan(values))
        spool.append(DenseMatrix.of(values.T))
    if low > high:
        raise InputError(f"{measured.file}: every value is missing.")
    scale = "counts" if whole and low >= 0 else "log" if high <= LARGEST_LOG else "linear"
    notes = [f"Expression scale: {scale}, judged by values from {low:.4g} to {high:.4g}."]
    if n_missing:
        notes.append(f"{n_missing:,} values are missing" + (f", {n_infinite:,} as infinite." if n_infinite else "."))
    if repeated := [names[first] for first in sorted(repeats)]:
        notes.append(f"{len(repeated):,} repeated name(s) got the mean of their rows ({some_of(repeated)}).")
    table = measured.features.take(firsts).table
    return Features(table, "expression"), spool.finish(), [f"{measured.file}: {note}" for note in notes]
