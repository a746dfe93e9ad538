"""Limiting a process of ours to some cores."""

import os

from pipelines.threads import set_thread_count


def limit_threads(count: int | None) -> None:
    if count:
        # For the libraries that are not loaded yet; importing them just to tell them would slow every command.
        os.environ.update(dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(count)))
    set_thread_count(count)
