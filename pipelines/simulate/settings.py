"""What to simulate."""

from typing import Self

from pydantic import Field, model_validator

from pipelines.schema import Fraction, Settings


class Simulation(Settings):
    samples: int = Field(2000, ge=4, le=1_000_000)
    """Number of people."""
    variants: int = Field(20_000, ge=1, le=50_000_000)
    """Number of SNPs, spread over chromosomes 1 to 22 and X."""
    causal: int = Field(20, ge=0, le=10_000)
    """Number of SNPs with an additive effect on liability."""
    heritability: Fraction = 0.6
    """Share of the variance of liability that the causal SNPs explain."""
    case_fraction: float = Field(0.4, gt=0, lt=1)
    """Share of people above the liability threshold."""
    ancestries: int = Field(1, ge=1, le=26)
    """Number of equally large ancestry groups."""
    fst: float = Field(0.05, gt=0, lt=1)
    """Drift of each ancestry group from their common allele frequencies."""
    ancestry_effect: float = Field(0.0, ge=0, le=10)
    """Non-genetic liability gap between the first and last group, in SD: a confounder."""
    relatives: Fraction = 0.0
    """Share of people in families of two parents and two children."""
    missing_rate: float = Field(0.008, ge=0, le=0.9)
    """Share of calls that are missing, at random."""
    ld_block: int = Field(20, ge=1, le=10_000)
    """SNPs per block of linkage disequilibrium; 1 makes them independent."""
    x_fraction: Fraction = 0.025
    """Share of SNPs on the X chromosome."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The same seed gives the same files."""

    @model_validator(mode="after")
    def _causal_variants_fit(self) -> Self:
        if self.causal > self.autosomal_variants:
            raise ValueError(f"causal is {self.causal}, but only {self.autosomal_variants} variants are autosomal")
        return self

    @property
    def autosomal_variants(self) -> int:
        return self.variants - int(self.x_fraction * self.variants)
