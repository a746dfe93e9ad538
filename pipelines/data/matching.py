"""Finding a model's features in another cohort. Only ids, places and alleles decide, never the calls."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.data.alleles import AGREEMENT, Comparison, Mask, Strand, compare_alleles, strand_of
from pipelines.data.arrow import from_numpy, to_numpy
from pipelines.data.features import POSITION_BITS, UNKNOWN, Features
from pipelines.data.matrix import Indices, Selector
from pipelines.errors import InputError

_MOST_PAIRS_PER_FEATURE = 64
_SIEVE_SIZE = 1 << 20


class Status(IntEnum):
    SAME = 0
    SWAPPED = 1
    FLIPPED = 2
    FLIPPED_SWAPPED = 3
    UNCHECKED = 4
    """Found, with no alleles to compare."""
    ASSUMED_REFERENCE = 5
    ABSENT = 6
    INCOMPATIBLE_ALLELES = 7
    AMBIGUOUS_STRAND = 8
    SWAPPED_INDEL = 9
    REPEATED_ID = 10


@dataclass(frozen=True, eq=False)
class Match:
    """One value per wanted feature, then what holds for the file as a whole."""

    columns: Indices
    """The cohort's column, or -1."""
    swapped: Mask
    """The wanted value is 2 minus the cohort's (which is 0 for an assumed reference)."""
    status: NDArray[np.int8]
    by_id: Mask
    coded: Mask
    """Its alleles are labels such as 1/2."""
    strand: Strand
    swapped_share: float | None
    """Of the SNPs with known alleles; None if there are none."""
    other_build: bool
    """Most shared ids are at other positions."""

    @classmethod
    def of_columns(cls, columns: Indices) -> "Match":
        """For features that are the cohort's own."""
        no = np.zeros(len(columns), bool)
        return cls(columns, no, np.full(len(columns), Status.SAME, np.int8), no, no, "same", 0.0, False)

    @property
    def usable(self) -> Mask:
        return self.status <= Status.ASSUMED_REFERENCE

    @property
    def overlap(self) -> float:
        return float(self.usable.mean()) if len(self.status) else 1.0

    def take(self, features: Selector) -> "Match":
        arrays: dict[str, Any] = {
            name: value[features] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, **arrays)

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.status, minlength=len(Status))
        return {status.name.lower(): int(counts[status]) for status in Status if counts[status]}


@dataclass(frozen=True, eq=False)
class _Pairs:
    """Wanted and offered features that share a place or an id."""

    wanted: Indices
    offered: Indices
    same_place: Mask
    same_id: Mask
    other_build: bool


def match_features(wanted: Features, offered: Features) -> Match:
    """By position and alleles, else by id and alleles."""
    pairs = _candidates(wanted, offered)
    alleles = compare_alleles(wanted.take(pairs.wanted).table, offered.take(pairs.offered).table)
    direct, complemented = alleles.direct != 0, alleles.complemented != 0
    snps = alleles.complete & ~alleles.indel & ~alleles.coded
    telling = snps & (direct != complemented)
    strand = strand_of(int((telling & direct).sum()), int((telling & complemented).sum()))

    # Short of two known single bases, fitting only the other strand is more likely another allele.
    flipped = complemented & ((strand == "opposite") | telling)
    orientation = np.where(flipped, alleles.complemented, alleles.direct)
    swapped = orientation < 0
    swapped_share = float(swapped[telling].mean()) if telling.any() else None
    status = _status(alleles, pairs, strand, swapped_share, orientation, flipped)

    unusual = 2 * (flipped != (strand == "opposite")) + (swapped != ((swapped_share or 0) > 0.5))
    rank = 32 * (status > Status.UNCHECKED) + 16 * ~pairs.same_place + 8 * ~pairs.same_id + 4 * ~alleles.complete
    order = np.lexsort((pairs.offered, rank + unusual, pairs.wanted))
    best = order[np.flatnonzero(np.diff(pairs.wanted[order], prepend=-1))]
    status[_repeated_ids(pairs, status <= Status.UNCHECKED, best, wanted, offered)] = Status.REPEATED_ID

    def per_feature(values: NDArray[Any], otherwise: int) -> NDArray[Any]:
        spread = np.full(len(wanted), otherwise, values.dtype)
        spread[pairs.wanted[best]] = values[best]
        return spread

    found = status <= Status.UNCHECKED
    return Match(
        per_feature(np.where(found, pairs.offered, -1), -1),
        per_feature(swapped & found, False),
        per_feature(status, Status.ABSENT),
        per_feature(~pairs.same_place & found, False),
        per_feature(alleles.coded & found, False),
        strand,
        swapped_share,
        pairs.other_build,
    )


def assume_reference(match: Match, wanted: Features, offered: Features) -> Match:
    """Take variants that a variant-only VCF leaves out, on chromosomes that it covers, as homozygous REF."""
    share = match.swapped_share
    if match.other_build or share is None or 1 - AGREEMENT < share < AGREEMENT:
        raise InputError(
            "absent_as_reference: the reference allele of the absent variants is unknown, because the shared variants "
            "do not show that the model and the data have one build and one order of REF and ALT. "
            "Call the samples at all of the model's sites instead."
        )
    absent = (match.status == Status.ABSENT) & (wanted.positions > 0) & on_shared_chromosomes(wanted, offered)
    status = np.where(absent, Status.ASSUMED_REFERENCE, match.status).astype(np.int8)
    return replace(match, status=status, swapped=np.where(absent, share > 0.5, match.swapped))


