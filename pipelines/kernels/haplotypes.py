"""Turning simulated haplotypes into packed genotypes."""

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.jit import kernel


@kernel
def call_genotypes(
    haplotypes: NDArray[np.uint16],
    block_of: NDArray[np.int64],
    arc_starts: NDArray[np.uint16],
    arc_lengths: NDArray[np.uint16],
    ancestry_bounds: NDArray[np.int64],
    out: NDArray[np.uint8],
) -> None:
    """A haplotype is a point on a circle; it carries a variant's allele if it lies on that variant's arc.

    `haplotypes` is (blocks, 2, samples), `arc_lengths` is (variants, ancestries), and the samples
    of ancestry `a` are those from `ancestry_bounds[a]` up to the next bound.
    """
    codes = np.zeros(4 * out.shape[1], np.uint8)
    quads = codes.view(np.uint32)
    for variant in range(len(out)):
        start = arc_starts[variant]
        for ancestry in range(arc_lengths.shape[1]):
            length = arc_lengths[variant, ancestry]
            low, high = ancestry_bounds[ancestry], ancestry_bounds[ancestry + 1]
            first = haplotypes[block_of[variant], 0, low:high]
            second = haplotypes[block_of[variant], 1, low:high]
            part = codes[low:high]
            for sample in range(len(part)):
                on_first = np.uint16(first[sample] - start) < length
                on_second = np.uint16(second[sample] - start) < length
                part[sample] = 2 * (not (on_first & on_second)) + (not (on_first | on_second))
        for index in range(len(quads)):
            out[variant, index] = np.uint32(quads[index] * np.uint32(0x01041040)) >> np.uint32(24)


@kernel
def blank_calls(variants: NDArray[np.int64], samples: NDArray[np.int64], out: NDArray[np.uint8]) -> None:
    for index in range(len(variants)):
        byte, shift = samples[index] // 4, 2 * (samples[index] % 4)
        out[variants[index], byte] = (out[variants[index], byte] & ~(3 << shift)) | (1 << shift)
