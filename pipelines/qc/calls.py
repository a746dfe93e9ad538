"""What the sample checks and the variant filters both need to know about calls."""

import numpy as np
from numpy.typing import NDArray

from pipelines.data.features import Features, Inheritance
from pipelines.data.matrix import Indices, Matrix, PackedMatrix
from pipelines.qc.settings import PROTOCOL_MAX_MISSING
from pipelines.threads import for_each_block

_LADDER = (PROTOCOL_MAX_MISSING, 0.05, 0.1, 0.2)
_TOLERATED_LOSS = 0.05
_CHANCE_SD = 4


def nearest_calls(matrix: Matrix) -> PackedMatrix:
    """Dosages rounded to genotypes. Hard calls would count every uncertain dosage as a failed assay."""
    if isinstance(matrix, PackedMatrix):
        return matrix
    packed = np.empty((matrix.shape[1], (matrix.shape[0] + 3) // 4), np.uint8)

    def round_block(block: slice) -> None:
        packed[block] = PackedMatrix.from_dosages(np.rint(matrix.take_columns(block).dense())).stored

    for_each_block(round_block, len(packed), matrix.block_size)
    return PackedMatrix.of(packed, matrix.shape[0])


def has_map(features: Features) -> bool:
    return bool((features.inheritance != Inheritance.UNPLACED).any())


def is_autosomal(features: Features) -> NDArray[np.bool_]:
    """Variants without a chromosome count as autosomal if they were kept: most would be."""
    return (features.inheritance == Inheritance.AUTOSOMAL) | (features.inheritance == Inheritance.UNPLACED)


def columns_on(features: Features, inheritance: Inheritance) -> Indices:
    return np.flatnonzero(features.inheritance == inheritance)


def suited_missing_limit(rates: NDArray[np.float64], n_calls: int) -> float:
    """The protocol's 2%, raised where that would take ordinary samples or variants with the failed ones.

    `rates` are shares of `n_calls`. The limit is above what chance gives at the typical rate, and is
    the first rung of the ladder that costs at most 5% more than the top one.
    """
    rates = rates[:: len(rates) // 100_000 + 1]
    # The worst tenth, and any that failed outright, must not set the standard.
    ceiling = min(np.quantile(rates, 0.9), 2 * np.median(rates) + 1 / n_calls)
    typical = float(np.minimum(rates, ceiling).mean())
    by_chance = min(0.5, typical + _CHANCE_SD * (typical * (1 - typical) / n_calls) ** 0.5 + 1 / n_calls)
    limits = [max(rung, by_chance) for rung in _LADDER]
    lost = [(rates > limit).mean() for limit in limits]
    return next(limit for limit, loss in zip(limits, lost, strict=True) if loss <= lost[-1] + _TOLERATED_LOSS)
