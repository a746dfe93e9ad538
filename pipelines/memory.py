"""How a process that works on a cohort gets its memory."""

_HEAP_BYTES = 30 << 20


def keep_freed_memory() -> None:
    """Once it has freed a block this large, glibc keeps the memory of smaller ones for reuse (see mallopt(3)).

    Faulting it in anew for each piece of a file or block of variants can cost more than the work on it.
    """
    bytes(_HEAP_BYTES)
