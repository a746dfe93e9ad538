"""Linkage disequilibrium between packed variants, over the samples called at both.

A variant is unpacked to three bit planes: called, homozygous, and homozygous for the other allele.
`mask` is a row of `PackedMatrix.group_masks`, padded to `PLANE_STEP` bytes.
"""

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.genotypes import LOW_BITS, Bytes, Indices
from pipelines.kernels.jit import borrowing_kernel, inlined
from pipelines.kernels.simd import VECTOR_BYTES, load, popcount, splat, store, total
from pipelines.kernels.vector_math import aligned_zeros

PLANE_STEP = 2 * VECTOR_BYTES
"""Two vectors of genotypes interleave into one vector of each plane."""

_FIELD = 21  # three counts share a 64-bit lane, so that one horizontal sum serves all
_FIELD_MASK = 2**_FIELD - 1
_TIE = 2.0**-44  # PLINK's allowance for rounding


@inlined
def _unpack(packed: Bytes, variant: int, mask: Bytes, row: Bytes, planes: Bytes, slot: int) -> float:
    """Fill `planes[slot]`. Returns the minor allele frequency, or -1 if the calls do not vary."""
    for index in range(packed.shape[1]):
        row[index] = packed[variant, index]
    place = slot * planes.shape[1]
    counts = splat(np.uint64(0))
    for offset in range(0, len(mask), PLANE_STEP):
        first, second = load(row, offset, np.uint64), load(row, offset + VECTOR_BYTES, np.uint64)
        members = load(mask, offset, np.uint64) | (load(mask, offset + VECTOR_BYTES, np.uint64) << 1)
        low = ((first & LOW_BITS) | ((second & LOW_BITS) << 1)) & members
        high = (((first >> 1) & LOW_BITS) | (second & ~LOW_BITS)) & members
        called, homozygous, other = (low ^ members) | high, low ^ high ^ members, low & high
        store(planes, place, called)
        store(planes, place + VECTOR_BYTES, homozygous)
        store(planes, place + 2 * VECTOR_BYTES, other)
        place += 3 * VECTOR_BYTES
        counts += popcount(called) | (popcount(homozygous) << _FIELD) | (popcount(other) << 2 * _FIELD)
    fields = np.int64(total(counts))
    n, squares = fields & _FIELD_MASK, (fields >> _FIELD) & _FIELD_MASK
    excess = 2 * (fields >> 2 * _FIELD) - squares
    return (n - abs(excess)) / (2 * n) if n * squares > excess * excess else -1.0


@inlined
def _exceeds(planes: Bytes, x: int, y: int, max_r2: float) -> bool:
    """Whether the squared correlation of two slots, coded -1, 0, 1, is above `max_r2`."""
    width = planes.shape[1]
    joint = of_x = of_y = splat(np.uint64(0))
    for offset in range(0, width, 3 * VECTOR_BYTES):
        at_x, at_y = x * width + offset, y * width + offset
        called_x, called_y = load(planes, at_x, np.uint64), load(planes, at_y, np.uint64)
        hom_x, hom_y = load(planes, at_x + VECTOR_BYTES, np.uint64), load(planes, at_y + VECTOR_BYTES, np.uint64)
        up_x, up_y = load(planes, at_x + 2 * VECTOR_BYTES, np.uint64), load(planes, at_y + 2 * VECTOR_BYTES, np.uint64)
        both = hom_x & hom_y
        joint += popcount(called_x & called_y) + (popcount(both) << _FIELD)
        joint += popcount(both & (up_x ^ up_y)) << 2 * _FIELD
        of_x += popcount(hom_x & called_y) + (popcount(up_x & called_y) << _FIELD)
        of_y += popcount(hom_y & called_x) + (popcount(up_y & called_x) << _FIELD)
    fields, x_fields, y_fields = np.int64(total(joint)), np.int64(total(of_x)), np.int64(total(of_y))
    n, products = fields & _FIELD_MASK, ((fields >> _FIELD) & _FIELD_MASK) - 2 * (fields >> 2 * _FIELD)
    x_squares, y_squares = x_fields & _FIELD_MASK, y_fields & _FIELD_MASK
    x_sum, y_sum = 2 * (x_fields >> _FIELD) - x_squares, 2 * (y_fields >> _FIELD) - y_squares
    covariance = float(n * products - x_sum * y_sum)
    variances = float(n * x_squares - x_sum * x_sum) * float(n * y_squares - y_sum * y_sum)
    return covariance * covariance > max_r2 * (1 + _TIE) * variances


