"""The largest inputs that are read. Readers check them as soon as a size is known."""

from pipelines.errors import InputError

MAX_SAMPLES = 1_000_000
MAX_FEATURES = 100_000_000
MAX_TABLE_BYTES = 8 * 2**30
"""Decompressed size of a text table or spreadsheet."""
MAX_STREAM_BYTES = 4 * 2**40
"""Decompressed size of a file that is streamed, such as a VCF."""
MAX_ARCHIVE_BYTES = 4 * 2**30
"""Decompressed size of a model archive."""


def check_limit(file: str, what: str, count: int, limit: int) -> None:
    if count > limit:
        raise InputError(f"{file}: at least {count:,} {what}, and the limit is {limit:,}. Split or filter the file.")
