"""What the kernels for VCF and BCF share with their callers, who may never need to load numba."""

from enum import IntEnum

KEYS = ("GT", "DS", "GP", "GQ", "DP")
SLACK = 64
"""Spare bytes after a block of records, into which a kernel may read."""


class Outcome(IntEnum):
    """What became of a call. From `BAD_GENOTYPE` on, the file is refused."""

    READ = 0
    HAPLOID = 1
    HALF_CALL = 2
    POLYPLOID = 3
    NO_READS = 4
    LOW_QUALITY = 5
    LOW_DEPTH = 6
    FALLBACK = 7
    BAD_GENOTYPE = 8
    UNKNOWN_ALLELE = 9
    BAD_DOSAGE = 10
    BAD_PROBABILITIES = 11
    BAD_QUALITY = 12
