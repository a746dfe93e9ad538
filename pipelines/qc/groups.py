"""Which samples must share a partition.

Declared groups, families and duplicates are never broken. Pedigree and kinship links join those
further, as far as leaves groups that can still be split five ways.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pipelines.data.cohort import Samples
from pipelines.data.matrix import Indices
from pipelines.data.pairs import Pairs
from pipelines.kernels.components import join

_UNKNOWN = {"0", "", ".", "-9", "NA"}
_WHOLE_SHARE, _PIECE_SHARE = 0.1, 0.03
"""A web of relatives stays whole up to the first share of the samples, or is cut into pieces of the second."""
_FINE_SHARE = 0.01
_SMALLEST_CAP = 6
_LABEL_SHARE, _FEWEST_IN_LABEL = 0.2, 30


@dataclass(frozen=True, eq=False)
class Grouping:
    groups: Indices
    """For each sample that stays, from 0, in order of first member."""
    fine_groups: Indices
    """The same with smaller pieces of a web that had to be cut, so that validation rows span more than a few."""
    cut: Pairs
    """The links between samples that stay and are in different groups."""
    labels: tuple[str, ...] = ()
    """Family ids that were taken for the name of a population or batch."""

    def describe(self) -> str:
        sizes = np.bincount(self.groups)
        lines = [
            f"{len(self.groups):,} samples form {len(sizes):,} groups, each of which stays in one partition. "
            f"{sizes[sizes > 1].sum():,} samples share a group; the largest has {sizes.max():,}."
        ]
        return "\n".join(lines + self.warnings())

    def warnings(self) -> list[str]:
        lines = []
        if len(self.cut):
            lines.append(
                f"So many samples are related that {len(self.cut):,} links were cut to leave groups that can be split "
                f"(kinship up to {self.cut.kinship.max():.3f}, median {np.median(self.cut.kinship):.3f}). "
                "Test figures describe new members of this population; unrelated people may score less well."
            )
        if self.labels:
            lines.append(f"Not families, since most of their members are unrelated: {', '.join(self.labels)}.")
        return lines


def build_groups(
    samples: Samples,
    rows: Indices,
    *,
    declared: Indices | None = None,
    family_ids: bool = True,
    duplicates: Pairs | None = None,
    measured: Pairs | None = None,
    doubtful: Pairs | None = None,
    known: Pairs | None = None,
) -> Grouping:
    """Groups of `rows`. The other samples weigh nothing, but still connect their relatives.

    `measured` are all the pairs that the genotypes show, or None if they cannot show any. `doubtful` pairs may be
    relatives or chance: they come last, and join only small groups.
    """
    links = _strongest_first([pedigree_links(samples), measured, known])
    labels = _population_labels(samples, links) if family_ids and measured is not None else ()
    firm = [duplicates, None if declared is None else _sharing(declared.tolist(), 0.5)]
    if family_ids and len(set(samples.family)) > 1:
        ignored = _UNKNOWN | set(labels)
        firm.append(_sharing((None if family in ignored else family for family in samples.family), 0.5))
    weights = np.bincount(rows, minlength=len(samples))
    fixed = _strongest_first(firm)
    groups = join(np.arange(len(samples)), weights, fixed.first, fixed.second, len(rows))

    webs = join(groups, weights, links.first, links.second, len(rows))
    too_large = np.bincount(webs, weights)[webs] > max(_WHOLE_SHARE * len(rows), _SMALLEST_CAP)

    weak = _strongest_first([doubtful])

    def with_pieces_of(share: float) -> Indices:
        pieces = join(groups, weights, links.first, links.second, max(int(share * len(rows)), _SMALLEST_CAP))
        joined = join(np.where(too_large, pieces, webs), weights, weak.first, weak.second, _SMALLEST_CAP)
        return np.unique(joined[rows], return_inverse=True)[1]

    final, left = with_pieces_of(_PIECE_SHARE), links.among(rows, len(samples))
    cut = final[left.first] != final[left.second]
    return Grouping(
        final, with_pieces_of(_FINE_SHARE), Pairs(left.first[cut], left.second[cut], left.kinship[cut]), labels
    )


def pedigree_links(samples: Samples) -> Pairs:
    """Parents with their children, and children with a parent in common, who need not be in the file."""
    # Where ids repeat, as in trios numbered 1 to 3, a parent's id only means something within the family.
    scopes = samples.family if len(set(samples.id)) < len(samples) else [""] * len(samples)
    row_of = {key: row for row, key in enumerate(zip(scopes, samples.id, strict=True))}
    fathers, mothers = (
        [None if parent in _UNKNOWN else (scope, parent) for scope, parent in zip(scopes, parents, strict=True)]
        for parents in (samples.father, samples.mother)
    )
    descent = [(row_of[key], row) for parents in (fathers, mothers) for row, key in enumerate(parents) if key in row_of]
    couples = (couple if all(couple) else None for couple in zip(fathers, mothers, strict=True))
    return _strongest_first(
        [_pairs(descent, 0.25), _sharing(couples, 0.25), _sharing(fathers, 0.125), _sharing(mothers, 0.125)]
    )


def _sharing(keys: Iterable[Hashable | None], kinship: float) -> Pairs:
    """Links from each sample to the first with the same key."""
    first_with: dict[Hashable, int] = {}
    return _pairs([(first_with.setdefault(key, row), row) for row, key in enumerate(keys) if key is not None], kinship)


def _pairs(links: Sequence[tuple[int, int]], kinship: float) -> Pairs:
    first, second = np.array(links, np.int64).reshape(-1, 2).T
    return Pairs(first, second, np.full(len(first), kinship))


def _strongest_first(parts: Sequence[Pairs | None]) -> Pairs:
    """Each distinct pair once, at its highest kinship."""
    given = [_pairs([], 0), *(part for part in parts if part is not None)]
    one, other = np.concatenate([part.first for part in given]), np.concatenate([part.second for part in given])
    kinship = np.concatenate([part.kinship for part in given])
    order = np.flatnonzero(one != other)
    order = order[np.argsort(-kinship[order], kind="stable")]
    first, second = np.minimum(one, other)[order], np.maximum(one, other)[order]
    distinct = np.sort(np.unique(first << 32 | second, return_index=True)[1])
    return Pairs(first[distinct], second[distinct], kinship[order][distinct])


def _population_labels(samples: Samples, links: Pairs) -> tuple[str, ...]:
    """Family ids too common to split around, of which most members have no close relative under the same id."""
    sizes = Counter(samples.family)
    labels = []
    for family, size in sizes.items():
        if family not in _UNKNOWN and max(_LABEL_SHARE * len(samples), _FEWEST_IN_LABEL) < size < len(samples):
            within = links.among(np.flatnonzero(samples.family == family), len(samples))
            close = within.kinship > 0.177
            if len(np.union1d(within.first[close], within.second[close])) < size / 2:
                labels.append(family)
    return tuple(labels)
