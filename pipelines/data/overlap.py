"""How much of a model a cohort must hold, and telling the user what was found."""

import numpy as np

from pipelines.data.features import Features
from pipelines.data.matching import Match, Status, on_shared_chromosomes
from pipelines.errors import InputError, some_of
from pipelines.schema import Fraction, Settings

MIN_OVERLAP = 0.75
LOW_COVERAGE = "low_coverage"
_CHANCE_OVERLAP = 0.02
"""Two builds share about this many positions, at most: some stretches do not move."""
_FAULTS = {
    Status.INCOMPATIBLE_ALLELES: "The variants are there with other alleles: check the allele coding (1/2, A/B, ACGT).",
    Status.AMBIGUOUS_STRAND: "The data mix both strands, so A/T and C/G SNPs cannot be read: put them on one strand.",
    Status.SWAPPED_INDEL: "Indels have REF and ALT exchanged, and may be other variants: normalise them.",
    Status.REPEATED_ID: "Their ids are repeated, and no position tells them apart: make the ids unique.",
}


class MatchOptions(Settings):
    min_overlap: Fraction = MIN_OVERLAP
    """Refuse data that hold a smaller share of the model's features; 0 scores whatever is there."""
    absent_as_reference: bool = False
    """For a VCF that lists only variant sites: take the model's other variants as homozygous reference."""


def require_overlap(match: Match, wanted: Features, offered: Features, least: float) -> None:
    if match.overlap < least:
        raise InputError(
            f"The data hold {match.usable.sum():,} of the model's {len(wanted):,} features ({match.overlap:.0%}), "
            f"and {least:.0%} are needed; among those lacking are {some_of(wanted.take(~match.usable).texts('id'))}. "
            f"{_likely_cause(match, wanted, offered)} "
            "To score anyway, with training means for the rest, lower min_overlap (--min-overlap)."
        )


def _likely_cause(match: Match, wanted: Features, offered: Features) -> str:
    examples = some_of(offered.take(slice(3)).texts("id"))
    absent, placed = match.status == Status.ABSENT, wanted.positions > 0
    commonest = Status(int(np.bincount(match.status[~match.usable]).argmax()))
    if commonest != Status.ABSENT:
        return _FAULTS[commonest]
    if not placed.any() or not (offered.positions > 0).any():
        return f"Without positions they are matched by name, and the data's are like {examples}: use the model's names."
    elsewhere = absent & placed & ~on_shared_chromosomes(wanted, offered)
    if elsewhere.sum() > absent.sum() / 2:
        names = [wanted.chromosome_names[code] for code in np.unique(wanted.chromosomes[elsewhere])]
        return (
            f"The likely cause is missing or renamed chromosomes: the data have nothing on {some_of(names)}. "
            "Give the files of all chromosomes, named as in the model."
        )
    if match.other_build or (~absent & ~match.by_id).mean() < _CHANCE_OVERLAP:
        return (
            "The likely cause is another genome build, as hardly any positions agree. "
            f"Lift the data over, or give the variants the model's ids (the data's are like {examples})."
        )
    return (
        "The likely cause is another array or filtered variants, as the rest agree in position: impute the data. "
        "For a VCF that lists only variant sites, set absent_as_reference (--absent-as-reference)."
    )


def describe_match(match: Match, offered: Features) -> list[str]:
    """Every recoding and fallback, with its count."""
    counts = ", ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in match.counts().items())
    if offered.kind != "variant":
        found = f"Found {match.usable.sum():,} of the model's {len(match.status):,} features by name."
        return [found + (" The rest get the training mean." if match.overlap < 1 else "")]
    notes = {
        f"The model's {len(match.status):,} variants: {counts}.": len(match.status),
        f"{(~match.usable).sum():,} variants cannot be used and get the training mean.": match.overlap < 1,
        f"The data are on another genome build; {match.by_id.sum():,} variants were matched by id.": match.other_build,
        "The data are on the other strand, so A/T and C/G SNPs were complemented too.": match.strand == "opposite",
        _FAULTS[Status.AMBIGUOUS_STRAND]: (match.status == Status.AMBIGUOUS_STRAND).any(),
        "No SNP shows the strand, so any A/T and C/G SNPs were taken to be on the model's.": (
            match.strand == "unknown" and (match.usable & ~match.coded & (match.status != Status.UNCHECKED)).any()
        ),
        f"{match.coded.sum():,} variants have allele labels such as 1/2, A/B or I/D, not bases: "
        "check that they mean the same as in training.": match.coded.any(),
    }
    return [note for note, applies in notes.items() if applies]
