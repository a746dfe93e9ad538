"""How much of a model a cohort must hold."""

from pipelines.schema import Fraction, Settings

MIN_OVERLAP = 0.75
LOW_COVERAGE = "low_coverage"


class MatchOptions(Settings):
    min_overlap: Fraction = MIN_OVERLAP
    """Refuse data that hold a smaller share of the model's features; 0 scores whatever is there."""
    absent_as_reference: bool = False
    """For a VCF that lists only variant sites: take the model's other variants as homozygous reference."""
