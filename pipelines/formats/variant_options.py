"""Settings for reading VCF, BCF and PLINK 2 files."""

from pipelines.schema import Settings


class VariantFileOptions(Settings):
    pass
