"""Greedy selection by joint mutual information (Yang and Moody 1999).

The first pick has the most information about the labels, and each later one the highest sum, over the
picks so far, of the information that it has jointly with that pick. A term counts the samples called at
both variants.

Any one term may be a whole bit, far more than scores differ by, so no bound lets one be skipped. What can
be saved is reading the genome once for each pick. The leading variants alone are scored exactly, which
foretells a run of picks; one pass in float32 then adds the whole run to all others, and shows up to which
pick none of them came near. The result is that of the plain greedy loop.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matrix import Indices, PackedMatrix
from pipelines.kernels.combinations import TILE, Panel, Walk, build_panel, start_walk
from pipelines.kernels.information import ROUGH_ERROR, Floats, add_exact_information, add_rough_information
from pipelines.runtime import Runtime
from pipelines.stats.exhaustive import panel_of
from pipelines.threads import blocks, in_threads, thread_count

TIE = 1e-12
"""Scores are equal if they differ by less than this for each term. The earlier column then wins."""

_LEADERS = TILE
_LONGEST_RUN = 32  # their member lists and a tile of a few thousand samples fit a core's own cache
_TILES_PER_PIECE = 32


def greedy_jmi(genotypes: PackedMatrix, is_case: NDArray[Any], n_picks: int, runtime: Runtime) -> Indices:
    """The columns in the order in which they are picked; all of them, if there are no more than `n_picks`."""
    n_picks = min(n_picks, genotypes.shape[1])
    with runtime.timed("jmi_layout"):
        search = _Search(genotypes, np.asarray(is_case, np.int64))
    while len(search.picks) < n_picks:
        runtime.report(len(search.picks) / n_picks, "Selecting by joint mutual information")
        # Early sums have few terms and change their order with each one, so early runs are short.
        length = min(_LONGEST_RUN, 1 + len(search.picks) // 2, n_picks - len(search.picks))
        with runtime.timed("jmi_leaders"):
            run, bars, scores_after = search.foretell(length)
        with runtime.timed("jmi_passes"):
            search.confirm(run, bars, scores_after)
    return np.array(search.picks, np.int64)


class _Search:
    def __init__(self, genotypes: PackedMatrix, classes: Indices) -> None:
        self._genotypes, self._classes = genotypes, classes
        self._panel = panel_of(genotypes, classes, 2)
        sizes = np.arange(len(classes) + 1)
        self._n_log2_n = sizes * np.log2(np.maximum(sizes, 1))
        relevance = np.zeros(genotypes.shape[1])
        alone = start_walk(self._panel, np.empty((1, 0), np.int64), np.zeros(1, np.int64))
        add_exact_information(self._panel, alone, self._n_log2_n, relevance)
        self.picks = [int(np.argmax(relevance >= relevance.max() - TIE))]
        self._leaders = np.empty(0, np.int64)
        self._scores = np.zeros(len(relevance))
        """Exact for the leaders, rough for the others, and minus infinity for the picks."""
        self._scores[self.picks] = -np.inf
        self._add_roughly(self._scores, self.picks, np.full(1, np.inf))

    def foretell(self, length: int) -> tuple[list[int], Floats, list[Floats]]:
        """The next picks were the leaders alone. The first one is certain.

        After each: the score that would let another variant contest the following one, and the leaders' scores.
        """
        panel, scores = self._renew_leaders()
        run: list[int] = []
        bars, scores_after = [], []
        for terms in range(len(self.picks), len(self.picks) + length):
            highest = scores.max()
            tied = np.flatnonzero(scores >= highest - terms * TIE)
            winner = tied[self._leaders[tied].argmin()]
            run.append(int(self._leaders[winner]))
            bars.append(highest - terms * (ROUGH_ERROR + TIE))
            scores = scores.copy()
            scores[winner] = -np.inf
            add_exact_information(panel, _walk(panel, run[-1:]), self._n_log2_n, scores)
            scores_after.append(scores)
        return run, np.array([*bars[1:], np.inf]), scores_after

    def confirm(self, run: list[int], bars: Floats, scores_after: list[Floats]) -> None:
        """Accept the picks of `run` up to the first that another variant contests."""
        self._scores[self._leaders] = -np.inf
        scores = self._scores.copy()
        accepted = run[: 1 + self._add_roughly(scores, run, bars)]
        if len(accepted) == len(run):
            self._scores = scores
        else:
            self._add_roughly(self._scores, accepted, bars)
        self._scores[self._leaders] = scores_after[len(accepted) - 1]
        self.picks += accepted

    def _renew_leaders(self) -> tuple[Panel, Floats]:
        """Take the highest scores, and all that may truly be the highest. Returns their panel and exact scores."""
        count = min(_LEADERS, len(self._scores) - len(self.picks))
        top = np.argpartition(self._scores, -count)[-count:]
        near = self._scores >= self._scores[top].max() - len(self.picks) * (2 * ROUGH_ERROR + TIE)
        leaders = np.union1d(top, np.flatnonzero(near))
        staying = np.isin(leaders, self._leaders)
        self._leaders = np.concatenate([leaders[~staying], leaders[staying]])
        counts = self._genotypes.take_columns(self._leaders).counts(self._classes, 2)
        own = build_panel(self._panel.planes[self._leaders], np.sort(self._classes, kind="stable"), counts)
        # Partners come from the tiles and prefixes from the planes, so picks keep their numbers.
        panel = own._replace(planes=self._panel.planes)
        new = np.zeros(np.count_nonzero(~staying))
        add_exact_information(panel, _walk(panel, self.picks), self._n_log2_n, new)
        return panel, np.concatenate([new, self._scores[leaders[staying]]])

    def _add_roughly(self, scores: Floats, run: list[int], bars: Floats) -> int:
        def add(tiles: slice) -> int:
            panel = self._panel._replace(tiles=self._panel.tiles[: tiles.stop])
            return add_rough_information(panel, _walk(panel, run, tiles.start * TILE), scores, bars)

        n_tiles = len(self._panel.tiles)
        return min(in_threads(add, blocks(n_tiles, min(_TILES_PER_PIECE, -(-n_tiles // thread_count())))))


def _walk(panel: Panel, picks: list[int], first_partner: int = 0) -> Walk:
    return start_walk(panel, np.array(picks, np.int64).reshape(-1, 1), np.full(len(picks), first_partner, np.int64))
