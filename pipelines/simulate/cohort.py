"""Writing a simulated case-control cohort under a liability-threshold model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipelines.data.arrow import from_numpy, from_texts
from pipelines.data.matrix import PackedMatrix
from pipelines.formats.plink import BED_MAGIC, write_bed, write_bim, write_fam
from pipelines.formats.tsv import write_tsv
from pipelines.simulate.epistasis import describe_models, draw_models, plant_models
from pipelines.simulate.population import draw_genotypes, draw_people, draw_variants
from pipelines.simulate.settings import Simulation


@dataclass(frozen=True)
class SimulatedFiles:
    prefix: Path

    @property
    def phenotypes(self) -> Path:
        """FID, IID, ancestry, family, sex, genetic_value, liability and, with epistasis, each person's model."""
        return Path(f"{self.prefix}.samples.tsv")

    @property
    def truth(self) -> Path:
        """The causal variants."""
        return Path(f"{self.prefix}.truth.tsv")

    @property
    def interactions(self) -> Path:
        """The epistasis models, if there are any."""
        return Path(f"{self.prefix}.interactions.tsv")


def simulate_cohort(settings: Simulation, prefix: Path) -> SimulatedFiles:
    """Write a PLINK 1 fileset with the status in its .fam, and the two tables beside it."""
    files = SimulatedFiles(prefix)
    models = draw_models(settings)
    random = np.random.default_rng([settings.seed, 0])
    people, features = draw_people(settings, random), draw_variants(settings, random)
    write_bed(prefix, draw_genotypes(settings, people))
    packed = np.memmap(f"{prefix}.bed", np.uint8, "r+", len(BED_MAGIC)).reshape(settings.variants, -1)

    causal = np.sort(random.choice(settings.autosomal_variants, settings.causal, replace=False))
    genotypes = PackedMatrix.of(packed, settings.samples).take_columns(causal)
    effects, genetic = _genetic_values(genotypes, settings.heritability, random)
    liability = genetic + random.normal(0, np.sqrt(max(0.0, 1 - genetic.var())), settings.samples)
    liability += settings.ancestry_effect * people.ancestry / max(1, settings.ancestries - 1)
    labels = (liability > np.quantile(liability, 1 - settings.case_fraction)).astype(np.int8)
    model_column = {}
    if models:
        idle = np.setdiff1d(np.arange(settings.autosomal_variants), causal)
        columns, model_of = plant_models(models, labels, idle, packed, random)
        write_tsv(files.interactions, describe_models(models, [features.take(each).texts("id") for each in columns]))
        model_column = {"model": model_of + 1}

    write_bim(prefix, features)
    write_fam(prefix, people.samples, labels)
    families = from_texts(people.samples.family.tolist())
    write_tsv(
        files.phenotypes,
        {
            "FID": families,
            "IID": from_texts(people.samples.id.tolist()),
            "ancestry": from_texts([chr(ord("A") + group) for group in people.ancestry]),
            "family": families,
            "sex": from_numpy(people.samples.sex),
            "genetic_value": from_numpy(genetic.round(5)),
            "liability": from_numpy(liability.round(5)),
            **model_column,
        },
    )
    truth, effect = features.take(causal).table, from_numpy(effects.round(6))
    write_tsv(files.truth, {"id": truth["id"], "effect_allele": truth["counted_allele"], "effect": effect})
    return files


def _genetic_values(
    genotypes: PackedMatrix, heritability: float, random: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Per-allele effects, and each person's sum of them, scaled to a variance of `heritability`."""
    centred = np.nan_to_num(genotypes.dense() - genotypes.means())
    effects = random.normal(size=genotypes.shape[1])
    spread = (centred @ effects).std()
    effects *= np.sqrt(heritability) / spread if spread else 0.0
    return effects, centred @ effects
