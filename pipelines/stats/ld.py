"""Thinning variants by linkage disequilibrium: r2 of hard calls over the samples called at both."""

from collections import deque
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import Cohort
from pipelines.data.features import Inheritance
from pipelines.data.matrix import Indices, PackedMatrix
from pipelines.kernels.ld import PLANE_STEP, clump_run, prune_run, room_for
from pipelines.threads import in_threads


def prune(cohort: Cohort, *, window: int = 50, step: int = 5, max_r2: float = 0.2) -> Indices:
    """The columns, ascending, that `plink1.9 --indep-pairwise` keeps.

    Of a correlated pair the rarer variant goes. So do constant variants, and those on chromosome 0
    unless there are no others. Every chromosome is treated as diploid.
    """
    features = cohort.features
    order = features.genome_order()
    placed = features.inheritance[order] != Inheritance.UNPLACED
    if placed.any():
        order = order[placed]
    genotypes = cohort.genotypes()
    columns, mask = genotypes.columns[order], _mask(genotypes)
    kept = np.zeros(len(order), np.bool_)
    edges = [0, *(np.flatnonzero(np.diff(features.chromosomes[order])) + 1), len(order)]

    def prune_chromosome(run: slice) -> None:
        prune_run(genotypes.stored, columns[run], mask, window, step, float(max_r2), kept[run])

    deque(in_threads(prune_chromosome, [slice(*run) for run in pairwise(edges)]), 0)
    return np.sort(order[kept])


def clump(cohort: Cohort, ranked: Indices, *, max_r2: float, kb: float, most: int | None = None) -> Indices:
    """For each of the `ranked` columns, strongest first, the column that leads its clump.

    As `plink1.9 --clump`, a variant joins the strongest leader within `kb` whose r2 with it is above
    `max_r2`. Variants without a place are all neighbours. Those left after `most` clumps get -1.
    """
    candidates = cohort.take_columns(ranked)
    features = candidates.features
    placed = features.inheritance != Inheritance.UNPLACED
    places = (features.chromosomes.astype(np.int64) << 42) + np.maximum(features.positions, 0) * placed
    by_place = np.argsort(places, kind="stable")
    places, distance = places[by_place], min(int(kb * 1000), 1 << 40)
    reach = np.column_stack([places.searchsorted(places - distance), places.searchsorted(places + distance, "right")])
    genotypes = candidates.genotypes()
    order, leaders = np.argsort(by_place), np.full(len(ranked), -1)
    columns, mask, most = genotypes.columns[by_place], _mask(genotypes), most or len(ranked)
    clump_run(genotypes.stored, columns, mask, order, reach, float(max_r2), most, leaders, room_for(2, mask))
    return np.where(leaders < 0, -1, ranked[by_place[leaders]])[order]


def _mask(genotypes: PackedMatrix) -> NDArray[np.uint8]:
    mask = genotypes.group_masks(np.zeros(genotypes.shape[0]))[0]
    return np.pad(mask, (0, -len(mask) % PLANE_STEP))
