"""Counting, decoding and repacking genotypes in PLINK 1's layout.

`packed` is (variants, ceil(samples / 4)) bytes, first sample in the lowest bits. The codes are
0: two copies of the counted allele, 1: missing, 2: one copy, 3: none. Padding bits are ignored.
"""

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.jit import inlined, kernel
from pipelines.kernels.simd import VECTOR_BYTES, load, popcount, splat, total
from pipelines.kernels.words import load_word

Bytes = NDArray[np.uint8]
Indices = NDArray[np.int64]

LOW_BITS = np.uint64(0x5555555555555555)
_FIELD = 21  # three counts share a 64-bit lane, so that one horizontal sum serves all
MAX_SAMPLES = 2**_FIELD - 1


@inlined
def with_slack(packed: Bytes, variant: int, spare: Bytes) -> tuple[Bytes, int]:
    """A flat array and the offset of a variant in it, from which `spare.size` bytes may be read."""
    start = variant * packed.shape[1]
    if start + spare.size <= packed.size:
        return packed, start
    for index in range(packed.shape[1]):
        spare[0, index] = packed[variant, index]
    return spare, 0


@kernel
def count_genotypes(packed: Bytes, columns: Indices, masks: Bytes, out: NDArray[np.int32]) -> None:
    """Fill `out[variant, group]` with the counts of dosages 0, 1, 2 and of missing calls.

    `masks` is (groups, whole vectors of bytes), with the low bit set for each member.
    """
    width = masks.shape[1]
    sizes = np.zeros(len(masks), np.int64)
    for group in range(len(masks)):
        for index in range(width):
            sizes[group] += popcount(masks[group, index])
    spare = np.zeros((1, width), np.uint8)
    for position in range(len(columns)):
        source, start = with_slack(packed, columns[position], spare)
        for group in range(len(masks)):
            lows = highs = boths = splat(np.uint64(0))
            for offset in range(0, width, VECTOR_BYTES):
                codes = load(source, start + offset, np.uint64)
                mask = load(masks, group * width + offset, np.uint64)
                low, high = codes & mask, (codes >> 1) & mask
                lows += popcount(low)
                highs += popcount(high)
                boths += popcount(low & high)
            fields = np.int64(total(boths | (lows << _FIELD) | (highs << 2 * _FIELD)))
            none, low_count, high_count = (fields & MAX_SAMPLES, (fields >> _FIELD) & MAX_SAMPLES, fields >> 2 * _FIELD)
            out[position, group, 0] = none
            out[position, group, 1] = high_count - none
            out[position, group, 2] = sizes[group] - low_count - high_count + none
            out[position, group, 3] = low_count - none


@kernel
def decode(packed: Bytes, columns: Indices, rows: Indices, out: NDArray[np.float32]) -> None:
    """Fill `out[variant, sample]` with dosages; missing is NaN."""
    dosages = np.array([2, np.nan, 1, 0], np.float32)
    for position in range(len(columns)):
        variant = packed[columns[position]]
        for index in range(len(rows)):
            row = np.uint64(rows[index])
            out[position, index] = dosages[(variant[row >> np.uint64(2)] >> np.uint64(2 * (row & 3))) & 3]


@kernel
def encode(dosages: NDArray[np.float32], tolerance: float, out: Bytes) -> None:
    """Pack (variants, samples) dosages. One further than `tolerance` from 0, 1 or 2 is missing."""
    for variant in range(len(dosages)):
        for index in range(out.shape[1]):
            byte = 0
            for place in range(min(4, dosages.shape[1] - 4 * index)):
                dosage = dosages[variant, 4 * index + place]
                code = 1
                code = 3 if abs(dosage) <= tolerance else code
                code = 2 if abs(dosage - 1) <= tolerance else code
                code = 0 if abs(dosage - 2) <= tolerance else code
                byte |= code << (2 * place)
            out[variant, index] = byte


@kernel
def repack(packed: Bytes, columns: Indices, rows: Indices, out: Bytes) -> None:
    """Copy the chosen variants and samples to `out`, moving runs of neighbouring samples at once."""
    # A piece is a run that fits an unaligned 8-byte read and stays within one output word.
    pieces = np.empty((len(rows), 5), np.uint64)
    count = index = 0
    while index < len(rows):
        length = 1
        while (
            length < 28
            and index + length < len(rows)
            and (index + length) % 32
            and rows[index + length] == rows[index] + length
        ):
            length += 1
        pieces[count, 0] = rows[index] // 4
        pieces[count, 1] = 2 * (rows[index] % 4)
        pieces[count, 2] = (1 << 2 * length) - 1
        pieces[count, 3] = 2 * (index % 32)
        pieces[count, 4] = index // 32
        count += 1
        index += length
    spare = np.zeros((1, packed.shape[1] + 8), np.uint8)
    words = np.zeros(out.shape[1] // 8 + 1, np.uint64)
    word_bytes = words.view(np.uint8)
    for position in range(len(columns)):
        source, start = with_slack(packed, columns[position], spare)
        word = np.uint64(0)
        for piece in range(count):
            bits = (load_word(source, start + np.int64(pieces[piece, 0])) >> pieces[piece, 1]) & pieces[piece, 2]
            word = (word if pieces[piece, 3] else np.uint64(0)) | (bits << pieces[piece, 3])
            words[pieces[piece, 4]] = word
        for byte in range(out.shape[1]):
            out[position, byte] = word_bytes[byte]


@inlined
def _gather_low_bits(word: np.uint64) -> np.uint64:
    word &= LOW_BITS
    word = (word | (word >> np.uint64(1))) & np.uint64(0x3333333333333333)
    word = (word | (word >> np.uint64(2))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    word = (word | (word >> np.uint64(4))) & np.uint64(0x00FF00FF00FF00FF)
    word = (word | (word >> np.uint64(8))) & np.uint64(0x0000FFFF0000FFFF)
    return (word | (word >> np.uint64(16))) & np.uint64(0xFFFFFFFF)


@kernel
def split_planes(packed: Bytes, n_samples: int, out: NDArray[np.uint32]) -> None:
    """Set bit `sample` of `out[variant, dosage]`, which starts as zeros. Missing calls set none."""
    spare = np.zeros((1, packed.shape[1] + 8), np.uint8)
    for variant in range(len(packed)):
        source, start = with_slack(packed, variant, spare)
        for half in range((n_samples + 31) // 32):
            codes = load_word(source, start + 8 * half)
            present = np.uint64((1 << min(32, n_samples - 32 * half)) - 1)
            low, high = _gather_low_bits(codes), _gather_low_bits(codes >> np.uint64(1))
            out[variant, 0, half] = low & high & present
            out[variant, 1, half] = ~low & high & present
            out[variant, 2, half] = ~low & ~high & present
