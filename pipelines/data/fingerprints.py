"""Recognising the training samples without keeping their ids or their values.

Two kinds of salted, lossy hash are kept; docs/archive.md says what they still reveal.
"""

import hashlib
import re
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pipelines.data.aligned import Aligned, Floats
from pipelines.data.alleles import Mask
from pipelines.data.cohort import Texts
from pipelines.threads import blocks

PANEL_SIZE = 512
_BAND = 32
_SKETCH_BITS = 128
_FEWEST_SKETCHED = 16
_SPARE_BITS = 12
"""Beyond those that number the training samples. Far fewer than a band's genotypes hold, so it cannot be undone."""
_MOST_COLLISIONS = 0.02
_MOST_DUPLICATES = 0.25
_LEAST_CALLED = 0.5
_ROWS_PER_BLOCK = 1024


@dataclass(frozen=True, eq=False)
class Fingerprints:
    salt: str
    means: Floats
    scales: Floats
    """A value's distance from the mean is measured in these."""
    genotypes: bool
    bands: NDArray[np.int64]
    """The runs of 32 features that tell the training samples apart."""
    band_hashes: NDArray[np.uint32]
    """(bands, samples), each row sorted, so that nothing links one person's hashes."""
    id_hashes: NDArray[np.uint64]
    """Sorted."""
    sketches: NDArray[np.uint8]
    """Per id, the signs of random sums of its values, masked by a second hash of the id."""
    counted_ids: bool
    """The ids are a running number, which another cohort is likely to use too."""

    def __post_init__(self) -> None:
        count = len(self.id_hashes)
        shapes = self.scales.shape, self.band_hashes.shape, self.sketches.shape
        if shapes != (self.means.shape, (len(self.bands), count), (count, _SKETCH_BITS // 8)) or not count:
            raise ValueError("the fingerprints' arrays do not fit each other")

    @classmethod
    def of(cls, panel: Aligned, ids: Texts, salt: str, means: Floats, scales: Floats, *, genotypes: bool) -> Self:
        id_hashes, masks = _hash_ids(ids, salt)
        bands = np.arange(panel.shape[1] // _BAND)
        no_hashes = np.zeros((len(bands), len(ids)), np.uint32)
        blank = cls(salt, means, scales, genotypes, bands, no_hashes, id_hashes, masks, False)
        hashes = blank._hash_bands(panel)[0]
        telling = _telling_bands(hashes)
        sketches, order = np.packbits(blank._sketch(panel)[0], axis=1), np.argsort(id_hashes, kind="stable")
        sketches = np.pad(sketches, ((0, 0), (0, masks.shape[1] - sketches.shape[1]))) ^ masks
        kept = bands[telling], np.sort(hashes[telling]), id_hashes[order], sketches[order]
        return cls(salt, means, scales, genotypes, *kept, _are_counted(ids))

    def recognise(self, panel: Aligned, ids: Texts) -> tuple[Mask, Mask]:
        """Who was in training, and who has a training id that there are too few values to confirm or dismiss."""
        hashes, readable = self._hash_bands(panel)
        hits = np.zeros(len(ids), np.int64)
        for stored, band, called in zip(self.band_hashes, hashes, readable, strict=True):
            hits += called & (stored.take(np.searchsorted(stored, band), mode="clip") == band)
        complete = panel.match.usable[self.bands[:, None] * _BAND + np.arange(_BAND)].all(axis=1).sum()
        seen, doubtful = hits >= max(2, complete / 4), np.zeros(len(ids), bool)

        id_hashes, masks = _hash_ids(ids, self.salt)
        first, last = (np.searchsorted(self.id_hashes, id_hashes, side) for side in ("left", "right"))
        rows = np.flatnonzero(last > first)
        open_rows = rows[~seen[rows]]
        signs, called = self._sketch(panel.take_rows(open_rows))
        differing = np.full(len(open_rows), np.inf)
        # One individual id can be several people, in different families.
        for repeat in range(int((last - first)[open_rows].max(initial=0))):
            stored = self.sketches[np.minimum(first + repeat, last - 1)[open_rows]] ^ masks[open_rows]
            differing = np.minimum(differing, (np.unpackbits(stored, axis=1)[:, : signs.shape[1]] != signs).sum(axis=1))
        # Values that are missing turn the sample's vector, and a sign differs with probability angle / pi.
        allowed = signs.shape[1] * (np.arccos(np.sqrt(called)) / np.pi + 0.1)
        comparable = (called >= _LEAST_CALLED) & (signs.shape[1] > 0)
        confirmed = comparable & (differing <= allowed)
        # With a short sketch some strangers pass, so a running number counts only if most of them are confirmed.
        if not self.counted_ids or confirmed.sum() + seen[rows].sum() > (comparable & ~confirmed).sum():
            seen[open_rows[confirmed]] = True
        (doubtful if self.counted_ids else seen)[open_rows[~comparable]] = True
        return seen, doubtful

    def _random(self, purpose: str, count: int, dtype: str) -> NDArray[Any]:
        """From a hash, since NumPy's generators may change between versions."""
        stream = hashlib.shake_256(f"{self.salt} {purpose}".encode())
        return np.frombuffer(stream.digest(count * np.dtype(dtype).itemsize), dtype)

    def _hash_bands(self, panel: Aligned) -> tuple[NDArray[np.uint32], Mask]:
        """(bands, samples) hashes, and whether the sample has most of the band's values."""
        multipliers = self._random("bands", len(self.means), "<u4").astype(np.float64)
        dropped = max(0, 32 - _SPARE_BITS - len(self.id_hashes).bit_length())

        def terms(band: slice, values: NDArray[Any], run: slice) -> Floats:
            """Whole numbers, whose sum over a band is exact."""
            if not self.genotypes:
                values = np.clip(2 * (values - self.means[band][run]) / self.scales[band][run], -50, 50) + 50
            return np.trunc(np.fmin(values + 0.5, 127)) * multipliers[band][run]

        hashes = np.empty((len(self.bands), panel.shape[0]), np.uint32)
        readable = np.empty(hashes.shape, bool)
        for row, number in enumerate(self.bands):
            band = slice(number * _BAND, (number + 1) * _BAND)
            sums, called = panel.take_columns(band).sum_terms(partial(terms, band))
            hashes[row], readable[row] = sums.astype(np.int64).astype(np.uint32) >> dropped, called >= 3 * _BAND // 4
        return hashes, readable

    def _sketch(self, panel: Aligned) -> tuple[Mask, Floats]:
        """(samples, bits) signs, and each sample's share of values. A small panel gets few bits, to stay lossy."""
        n_samples, count = panel.shape
        bits = min(_SKETCH_BITS, max(count // 4, min(16, count // 2))) if count >= _FEWEST_SKETCHED else 0
        directions = (self._random("sketch", count * bits, "i1").reshape(count, bits) + 0.5) / self.scales[:, None]
        signs, called = np.empty((n_samples, bits), bool), np.empty(n_samples)
        for rows in blocks(n_samples, _ROWS_PER_BLOCK):
            centred = panel.take_rows(rows).dense() - self.means
            missing = np.isnan(centred)
            centred[missing] = 0
            signs[rows], called[rows] = centred @ directions > 0, (~missing).sum(axis=1) / max(1, count)
        return signs, called


def _hash_ids(ids: Texts, salt: str) -> tuple[NDArray[np.uint64], NDArray[np.uint8]]:
    size = 8 + _SKETCH_BITS // 8
    digests = b"".join(hashlib.blake2b(f"{salt} {name}".encode(), digest_size=size).digest() for name in ids)
    parts = np.frombuffer(digests, np.uint8).reshape(-1, size)
    return parts[:, :8].copy().view("<u8")[:, 0], parts[:, 8:]


def _telling_bands(hashes: NDArray[np.uint32]) -> Mask:
    """Those in which hardly any two training samples agree, apart from duplicates, who agree in most."""
    shared = np.zeros(hashes.shape, bool)
    for band, row in zip(hashes, shared, strict=True):
        _, group, sizes = np.unique(band, return_inverse=True, return_counts=True)
        row[:] = sizes[group] > 1
    duplicates = shared.sum(axis=0) >= max(4, len(hashes) / 4)
    if duplicates.mean() <= _MOST_DUPLICATES and len(hashes) >= 8:
        shared = shared[:, ~duplicates]
    return shared.mean(axis=1) <= _MOST_COLLISIONS


def _are_counted(ids: Texts) -> bool:
    """Whether most ids end in a number that is not far above the number of samples."""
    endings = [re.search(r"(?<!\d)\d{1,9}$", name[-10:]) for name in ids]
    return sum(ending is not None and int(ending[0]) <= 10 * len(ids) for ending in endings) > len(ids) / 2
