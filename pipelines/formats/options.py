"""Settings for reading a dataset. Each is a command-line flag and a field of an upload."""

from typing import Literal

from pipelines.formats.variant_options import VariantFileOptions
from pipelines.schema import Texts

GenotypeCoding = Literal["0/1/2", "-1/0/1", "1/2/3"]


class ReadOptions(VariantFileOptions):
    samples_in: Literal["rows", "columns"] | None = None
    """Tables: where the samples are, if the names do not show it."""
    values: Literal["genotypes", "expression"] | None = None
    """Tables: what the numbers are, if they do not show it."""
    genotype_coding: GenotypeCoding | None = None
    """Tables: the codes for no, one and two copies, if that is ambiguous."""
    trait_columns: Texts = ()
    """Tables: further columns (or rows) that describe the samples and are no features."""
    sheet: str | None = None
    """The sheet to read if the data is a workbook. By default, the first that holds a table."""
    phenotype_sheet: str | None = None
    """The same for a workbook of phenotypes."""
