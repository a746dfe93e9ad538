"""Exact contingency tables of a few fixed variants (a prefix) with every partner variant.

The prefix splits each class of samples into genotype cells. A sample is a row of bits, one for each of
512 partners, and the rows of a cell are summed by carry-save adders: a few logic operations count one
sample for 512 tables, with no popcount. The largest cell is never read, as it is what the others leave
of the partner's totals. A sample with a missing call in a combination is in none of its cells.

Nothing here scores a table. numba's cache of the kernels that do so does not see changes to this file:
after editing it, delete `pipelines/kernels/__pycache__`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.jit import borrowing_kernel, inlined, kernel
from pipelines.kernels.lanes import FLOATS, load_widened
from pipelines.kernels.simd import VECTOR_BYTES, load, popcount, splat, store
from pipelines.kernels.vector_math import aligned_zeros
from pipelines.kernels.words import lowest_bit
from pipelines.threads import for_each_block

TILE = 8 * VECTOR_BYTES
"""Partners counted at once."""
ROW = TILE + FLOATS
"""Length of a row of counts. A power of two would put all cells of a table in one cache set."""
_STRIDE = 8  # samples added in one step
_RUN = 248  # the most whole steps that an 8-bit counter holds
_BLOCK_MEMBERS = 1 << 17  # member lists of the prefixes that share a tile's stay in the cache


class Panel(NamedTuple):
    """Genotypes laid out for counting. All threads share one."""

    planes: NDArray[np.uint64]
    """(variants, 3, words), as `PackedMatrix.bit_planes`."""
    classes: NDArray[np.uint64]
    """(classes, words): the members of each."""
    tiles: NDArray[np.uint8]
    """(tiles, planes, samples and an empty row, 64) for dosages 2, 1 and, if any call is missing, 0."""
    totals: NDArray[np.float32]
    """(tiles, classes, 3, TILE) counts of each dosage."""


class Walk(NamedTuple):
    """One thread's way through some prefixes, and the tables at which it stands."""

    prefixes: NDArray[np.int64]
    """(prefixes, order - 1) variants."""
    first_partners: NDArray[np.int64]
    """Per prefix, ascending: it is combined with this variant and all later ones."""
    counts: NDArray[np.float32]
    """(classes, 3**order cells and 3 spare, ROW). A cell's number is its dosages in base 3, the partner's last."""
    cursor: NDArray[np.int64]
    cell_bits: NDArray[np.uint64]
    members: NDArray[np.uint32]
    spans: NDArray[np.int64]
    tallies: NDArray[np.uint8]


