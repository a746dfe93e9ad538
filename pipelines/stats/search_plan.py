"""Which variants and orders an exhaustive search covers, and whether it fits its budget."""

import re
from dataclasses import dataclass
from math import comb, factorial

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import Field, field_validator

from pipelines.data.arrow import from_texts, to_numpy
from pipelines.data.cohort import Cohort
from pipelines.data.features import Features, Inheritance, normalise_chromosomes
from pipelines.data.matrix import Indices
from pipelines.errors import InputError, some_of
from pipelines.schema import Settings, Texts

ORDER_NAMES = {1: "single variants", 2: "pairs", 3: "triples"}

_UNASKED_SHARE = 0.05
_REGION = re.compile(r"([^:]+):(\d{1,18})-(\d{1,18})")
_DIPLOID = (Inheritance.UNPLACED, Inheritance.AUTOSOMAL, Inheritance.PSEUDOAUTOSOMAL)
_NANOSECONDS = {1: (1.0, 0.0), 2: (2.0, 1.5), 3: (18.0, 7.0)}
"""Per combination: for its scores, and for each thousand samples."""


def estimated_seconds(order: int, n_variants: int, n_samples: int, folds: int = 1) -> float:
    """Core-seconds by a fixed model. No clock is read, so that a seeded run does the same on any machine."""
    scoring, counting = _NANOSECONDS[order]
    return comb(n_variants, order) * (scoring * folds + counting * n_samples / 1000) * 1e-9


def most_variants(order: int, seconds: float, n_samples: int) -> int:
    """How many variants can be searched in about this many core-seconds."""
    return max(order, int((factorial(order) * seconds / estimated_seconds(order, order, n_samples)) ** (1 / order)))


def spell_duration(seconds: float) -> str:
    units = (("years", 365 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60))
    unit, length = next(((unit, length) for unit, length in units if seconds >= 2 * length), ("seconds", 1))
    return f"{seconds / length:,.0f} {unit}" if seconds >= 2 else "a second"


@dataclass(frozen=True, eq=False)
class Plan:
    columns: Indices
    """The variants to search, sorted by id so that no result depends on their order in the file."""
    orders: tuple[int, ...]
    """Empty if too few variants are left."""
    text: str