def room_for(slots: int, mask: Bytes) -> tuple[Bytes, Bytes]:
    """The planes of that many variants, and a padded row to unpack from."""
    return aligned_zeros((slots, len(mask) * 3 // 2), np.uint8), np.zeros_like(mask)


def prune_run(
    packed: Bytes, columns: Indices, mask: Bytes, window: int, step: int, max_r2: float, kept: NDArray[np.bool_]
) -> None:
    """Fill `kept` for one chromosome's `columns`, visiting pairs in the order of PLINK 1.9."""
    slots = 1 << (min(max(window, step), len(columns)) - 1).bit_length()
    planes, row = room_for(slots, mask)
    state = planes, np.empty(slots), np.empty(slots, np.int64), np.empty(slots, np.int64)
    _slide(packed, columns, mask, row, state, window, step, max_r2, kept)


@borrowing_kernel
def _slide(
    packed: Bytes,
    columns: Indices,
    mask: Bytes,
    row: Bytes,
    slots: tuple[Bytes, NDArray[np.float64], Indices, Indices],
    window: int,
    step: int,
    max_r2: float,
    kept: NDArray[np.bool_],
) -> None:
    # Variant x has slot x & ring. `untried` is the first partner it has yet to meet; `live` lists the window.
    planes, frequency, untried, live = slots
    ring = len(planes) - 1
    size = loaded = 0
    for start in range(0, len(columns), step):
        staying = 0
        for index in range(size):
            live[staying] = live[index]
            staying += kept[live[index]] and live[index] >= start
        size = staying
        while loaded < min(start + max(window, step), len(columns)):
            frequency[loaded & ring] = _unpack(packed, columns[loaded], mask, row, planes, loaded & ring)
            kept[loaded] = frequency[loaded & ring] >= 0
            if kept[loaded] and loaded < start + window:
                untried[loaded & ring] = loaded + 1
                live[size] = loaded
                size += 1
            loaded += 1
        unfinished = True
        while unfinished:
            unfinished = False
            for index in range(size - 1):
                x = live[index]
                if not kept[x]:
                    continue
                first = size
                while live[first - 1] >= untried[x & ring]:
                    first -= 1
                untried[x & ring] = loaded
                for partner in range(first, size):
                    y = live[partner]
                    if kept[y] and _exceeds(planes, x & ring, y & ring, max_r2):
                        kept[x if frequency[x & ring] < (1 - _TIE) * frequency[y & ring] else y] = False
                        untried[x & ring] = y + 1
                        unfinished = True
                        break


@borrowing_kernel
def clump_run(
    packed: Bytes,
    columns: Indices,
    mask: Bytes,
    order: Indices,
    reach: Indices,
    max_r2: float,
    most: int,
    leaders: Indices,
    room: tuple[Bytes, Bytes],
) -> None:
    """Set `leaders`, which starts as -1, to the index of each variant's clump, for the first `most` clumps.

    `order` lists indices into `columns`, strongest first; `reach[i]` is the range of i's neighbours. `room` is
    `room_for` two variants.
    """
    planes, row = room
    for leader in order:
        if leaders[leader] >= 0:
            continue
        if most == 0:
            return
        most -= 1
        leaders[leader] = leader
        _unpack(packed, columns[leader], mask, row, planes, 0)
        for other in range(reach[leader, 0], reach[leader, 1]):
            if leaders[other] < 0:
                _unpack(packed, columns[other], mask, row, planes, 1)
                if _exceeds(planes, 0, 1, max_r2):
                    leaders[other] = leader
