"""The genotypes of a .pgen. Each of a few `pgen_decoder` processes writes its share of them into one file."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np

from pipelines.data.matrix import Matrix
from pipelines.errors import InputError
from pipelines.formats import pgen_decoder
from pipelines.formats.scratch import bytes_per_feature, map_matrix, nameless_file
from pipelines.formats.sites import Sites
from pipelines.threads import blocks, thread_count

BLOCK_CALLS = 1 << 19

_MOST_DECODERS, _BLOCKS_PER_DECODER = 8, 200
"""A decoder takes as long to start as to decode that many blocks, and more of them would wait for the disk."""


class _NotWhole(Exception):
    """Some dosage is no hard call."""


def read_matrix(pgen: Path, sites: Sites, n_samples: int, *, dosages: bool) -> Matrix:
    """With `dosages`, floats unless all are whole."""
    try:
        return _decode(pgen, sites, n_samples, dosages=dosages, packed=True)
    except _NotWhole:
        return _decode(pgen, sites, n_samples, dosages=True, packed=False)


def _decode(pgen: Path, sites: Sites, n_samples: int, *, dosages: bool, packed: bool) -> Matrix:
    n_variants, size = len(sites.records), max(1, BLOCK_CALLS // n_samples)
    n_decoders = min(thread_count(), _MOST_DECODERS, n_variants // (size * _BLOCKS_PER_DECODER) + 1)
    offsets = np.append(0, sites.allele_counts.cumsum()).view(np.uintp)
    with nameless_file() as out, ExitStack() as stack:
        # A full disk shows here, as what it is, and not as a decoder's failure.
        os.posix_fallocate(out.fileno(), 0, n_variants * bytes_per_feature(n_samples, packed=packed))
        running = []
        for share in blocks(n_variants, -(-n_variants // n_decoders)):
            plan, messages = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
            np.savez(
                plan,
                n_samples=n_samples,
                block_size=size,
                dosages=dosages,
                packed=packed,
                first_row=share.start,
                records=sites.records[share].astype(np.uint32),
                alleles=sites.alleles[share].astype(np.uint8),
                allele_offsets=offsets,
            )
            plan.flush()
            plan.seek(0)
            command = [sys.executable, "-P", pgen_decoder.__file__, str(pgen.absolute()), str(out.fileno())]
            process = stack.enter_context(
                subprocess.Popen(command, stdin=plan, stderr=messages, pass_fds=[out.fileno()])
            )
            stack.callback(process.kill)
            running.append((process, messages, sites.records[[share.start, share.stop - 1]] + 1))
        for process, messages, (first, last) in running:
            _check_ending(f"{pgen.name}, variants {first:,} to {last:,}", process.wait(), messages)
        return map_matrix(out, n_samples, n_variants, packed=packed)


def _check_ending(place: str, status: int, messages: IO[bytes]) -> None:
    if status == pgen_decoder.NOT_WHOLE:
        raise _NotWhole
    if status:
        messages.seek(0)
        lines = messages.read().decode(errors="replace").splitlines() or ["no reason given"]
        cause = "the decoder crashed" if status < 0 else lines[-1][:200].rstrip(".")
        raise InputError(f"{place}: the file cannot be decoded ({cause}). Copy or export it again.")