def build_panel(planes: NDArray[np.uint64], classes: NDArray[Any], counts: NDArray[np.int32]) -> Panel:
    """From `bit_planes`, each sample's class, and the `counts` by class. Fastest with samples sorted by class."""
    n_variants, _, n_words = planes.shape
    n_tiles, n_classes = -(-n_variants // TILE), counts.shape[1]
    membership = np.zeros((n_classes, 64 * n_words), np.uint8)
    membership[classes, np.arange(len(classes))] = 1
    tiles = aligned_zeros((n_tiles, 3 if counts[:, :, 3].any() else 2, 64 * n_words + 1, VECTOR_BYTES), np.uint8)
    for_each_block(lambda block: _fill_tiles(planes.view(np.uint8), block.start, block.stop, tiles), n_tiles, 8)
    padded = np.zeros((n_tiles * TILE, n_classes, 3), np.float32)
    padded[:n_variants] = counts[:, :, :3]
    totals = aligned_zeros((n_tiles, n_classes, 3, TILE), np.float32)
    totals[:] = padded.reshape(n_tiles, TILE, n_classes, 3).transpose(0, 2, 3, 1)
    return Panel(planes, np.packbits(membership, axis=1, bitorder="little").view(np.uint64), tiles, totals)


def start_walk(panel: Panel, prefixes: NDArray[np.int64], first_partners: NDArray[np.int64]) -> Walk:
    n_classes, n_words = panel.classes.shape
    groups = 3 ** prefixes.shape[1] + 1
    room = 64 * n_words + n_classes * groups * _STRIDE
    block = min(max(1, _BLOCK_MEMBERS // room), len(prefixes))
    return Walk(
        prefixes,
        first_partners,
        aligned_zeros((n_classes, 3 * groups, ROW), np.float32),
        np.array([-block, len(panel.tiles), block]),
        np.empty((n_words, groups), np.uint64),
        np.empty((block, room), np.uint32),
        np.empty((block, n_classes, groups, 2), np.int64),
        aligned_zeros((TILE,), np.uint8),
    )


@inlined
def _swap(low: Any, high: Any, shift: int, mask: int) -> tuple[Any, Any]:
    moved = ((low >> shift) ^ high) & mask
    return low ^ (moved << shift), high ^ moved


@inlined
def _store_transposed(out: NDArray[np.uint8], start: int, vectors: Any) -> None:
    """Write 8 vectors such that bit `j` of a byte of the `k`th is bit `k` of that byte of `vectors[j]`."""
    a, b, c, d, e, f, g, h = vectors
    ones, twos, fours = 0x5555555555555555, 0x3333333333333333, 0x0F0F0F0F0F0F0F0F
    (a, b), (c, d), (e, f), (g, h) = (
        _swap(a, b, 1, ones),
        _swap(c, d, 1, ones),
        _swap(e, f, 1, ones),
        _swap(g, h, 1, ones),
    )
    (a, c), (b, d), (e, g), (f, h) = (
        _swap(a, c, 2, twos),
        _swap(b, d, 2, twos),
        _swap(e, g, 2, twos),
        _swap(f, h, 2, twos),
    )
    for index, (low, high) in enumerate(((a, e), (b, f), (c, g), (d, h))):
        first, second = _swap(low, high, 4, fours)
        store(out, start + index * VECTOR_BYTES, first)
        store(out, start + (index + 4) * VECTOR_BYTES, second)


@inlined
def _row(array: NDArray[np.uint8], start: int, row: Any) -> Any:
    return load(array, start + np.int64(row) * VECTOR_BYTES, np.uint64)


@kernel
def _fill_tiles(planes: NDArray[np.uint8], first: int, stop: int, tiles: NDArray[np.uint8]) -> None:
    """Partner `64 * j + i` becomes bit `j` of byte `i`, so that transposed counters are in partner order."""
    gathered = np.empty(TILE, np.uint8)
    for tile in range(first, stop):
        gathered[:] = 0
        for plane in range(tiles.shape[1]):
            for byte in range(planes.shape[2]):
                for partner in range(min(TILE, len(planes) - tile * TILE)):
                    gathered[partner] = planes[tile * TILE + partner, 2 - plane, byte]
                low = _row(gathered, 0, 0), _row(gathered, 0, 1), _row(gathered, 0, 2), _row(gathered, 0, 3)
                high = _row(gathered, 0, 4), _row(gathered, 0, 5), _row(gathered, 0, 6), _row(gathered, 0, 7)
                start = ((tile * tiles.shape[1] + plane) * tiles.shape[2] + 8 * byte) * VECTOR_BYTES
                _store_transposed(tiles, start, low + high)


@inlined
def _split_word(panel: Panel, walk: Walk, prefix: int, members: np.uint64, word: int) -> None:
    """Share 64 samples' `members` among the cells of the prefix. The last cell gets those with a missing call."""
    cells, called, count = walk.cell_bits[word], members, 1
    cells[0] = members
    for position in range(walk.prefixes.shape[1]):
        planes = panel.planes[walk.prefixes[prefix, position]]
        none, one, two = planes[0, word], planes[1, word], planes[2, word]
        called &= none | one | two
        for cell in range(count - 1, -1, -1):
            bits = cells[cell]
            cells[3 * cell], cells[3 * cell + 1], cells[3 * cell + 2] = bits & none, bits & one, bits & two
        count *= 3
    cells[count] = members ^ called


@inlined
def _list_members(panel: Panel, walk: Walk, prefix: int, slot: int) -> None:
    """Set each cell's (start, size) in `spans` and list its samples. The largest gets a start of -1 and no list."""
    spans, listed, filled = walk.spans[slot], walk.members[slot], 0
    for label in range(len(panel.classes)):
        first, stop = 0, panel.classes.shape[1]
        while first < stop and not panel.classes[label, first]:
            first += 1
        while first < stop and not panel.classes[label, stop - 1]:
            stop -= 1
        for word in range(first, stop):
            _split_word(panel, walk, prefix, panel.classes[label, word], word)
        largest = 0
        for cell in range(spans.shape[1]):
            size, word = 0, first
            while word < stop:
                size += popcount(np.int64(walk.cell_bits[word, cell]))
                word += 1
            spans[label, cell, 1] = size
            largest = cell if size > spans[label, largest, 1] else largest
        for cell in range(spans.shape[1]):
            spans[label, cell, 0] = -1 if cell == largest else filled
            if cell == largest or not spans[label, cell, 1]:
                continue
            for word in range(first, stop):
                bits = walk.cell_bits[word, cell]
                while bits:
                    listed[np.uint64(filled)] = 64 * word + lowest_bit(bits)
                    filled += 1
                    bits &= bits - np.uint64(1)
            while filled % _STRIDE:
                listed[filled] = panel.tiles.shape[2] - 1
                filled += 1


@inlined
def _add(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """The sum and the carry of three bits. The carry is spelled from the sum, so that each is one ternary operation."""
    total = a ^ b ^ c
    return total, (b & c) | ((b | c) & (total ^ -1))


@inlined
def _add_four(tiles: NDArray[np.uint8], start: int, rows: Any, at: int, ones: Any, twos: Any) -> tuple[Any, Any, Any]:
    ones, first = _add(ones, _row(tiles, start, rows[np.uint64(at)]), _row(tiles, start, rows[np.uint64(at + 1)]))
    ones, second = _add(ones, _row(tiles, start, rows[np.uint64(at + 2)]), _row(tiles, start, rows[np.uint64(at + 3)]))
    twos, fours = _add(twos, first, second)
    return ones, twos, fours


@inlined
def _tally(tiles: NDArray[np.uint8], start: int, rows: Any, first: int, stop: int, out: NDArray[np.uint8]) -> None:
    """Write, per partner, how many of `rows[first:stop]` have its bit set. `b0` to `b7` are the bits of that count."""
    b0 = b1 = b2 = b3 = b4 = b5 = b6 = b7 = splat(np.uint64(0))
    for at in range(first, stop, _STRIDE):
        b0, b1, left = _add_four(tiles, start, rows, at, b0, b1)
        b0, b1, right = _add_four(tiles, start, rows, at + 4, b0, b1)
        b2, carry = _add(b2, left, right)
        b3, carry = b3 ^ carry, b3 & carry
        b4, carry = b4 ^ carry, b4 & carry
        b5, carry = b5 ^ carry, b5 & carry
        b6, b7 = b6 ^ carry, b7 | (b6 & carry)
    _store_transposed(out, 0, (b0, b1, b2, b3, b4, b5, b6, b7))


@inlined
def _count_class(panel: Panel, walk: Walk, slot: int, tile: int, label: int, low: int, high: int) -> None:
    counts, spans, tiles = walk.counts[label], walk.spans[slot, label], panel.tiles
    rest = 0
    while spans[rest, 0] >= 0:
        rest += 1
    for dosage in range(3):
        totals = panel.totals[tile, label, dosage]
        for lane in range(low, high, FLOATS):
            store(counts, (3 * rest + dosage) * ROW + lane, load(totals, lane, np.float32))
    for cell in range(len(spans)):
        first, size = spans[cell, 0], spans[cell, 1]
        if cell == rest or (cell == len(spans) - 1 and not size):
            continue
        for plane in range(3):
            row, rest_row = (3 * cell + 2 - plane) * ROW, (3 * rest + 2 - plane) * ROW
            if plane == tiles.shape[1]:
                for lane in range(low, high, FLOATS):
                    carriers = load(counts, row + ROW + lane, np.float32) + load(
                        counts, row + 2 * ROW + lane, np.float32
                    )
                    others = splat(np.float32(size)) - carriers
                    store(counts, row + lane, others)
                    store(counts, rest_row + lane, load(counts, rest_row + lane, np.float32) - others)
                continue
            start = (tile * tiles.shape[1] + plane) * tiles.shape[2] * VECTOR_BYTES
            for run in range(first, first + max(size, 1), _RUN):
                _tally(tiles, start, walk.members[slot], run, min(run + _RUN, first + size), walk.tallies)
                for lane in range(low, high, FLOATS):
                    tally = load_widened(walk.tallies, lane)
                    store(counts, row + lane, tally if run == first else tally + load(counts, row + lane, np.float32))
                    store(counts, rest_row + lane, load(counts, rest_row + lane, np.float32) - tally)


@borrowing_kernel
def next_tables(panel: Panel, walk: Walk) -> tuple[int, int, int, int]:
    """Fill `walk.counts` with the next tables, and return (prefix, base, low, high).

    Lanes `low` up to `high` hold the tables of that prefix with variant `base + lane`. The prefix is -1
    once the walk is over.
    """
    block, tile, slot = walk.cursor[0], walk.cursor[1], walk.cursor[2] + 1
    block_size, n_prefixes = len(walk.members), len(walk.prefixes)
    if slot >= min(block_size, n_prefixes - block) or walk.first_partners[block + slot] >= (tile + 1) * TILE:
        slot, tile = 0, tile + 1
    if tile >= len(panel.tiles):
        block += block_size
        if block >= n_prefixes:
            return -1, 0, 0, 0
        for prefix in range(block, min(block + block_size, n_prefixes)):
            _list_members(panel, walk, prefix, prefix - block)
        tile = walk.first_partners[block] // TILE
    walk.cursor[0], walk.cursor[1], walk.cursor[2] = block, tile, slot
    base = tile * TILE
    low, high = max(0, walk.first_partners[block + slot] - base), min(TILE, len(panel.planes) - base)
    for label in range(len(panel.classes)):
        _count_class(panel, walk, slot, tile, label, low - low % FLOATS, high)
    return block + slot, base, low, high
