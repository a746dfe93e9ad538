"""Settings of the sample checks and the variant filters. A threshold left unset follows the profile; 0 is off."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pipelines.schema import Fraction, Settings, Texts

Profile = Literal["safe", "anderson", "none"]
Deviations = Annotated[float, Field(ge=0)]

PROTOCOL_MAX_MISSING = 0.02


class SampleQc(Settings):
    profile: Profile = "safe"
    """`safe` adapts to the cohort, `anderson` is the published protocol to the letter, `none` only does as told."""
    exclude: Texts = ()
    """Ids of samples to leave out, such as genotyping controls."""
    exclude_pattern: Texts = ()
    """The same by shell pattern, such as `NA*`."""
    drop_unplaced: bool | None = None
    """Drop variants on chromosome 0 or without a position. [default: yes, if most have a place]"""
    check_sex: bool | None = None
    """Compare the recorded sex with the X chromosome. [default: yes]"""
    max_female_f: float = Field(0.2, ge=-1, le=1)
    """X-chromosome F below this is female."""
    min_male_f: float = Field(0.8, ge=-1, le=1)
    """X-chromosome F above this is male."""
    max_sample_missing: Fraction | None = None
    """Largest share of missing calls of a sample. [default: 0.02; safe raises it to suit the cohort]"""
    het_sd: Deviations | None = None
    """Largest deviation of heterozygosity, in SD. [default: anderson 3; safe 5 robust SD, given ancestry]"""
    related_pi_hat: Fraction | None = None
    """Pairs are related from this PI_HAT (anderson), or from this value of twice their kinship. [default: 0.185]"""
    duplicate_pi_hat: Fraction | None = None
    """Under safe, one of a pair goes from this value of twice their kinship. [default: 0.9]"""
    ld_window: int = Field(50, ge=2, le=10_000)
    """Under anderson, the window of LD pruning, in variants."""
    ld_step: int = Field(5, ge=1, le=10_000)
    """Variants by which that window moves."""
    ld_r2: Fraction = 0.2
    """Largest r2 left within that window."""
    pca_sd: Deviations | None = None
    """Largest deviation on PC1 or PC2, in SD. [default: anderson 6; safe only flags]"""
    min_pc1: float | None = None
    """Remove samples below this PC1, as the report draws it. Cut-offs replace the default by SD."""
    max_pc1: float | None = None
    """Remove samples above this PC1."""
    min_pc2: float | None = None
    """Remove samples below this PC2."""
    max_pc2: float | None = None
    """Remove samples above this PC2."""
    family_ids: bool = True
    """Keep samples with one family id in one partition."""
    max_loss: Fraction | None = None
    """Stop if one check would remove more than this share of the samples. [default: 0.25; off under anderson]"""

    @model_validator(mode="after")
    def _bounds_are_in_order(self) -> Self:
        for low, high in (("max_female_f", "min_male_f"), ("min_pc1", "max_pc1"), ("min_pc2", "max_pc2")):
            if None not in (getattr(self, low), getattr(self, high)) and getattr(self, low) > getattr(self, high):
                raise ValueError(f"{low} is above {high}")
        return self

    @property
    def to_the_letter(self) -> bool:
        return self.profile == "anderson"

    @property
    def pc_cut_offs(self) -> list[tuple[float | None, float | None]]:
        return [(self.min_pc1, self.max_pc1), (self.min_pc2, self.max_pc2)]

    @property
    def has_pc_cut_offs(self) -> bool:
        return any(cut is not None for cuts in self.pc_cut_offs for cut in cuts)

    @property
    def needs_components(self) -> bool:
        adjusts_heterozygosity = not self.to_the_letter and self.or_default(self.het_sd, 1)
        return bool(self.or_default(self.pca_sd, 1) or self.has_pc_cut_offs or adjusts_heterozygosity)

    def or_default(self, given: float | None, default: float) -> float:
        return threshold(given, default, self.profile)


class VariantFilters(Settings):
    missingness_p: Fraction | None = None
    """Remove variants whose missing calls differ between cases and controls at this p. [default: 1e-5]"""
    min_maf: Annotated[float, Field(ge=0, le=0.5)] | None = None
    """Lowest minor allele frequency. [default: 0.01]"""
    max_missing: Fraction | None = None
    """Largest share of missing calls of a variant. [default: 0.02; safe raises it to suit the cohort]"""
    hwe_p: Fraction | None = None
    """Remove variants out of Hardy-Weinberg proportions in controls at this p. [default: 1e-5]"""


def threshold(given: float | None, default: float, profile: Profile) -> float:
    if given is not None:
        return given
    return 0.0 if profile == "none" else default
