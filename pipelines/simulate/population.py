"""Simulated people and their genotypes: ancestry groups, families, sexes, LD and missing calls."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.data.arrow import from_numpy, from_texts
from pipelines.data.cohort import FEMALE, MALE, Samples, as_texts
from pipelines.data.features import UNKNOWN, Features
from pipelines.kernels.haplotypes import blank_calls, call_genotypes
from pipelines.simulate.settings import Simulation
from pipelines.threads import blocks, in_threads

_CIRCLE = 2**16
_CALLS_PER_PIECE = 1 << 23
_CHROMOSOME_LENGTH = 130_000_000
_ALLELE_PAIRS = ("AG", "GA", "CT", "TC", "AG", "GA", "CT", "TC", "AC", "CA", "GT", "TG", "AT", "CG")


@dataclass(frozen=True, eq=False)
class People:
    samples: Samples
    ancestry: NDArray[np.int64]
    """Sorted, so that each group is one run of samples."""
    children: NDArray[np.int64]
    parents: NDArray[np.int64]
    """(2, children): the father's and the mother's index."""


def draw_people(settings: Simulation, random: np.random.Generator) -> People:
    count = settings.samples
    ancestry = np.arange(count) * settings.ancestries // count
    ids = as_texts([f"S{index + 1:0{len(str(count))}}" for index in range(count)])
    sex = random.integers(MALE, FEMALE + 1, count).astype(np.int8)
    quartets = np.arange(0, count - 3, 4)
    quartets = quartets[ancestry[quartets] == ancestry[quartets + 3]]
    fathers = random.permutation(quartets)[: int(settings.relatives * count / 4)]
    sex[fathers], sex[fathers + 1] = MALE, FEMALE
    children = np.concatenate([fathers + 2, fathers + 3])
    parents = np.stack([np.tile(fathers, 2), np.tile(fathers + 1, 2)])
    family, father, mother = ids.copy(), as_texts([UNKNOWN] * count), as_texts([UNKNOWN] * count)
    for member in (1, 2, 3):
        family[fathers + member] = ids[fathers]
    father[children], mother[children] = ids[parents]
    return People(Samples(ids, family, father, mother, sex), ancestry, children, parents)


def draw_variants(settings: Simulation, random: np.random.Generator) -> Features:
    autosomal = settings.autosomal_variants
    chromosome = np.full(settings.variants, 23)
    chromosome[:autosomal] = 1 + np.arange(autosomal) * 22 // max(autosomal, 1)
    sizes = np.bincount(chromosome)
    place = np.arange(settings.variants) - (np.cumsum(sizes) - sizes)[chromosome]
    spacing = np.maximum(1, _CHROMOSOME_LENGTH // (sizes[chromosome] + 1))
    pair = from_numpy(random.integers(len(_ALLELE_PAIRS), size=settings.variants))
    numbers, (prefix, nothing) = from_numpy(np.arange(1, settings.variants + 1)), from_texts(["snp", ""])
    return Features.of(
        pc.binary_join_element_wise(prefix, numbers.cast(pa.string()), nothing),
        chrom=from_numpy(chromosome).cast(pa.string()),
        # The offset keeps X variants out of the first pseudoautosomal region.
        pos=from_numpy(3_000_000 + place * spacing),
        counted_allele=from_texts([alleles[0] for alleles in _ALLELE_PAIRS]).take(pair),
        other_allele=from_texts([alleles[1] for alleles in _ALLELE_PAIRS]).take(pair),
    )


def draw_genotypes(settings: Simulation, people: People) -> Iterator[NDArray[np.uint8]]:
    """Packed genotypes, a run of variants at a time. Each run has its own seed, whatever the threads."""
    size = max(1, _CALLS_PER_PIECE // (settings.samples * settings.ld_block)) * settings.ld_block
    autosomal = settings.autosomal_variants
    pieces = [(block.stop - block.start, False) for block in blocks(autosomal, size)]
    pieces += [(block.stop - block.start, True) for block in blocks(settings.variants - autosomal, size)]
    return in_threads(
        lambda index: _draw_piece(settings, people, *pieces[index], np.random.default_rng([settings.seed, 1, index])),
        range(len(pieces)),
    )


def _draw_piece(
    settings: Simulation, people: People, count: int, on_x: bool, random: np.random.Generator
) -> NDArray[np.uint8]:
    block_of = np.arange(count) // settings.ld_block
    n_blocks = int(block_of[-1]) + 1
    # Arcs that start from one anchor with similar lengths are variants in strong LD.
    anchors = random.integers(_CIRCLE, size=(n_blocks, 4))
    anchor_frequencies = random.uniform(0.03, 0.5, (n_blocks, 4))
    anchor = random.integers(4, size=count)
    frequencies = (anchor_frequencies[block_of, anchor] * random.uniform(0.5, 1.0, count))[:, None]
    if settings.ancestries > 1:
        shape = (1 - settings.fst) / settings.fst  # Balding and Nichols
        frequencies = random.beta(shape * frequencies, shape * (1 - frequencies), (count, settings.ancestries))
    packed = np.empty((count, (settings.samples + 3) // 4), np.uint8)
    call_genotypes(
        _draw_haplotypes(people, n_blocks, on_x, random),
        block_of,
        anchors[block_of, anchor].astype(np.uint16),
        (frequencies * (_CIRCLE - 1)).astype(np.uint16),
        np.searchsorted(people.ancestry, np.arange(settings.ancestries + 1)),
        packed,
    )
    # Cells are drawn with replacement, hence the logarithm.
    n_missing = random.poisson(-np.log1p(-settings.missing_rate) * count * settings.samples)
    blank_calls(random.integers(count, size=n_missing), random.integers(settings.samples, size=n_missing), packed)
    return packed


def _draw_haplotypes(people: People, n_blocks: int, on_x: bool, random: np.random.Generator) -> NDArray[np.uint16]:
    """(blocks, 2, samples): the father's copy, then the mother's. A man's one X is held twice.

    Blocks segregate independently.
    """
    haplotypes = random.integers(_CIRCLE, size=(n_blocks, 2, len(people.samples)), dtype=np.uint16)
    hemizygous = np.flatnonzero((people.samples.sex == MALE) & on_x)
    haplotypes[:, 0, hemizygous] = haplotypes[:, 1, hemizygous]
    for side, parents in enumerate(people.parents):
        copy = random.integers(2, size=(n_blocks, len(parents)))
        haplotypes[:, side, people.children] = haplotypes[np.arange(n_blocks)[:, None], copy, parents]
    haplotypes[:, 0, hemizygous] = haplotypes[:, 1, hemizygous]
    return haplotypes
