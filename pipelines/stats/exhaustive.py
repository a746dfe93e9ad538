"""Visiting every combination of some variants on all threads, with progress."""

import time
from collections.abc import Callable, Iterator
from math import comb
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matrix import Indices, PackedMatrix
from pipelines.kernels.combinations import TILE, Panel, Walk, build_panel, start_walk
from pipelines.runtime import Runtime
from pipelines.stats.search_plan import ORDER_NAMES, estimated_seconds, spell_duration
from pipelines.threads import in_threads

R = TypeVar("R")

_PIECE_SECONDS = 0.04


def panel_of(genotypes: PackedMatrix, classes: NDArray[Any], n_classes: int) -> Panel:
    rows = np.argsort(classes, kind="stable")
    return build_panel(genotypes.take_rows(rows).bit_planes(), classes[rows], genotypes.counts(classes, n_classes))


def walk_all(panel: Panel, order: int, work: Callable[[Walk], R], runtime: Runtime) -> Iterator[R]:
    """The results of `work` on walks that between them meet each combination once, its variants ascending."""
    n_variants = len(panel.planes)
    total = comb(n_variants, order)
    piece = total * _PIECE_SECONDS / estimated_seconds(order, n_variants, 64 * panel.planes.shape[2])

    def walk(prefixes: Indices) -> tuple[R, int]:
        first_partners = prefixes[:, -1] + 1 if order > 1 else np.zeros(1, np.int64)
        return work(start_walk(panel, prefixes, first_partners)), int((n_variants - first_partners).sum())

    done, started = 0, time.monotonic()
    for result, count in in_threads(walk, _prefixes(n_variants, order, piece)):
        done += count
        left = spell_duration((time.monotonic() - started) * (total - done) / done)
        runtime.report(done / total, f"Searching {ORDER_NAMES[order]}: about {left} left")
        yield result


def parts_by_order(orders: tuple[int, ...], n_variants: int, n_samples: int, runtime: Runtime) -> list[Runtime]:
    ends = np.cumsum([0, *(estimated_seconds(order, n_variants, n_samples) for order in orders)])
    return [runtime.part(ends[index] / ends[-1], ends[index + 1] / ends[-1]) for index in range(len(orders))]


def _prefixes(n_variants: int, order: int, piece: float) -> Iterator[Indices]:
    """Runs of prefixes with about `piece` combinations, ordered by their last variant."""
    if order == 1:
        yield np.empty((1, 0), np.int64)
        return
    lasts = np.arange(n_variants)
    # The number of prefixes that end before each variant.
    before = lasts if order == 2 else lasts * (lasts - 1) // 2
    start, stop = 0, int(before[-1])
    while start < stop:
        partners = n_variants - np.searchsorted(before, start, "right")
        # Enough prefixes to pay for bringing each tile into the cache.
        numbers = np.arange(start, min(stop, start + max(64, int(piece / (partners + TILE)))))
        last = np.searchsorted(before, numbers, "right") - 1
        yield last[:, None] if order == 2 else np.column_stack([numbers - before[last], last])
        start += len(numbers)
