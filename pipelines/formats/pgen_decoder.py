"""The script in which pgenlib runs: a damaged file can crash it, and must not crash the process that asked.

It imports nothing of the package, so that it starts quickly. A refusal is its last line on standard error.
"""

import os
import sys
from typing import Any

NOT_WHOLE = 3
"""The exit status if hard calls were asked for, and would lose a dosage."""


def decode(path: str, out: int) -> None:
    """Write the variants that the arrays on standard input ask for to the descriptor `out`, from a given row on."""
    import numpy as np
    from pgenlib import PgenReader

    plan = dict(np.load(sys.stdin.buffer))
    n_samples, size, offsets = int(plan["n_samples"]), int(plan["block_size"]), plan["allele_offsets"]
    reader = PgenReader(os.fsencode(path), n_samples, len(offsets) - 1, allele_idx_offsets=offsets)
    all_calls = np.empty((size, -(-n_samples // 4) * 4), np.int8)
    all_dosages = np.empty((size, n_samples), np.float32)
    for start in range(0, len(plan["records"]), size):
        records, alleles = plan["records"][start : start + size], plan["alleles"][start : start + size]
        calls, dosages = all_calls[: len(records)], all_dosages[: len(records)]
        if not plan["dosages"]:
            _read_rows(reader.read_list, records, alleles, calls)
        else:
            _read_rows(reader.read_dosages_list, records, alleles, dosages)
            if dosages.max() > 2:
                raise ValueError("a dosage is above 2")
        if not plan["packed"]:
            dosages[dosages < 0] = np.nan
        elif plan["dosages"]:
            calls[:, :n_samples] = dosages
            if not np.array_equal(calls[:, :n_samples], dosages):
                sys.exit(NOT_WHOLE)
        rows = _packed(calls, n_samples) if plan["packed"] else dosages
        if os.pwrite(out, rows.data, (int(plan["first_row"]) + start) * rows[0].nbytes) < rows.nbytes:
            raise OSError("the temporary folder is full")


def _read_rows(read: Any, records: Any, alleles: Any, out: Any) -> None:
    read(records, out)
    for row in (alleles != 1).nonzero()[0]:
        read(records[row : row + 1], out[row : row + 1], alleles[row])


def _packed(calls: Any, n_samples: int) -> Any:
    """PLINK 1's codes from 0, 1, 2 and -9, whose low bits are 3. Overwrites `calls`."""
    calls[:, n_samples:] = 2
    fours = calls.view("u4")
    fours &= 0x03030303
    fours *= 0x01041040
    fours >>= 24
    codes = fours.astype("u1")
    codes ^= (codes // 2) & 0x55
    codes ^= 0xFF
    return codes


if __name__ == "__main__":
    # No matrix is multiplied here, and idle BLAS threads spin on the cores of the other decoders.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    try:
        decode(sys.argv[1], int(sys.argv[2]))
    except Exception as error:
        sys.exit(str(error).strip() or type(error).__name__)
