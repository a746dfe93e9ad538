"""Pure, strict epistasis in the manner of GAMETES: no proper subset of a model's SNPs says anything about status."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matrix import Indices, PackedMatrix
from pipelines.data.training import Labels
from pipelines.errors import InputError
from pipelines.simulate.settings import Simulation

Floats = NDArray[np.float64]

_ATTEMPTS = 200


@dataclass(frozen=True, eq=False)
class EpistasisModel:
    maf: float
    penetrance: Floats
    """The chance of disease, with one axis of dosages 0, 1, 2 for each SNP."""
    share: float

    @property
    def frequencies(self) -> Floats:
        """Of each cell, with independent SNPs in Hardy-Weinberg proportions."""
        return reduce(np.multiply.outer, [_genotype_frequencies(self.maf)] * self.penetrance.ndim)

    @property
    def prevalence(self) -> float:
        return float((self.frequencies * self.penetrance).sum())

    @property
    def heritability(self) -> float:
        variance = (self.frequencies * (self.penetrance - self.prevalence) ** 2).sum()
        return float(variance / (self.prevalence * (1 - self.prevalence)))


def draw_models(settings: Simulation) -> list[EpistasisModel]:
    orders, random = settings.epistasis or (), np.random.default_rng([settings.seed, 2])
    mafs, heritabilities, weights = (
        np.resize(values, len(orders))
        for values in (settings.epistasis_maf, settings.epistasis_heritability, settings.mixture)
    )
    return [
        EpistasisModel(maf, _draw_penetrance(order, maf, heritability, random), weight / weights.sum())
        for order, maf, heritability, weight in zip(orders, mafs, heritabilities, weights, strict=True)
    ]


def _genotype_frequencies(maf: float) -> Floats:
    return np.array([(1 - maf) ** 2, 2 * maf * (1 - maf), maf**2])


def _draw_penetrance(order: int, maf: float, heritability: float, random: np.random.Generator) -> Floats:
    """Pure tables form a polytope. Take a random corner that explains enough, and shrink it to the target."""
    from scipy.optimize import linprog

    single = _genotype_frequencies(maf)
    # The unknowns are the cells and the prevalence, to which the table averages along every axis.
    averages = np.vstack(
        [np.kron(np.kron(np.eye(3**axis), single), np.eye(3 ** (order - 1 - axis))) for axis in range(order)]
    )
    purity = np.column_stack([averages, -np.ones(len(averages))])
    frequencies, best = reduce(np.kron, [single] * order), 0.0
    for _ in range(_ATTEMPTS):
        direction = random.normal(size=3**order) * frequencies
        corner = linprog(np.append(direction, -direction.sum()), A_eq=purity, b_eq=np.zeros(len(purity)), bounds=(0, 1))
        unknowns = np.asarray(corner.x)
        cells, prevalence = unknowns[:-1].clip(0, 1).reshape((3,) * order), unknowns[-1]
        reached = EpistasisModel(maf, cells, 1).heritability if 1e-6 < prevalence < 1 - 1e-6 else 0.0
        if reached >= heritability:
            return prevalence + (cells - prevalence) * np.sqrt(heritability / reached)
        best = max(best, reached)
    raise InputError(
        f"epistasis_heritability: no pure model of {order} SNPs with a MAF of {maf:g} was found that reaches "
        f"{heritability:g}; the best reached {best:.3g}. Ask for less, or raise epistasis_maf."
    )


def plant_models(
    models: Sequence[EpistasisModel],
    labels: Labels,
    idle: Indices,
    packed: NDArray[np.uint8],
    random: np.random.Generator,
) -> tuple[list[Indices], Indices]:
    """Overwrite some `idle` rows of `packed`, keeping their missing calls. Returns those rows and each person's model.

    A person's own model has its genotypes drawn given their status, and the others as in the population.
    """
    model_of = np.empty(len(labels), np.int64)
    bounds = np.cumsum([model.share for model in models])
    for status in (0, 1):
        members = random.permutation(np.flatnonzero(labels == status))
        model_of[members] = np.searchsorted(bounds, (np.arange(len(members)) + 0.5) / max(1, len(members)))
    orders = [model.penetrance.ndim for model in models]
    columns = [np.sort(each) for each in np.split(random.choice(idle, sum(orders), False), np.cumsum(orders)[:-1])]
    for number, (model, variants) in enumerate(zip(models, columns, strict=True)):
        cells = random.choice(model.penetrance.size, len(labels), p=model.frequencies.ravel())
        for status, chance in enumerate((1 - model.penetrance, model.penetrance)):
            members, weights = (model_of == number) & (labels == status), (model.frequencies * chance).clip(0).ravel()
            cells[members] = random.choice(len(weights), members.sum(), p=weights / weights.sum())
        dosages = np.column_stack(np.unravel_index(cells, model.penetrance.shape))
        missing = np.isnan(PackedMatrix.of(packed[variants], len(labels)).dense())
        packed[variants] = PackedMatrix.from_dosages(np.where(missing, np.nan, dosages)).stored
    return columns, model_of


def describe_models(models: Sequence[EpistasisModel], ids: Sequence[Sequence[str]]) -> dict[str, Any]:
    return {
        "model": list(range(1, len(models) + 1)),
        "variants": [",".join(names) for names in ids],
        **{
            name: [round(float(getattr(model, name)), 6) for model in models]
            for name in ("maf", "heritability", "prevalence", "share")
        },
        "penetrance": [",".join(f"{abs(cell):.6f}" for cell in model.penetrance.flat) for model in models],
    }
