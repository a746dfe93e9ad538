"""The script in which pgenlib runs, apart from the process that asked (see `isolation`).

It imports nothing of the package, so that it starts quickly. A refusal is its last line on standard error.
"""

import os
import sys
from typing import Any

PACKED, FLOATS = b"P", b"F"


def decode_pgen(path: str) -> None:
    """Write the variants that the arrays on standard input ask for, each block after `PACKED` or `FLOATS`."""
    import numpy as np
    from pgenlib import PgenReader

    plan = dict(np.load(sys.stdin.buffer))
    n_samples, size, offsets = int(plan["n_samples"]), int(plan["block_size"]), plan["allele_offsets"]
    reader = PgenReader(os.fsencode(path), n_samples, len(offsets) - 1, allele_idx_offsets=offsets)
    calls = np.empty((size, -(-n_samples // 4) * 4), np.int8)
    dosages = np.empty((size, n_samples), np.float32)
    for start in range(0, len(plan["records"]), size):
        records, alleles = plan["records"][start : start + size], plan["alleles"][start : start + size]
        block_calls, block_dosages = calls[: len(records)], dosages[: len(records)]
        if plan["dosages"]:
            _read_rows(reader.read_dosages_list, records, alleles, block_dosages)
            block_calls[:, :n_samples] = block_dosages
        else:
            _read_rows(reader.read_list, records, alleles, block_calls)
        if plan["dosages"] and not np.array_equal(block_calls[:, :n_samples], block_dosages):
            block_dosages[block_dosages < 0] = np.nan
            sys.stdout.buffer.writelines([FLOATS, block_dosages.data])
        else:
            sys.stdout.buffer.writelines([PACKED, _packed(block_calls).data])
        sys.stdout.buffer.flush()


def _read_rows(read: Any, records: Any, alleles: Any, out: Any) -> None:
    read(records, out)
    for row in (alleles != 1).nonzero()[0]:
        read(records[row : row + 1], out[row : row + 1], alleles[row])


def _packed(calls: Any) -> Any:
    """PLINK 1's codes from 0, 1, 2 and -9, whose low bits are 3. Overwrites `calls`."""
    fours = calls.view("u4")
    fours &= 0x03030303
    fours *= 0x01041040
    codes = calls.view("u1")[:, 3::4].copy()
    high = (codes >> 1) & 0x55
    return ~(codes ^ high)


if __name__ == "__main__":
    try:
        decode_pgen(sys.argv[1])
    except Exception as error:
        sys.exit(str(error).strip() or type(error).__name__)
