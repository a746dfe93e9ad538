"""What to simulate."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from pipelines.schema import Fraction, OneOrMore, Settings


class Simulation(Settings):
    samples: int = Field(2000, ge=4, le=1_000_000)
    """Number of people."""
    variants: int = Field(20_000, ge=1, le=50_000_000)
    """Number of SNPs, spread over chromosomes 1 to 22 and X."""
    causal: int = Field(20, ge=0, le=10_000)
    """Number of SNPs with an additive effect on liability. With epistasis, none unless given."""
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
    epistasis: OneOrMore[Annotated[int, Field(ge=2, le=3)]] | None = None
    """The order of each pure epistasis model: 2 is one pair, and 2,2 is two pairs in different people."""
    epistasis_maf: OneOrMore[Annotated[float, Field(ge=0.01, le=0.5)]] = (0.2,)
    """Minor allele frequency of the interacting SNPs, for all models or for each."""
    epistasis_heritability: OneOrMore[Annotated[float, Field(gt=0, le=1)]] = (0.2,)
    """Share of the variance of disease status that a model explains in its population, for all or for each."""
    mixture: OneOrMore[Annotated[float, Field(gt=0, le=1e6)]] = (1.0,)
    """Relative numbers of people under each model, such as 75,25; equal by default."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The same seed gives the same files."""

    @model_validator(mode="before")
    @classmethod
    def _epistasis_is_pure_by_default(cls, values: Any) -> Any:
        return {"causal": 0, **values} if isinstance(values, dict) and values.get("epistasis") else values

    @model_validator(mode="after")
    def _models_are_described(self) -> Self:
        orders = self.epistasis or ()
        for name in ("epistasis_maf", "epistasis_heritability", "mixture"):
            given = getattr(self, name)
            if not orders and given != Simulation.model_fields[name].default:
                raise ValueError(f"{name} has no effect without epistasis, the order of each model")
            if len(given) not in (1, len(orders)):
                raise ValueError(f"{name} has {len(given)} values for {len(orders)} epistasis models")
        if len(orders) > 20:
            raise ValueError(f"epistasis lists {len(orders)} models, and the limit is 20")
        if orders and self.causal + sum(orders) > self.autosomal_variants:
            needed = self.causal + sum(orders)
            raise ValueError(f"{needed} variants have an effect, but only {self.autosomal_variants} are autosomal")
        return self

    @model_validator(mode="after")
    def _causal_variants_fit(self) -> Self:
        if self.causal > self.autosomal_variants:
            raise ValueError(f"causal is {self.causal}, but only {self.autosomal_variants} variants are autosomal")
        return self

    @property
    def autosomal_variants(self) -> int:
        return self.variants - int(self.x_fraction * self.variants)