def on_shared_chromosomes(wanted: Features, offered: Features) -> Mask:
    covered = {offered.chromosome_names[code] for code in np.flatnonzero(np.bincount(offered.chromosomes))}
    return np.array([name in covered for name in wanted.chromosome_names], bool)[wanted.chromosomes]


def _status(
    alleles: Comparison,
    pairs: _Pairs,
    strand: Strand,
    swapped_share: float | None,
    orientation: NDArray[np.int8],
    flipped: Mask,
) -> NDArray[np.int8]:
    swapped = orientation < 0
    # A>AT and AT>A can both exist at one place, so swapping takes evidence that the file orders alleles otherwise.
    whole_file_swapped = swapped_share is not None and swapped_share >= AGREEMENT
    swap_explained = whole_file_swapped | (pairs.same_id & (swapped_share != 0))
    either_strand = (alleles.direct != 0) & (alleles.complemented != 0) & (alleles.direct != alleles.complemented)
    faults = {
        Status.UNCHECKED: alleles.unchecked,
        Status.INCOMPATIBLE_ALLELES: orientation == 0,
        Status.AMBIGUOUS_STRAND: either_strand & (strand == "mixed"),
        Status.SWAPPED_INDEL: alleles.indel & alleles.complete & swapped & ~swap_explained,
    }
    return np.select(list(faults.values()), list(faults), swapped + 2 * flipped).astype(np.int8)


def _repeated_ids(pairs: _Pairs, fits: Mask, best: Indices, wanted: Features, offered: Features) -> Indices:
    """The chosen pairs that rest on an id alone, when that id fits several features of either side."""
    by_id = fits & pairs.same_id
    offers = np.bincount(pairs.wanted[by_id], minlength=len(wanted))[pairs.wanted[best]]
    claims = np.bincount(pairs.offered[by_id], minlength=len(offered))[pairs.offered[best]]
    return best[fits[best] & ~pairs.same_place[best] & ((offers > 1) | (claims > 1))]


def _candidates(wanted: Features, offered: Features) -> _Pairs:
    numbers: dict[str, int] = {}
    places = _places(wanted, slice(None), numbers)
    # A sieve on the positions' last bits spares hashing millions of places that nobody wants.
    sieve = np.zeros(_SIEVE_SIZE, bool)
    sieve[wanted.positions & (_SIEVE_SIZE - 1)] = True
    sifted = np.flatnonzero(sieve.take(offered.positions & (_SIEVE_SIZE - 1)))
    ours, theirs = _join(from_numpy(places), from_numpy(_places(offered, sifted, numbers)), places >= 0)
    theirs = sifted[theirs]
    ids, offered_ids = wanted.table["id"], offered.table["id"]
    same_id = to_numpy(pc.equal(ids.take(from_numpy(ours)), offered_ids.take(from_numpy(theirs))), bool)
    named = ~to_numpy(pc.match_substring_regex(ids, r"^\.?$"), bool)
    same_id = same_id & named[ours]

    # Hashing millions of ids is the slow part, and a feature with its own id at its own place needs none of it.
    settled = np.zeros(len(wanted), bool)
    settled[ours[same_id]] = True
    ours_by_id, theirs_by_id = _join(ids, offered_ids, named & ~settled)
    here, there = places[ours_by_id], _places(offered, theirs_by_id, numbers)
    moved = np.unique(ours_by_id[(here >= 0) & (there >= 0) & (here != there)])
    other_build = len(moved) > settled.sum()
    # Across builds, a shared position is a coincidence.
    kept = same_id | (not other_build)
    return _Pairs(
        np.concatenate([ours[kept], ours_by_id]),
        np.concatenate([theirs[kept], theirs_by_id]),
        np.arange(kept.sum() + len(ours_by_id)) < kept.sum(),
        np.concatenate([same_id[kept], np.ones(len(ours_by_id), bool)]),
        bool(other_build),
    )


def _places(features: Features, rows: Selector, numbers: dict[str, int]) -> Indices:
    """Chromosome and position as one number; -1 if either is unknown."""
    # Only PLINK sets the pseudo-autosomal regions apart from X.
    names = ["X" if name == "XY" else name for name in features.chromosome_names]
    codes = np.array([-1 if name == UNKNOWN else numbers.setdefault(name, len(numbers)) for name in names], np.int64)
    chromosomes, positions = codes[features.chromosomes[rows]], features.positions[rows]
    return np.where((chromosomes >= 0) & (positions > 0), (chromosomes << POSITION_BITS) + positions, -1)


def _join(keys: Any, offered_keys: Any, searched: Mask) -> tuple[Indices, Indices]:
    """Every pair of a `searched` row and an offered row with equal keys."""
    rows = np.flatnonzero(searched)
    if not len(rows):
        return rows, rows
    keys = keys.take(from_numpy(rows))
    distinct = keys.unique()
    codes, hits = to_numpy(pc.index_in(keys, distinct), np.int32), pc.index_in(offered_keys, distinct)
    offered_rows, offered_codes = np.flatnonzero(to_numpy(hits.is_valid(), bool)), to_numpy(hits.drop_null(), np.int32)
    sizes = np.bincount(offered_codes, minlength=len(distinct))
    counts, starts = sizes[codes], (np.cumsum(sizes) - sizes)[codes]
    # A key that crowds share is a placeholder, and pairing them all would take quadratic time.
    counts[counts > _MOST_PAIRS_PER_FEATURE] = 0
    within = np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
    return np.repeat(rows, counts), offered_rows[np.argsort(offered_codes, kind="stable")][within]