class SearchScope(Settings):
    order: int | None = Field(None, ge=2, le=3)
    """Variants in a combination, 2 or 3. By default pairs, and triples too if they take a twentieth of the budget."""
    budget: float = Field(600, gt=0, le=1e9)
    """The largest search that is accepted, in estimated seconds of one core."""
    chromosomes: Texts = ()
    """Search these chromosomes. X, Y and MT are searched only if they or their variants are named."""
    regions: Texts = ()
    """Search these regions, each as CHROM:START-END."""
    variants: Texts = ()
    """Search the variants with these ids. Chromosomes, regions and variants add up."""
    min_maf: float = Field(0.0, ge=0, le=0.5)
    """Leave out variants with a lower minor allele frequency."""

    @field_validator("regions")
    @classmethod
    def _regions_have_ends(cls, regions: tuple[str, ...]) -> tuple[str, ...]:
        for region in regions:
            if not (parts := _REGION.fullmatch(region)) or int(parts[2]) > int(parts[3]):
                raise ValueError(f"{region!r} is not CHROM:START-END, such as 6:29000000-33000000")
        return regions

    def check_search(self, cohort: Cohort, folds: int = 1) -> None:
        """Refuse a search that cannot be done. Genotypes are read only if `min_maf` could bring it within budget."""
        if cohort.features.kind != "variant":
            raise InputError("An epistasis search needs genotypes, and the data hold expression levels.")
        order, columns = self.order or 2, self._named(cohort.features)
        if len(columns) < order:
            raise InputError(
                f"A search of {ORDER_NAMES[order]} needs at least {order} variants, and {len(columns)} are in scope. "
                "Widen chromosomes, regions or variants; X, Y and MT are searched only if named."
            )
        n_samples = len(cohort.samples)
        if self.min_maf and estimated_seconds(order, len(columns), n_samples, folds) > self.budget:
            columns = self._varying(cohort, columns)
        self._check_budget(len(columns), n_samples, folds)

    def plan(self, cohort: Cohort, folds: int = 1) -> Plan:
        columns = self._varying(cohort, self._named(cohort.features))
        keys = [(name, "ascending") for name in ("id", "chrom", "pos")]
        columns = columns[to_numpy(pc.sort_indices(cohort.features.take(columns).table, keys), np.int64)]
        n_variants, n_samples = len(columns), len(cohort.samples)
        self._check_budget(n_variants, n_samples, folds)
        triples = estimated_seconds(3, n_variants, n_samples, folds)
        wanted = [self.order] if self.order else [2, 3] if triples <= _UNASKED_SHARE * self.budget else [2]
        orders = tuple(order for order in wanted if order <= n_variants)
        searched = " and ".join(f"all {comb(n_variants, order):,} {ORDER_NAMES[order]}" for order in orders)
        text = f"Searched {searched or 'no combination'} of {n_variants:,} variants in {n_samples:,} samples."
        if left_out := len(cohort.features) - n_variants:
            text += f" Left out {left_out:,} variants: constant, below min_maf, out of scope, or on X, Y or MT."
        if not self.order and 3 not in wanted:
            text += f" Triples would take about {spell_duration(triples)} of one core; they are searched with order 3."
        return Plan(columns, orders, text)

    def _check_budget(self, n_variants: int, n_samples: int, folds: int) -> None:
        order = self.order or 2
        seconds = estimated_seconds(order, n_variants, n_samples, folds)
        if seconds > self.budget:
            fitting = int(n_variants * (self.budget / seconds) ** (1 / order))
            raise InputError(
                f"Searching all {comb(n_variants, order):,} {ORDER_NAMES[order]} of {n_variants:,} variants would take "
                f"about {spell_duration(seconds)} of one core, and the budget is {self.budget:g} seconds. Narrow it "
                f"to about {fitting:,} variants with chromosomes, regions, variants or min_maf (such as --set "
                f"chromosomes=6), {'search pairs with order=2, ' if order == 3 else ''}"
                f"or allow it with --set budget={int(seconds) + 1}."
            )

    def _named(self, features: Features) -> Indices:
        if not (self.chromosomes or self.regions or self.variants):
            return np.flatnonzero(np.isin(features.inheritance, _DIPLOID))
        named = np.zeros(len(features), bool)
        for name in self.chromosomes:
            named |= _on_chromosome(features, name)
        for name, start, end in (_REGION.findall(region)[0] for region in self.regions):
            named |= (
                _on_chromosome(features, name) & (features.positions >= int(start)) & (features.positions <= int(end))
            )
        if self.variants:
            listed = to_numpy(pc.is_in(features.table["id"], from_texts(self.variants)), bool)
            if absent := set(self.variants) - set(features.take(listed).texts("id")):
                # Among views of a cohort, an earlier step may have removed a variant that the file has.
                stored = features.stored["id"]
                absent -= set(stored.filter(pc.is_in(stored, from_texts(list(absent)))).to_pylist())
            if absent:
                raise InputError(f"variants: the data have no variant {some_of(sorted(absent))}.")
            named |= listed
        return np.flatnonzero(named)

    def _varying(self, cohort: Cohort, columns: Indices) -> Indices:
        counts = cohort.take_columns(columns).genotypes().counts()[:, 0, :3]
        minor = counts[:, 1] + 2 * np.minimum(counts[:, 0], counts[:, 2])
        return columns[((counts > 0).sum(axis=1) > 1) & (minor >= self.min_maf * 2 * counts.sum(axis=1))]


class EpistasisSettings(SearchScope):
    top: int = Field(1000, ge=1, le=100_000)
    """Combinations kept of each order, besides its Pareto front."""
    alpha: float = Field(0.05, gt=0, lt=1)
    """The chance of calling any interaction significant where there is none."""


def _on_chromosome(features: Features, spelling: str) -> NDArray[np.bool_]:
    names = features.chromosome_names
    name = spelling if spelling in names else normalise_chromosomes([spelling])[0]
    if name not in names:
        raise InputError(f"The data have no chromosome {spelling!r}; they have {some_of(names, 30)}.")
    return features.chromosomes == names.index(name)
