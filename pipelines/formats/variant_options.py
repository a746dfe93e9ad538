"""Settings for reading VCF, BCF and PLINK 2 files."""

from typing import Literal

from pydantic import Field

from pipelines.schema import Settings


class VariantFileOptions(Settings):
    min_gq: int = Field(0, ge=0, le=10**6)
    """VCF and BCF: a call with a lower genotype quality is missing."""
    min_dp: int = Field(0, ge=0, le=10**6)
    """VCF and BCF: a call with a lower read depth is missing."""
    keep_filtered: bool = False
    """VCF, BCF and PLINK 2: also read records whose FILTER is not PASS."""
    multiallelic: Literal["split", "skip"] = "split"
    """VCF, BCF and PLINK 2: one variant per ALT allele, or leave such records out."""
    snvs_only: bool = False
    """VCF, BCF and PLINK 2: leave out indels and other alleles longer than one base."""
    prefer: Literal["dosages", "genotypes"] = "dosages"
    """VCF, BCF and PLINK 2: what to read where a file has both."""
