"""GCT expression matrices, versions 1.2 and 1.3."""

import re
from collections.abc import Iterator
from pathlib import Path

from pipelines.data.dataset import Dataset
from pipelines.errors import InputError
from pipelines.formats.feature_rows import read_feature_rows
from pipelines.formats.options import ReadOptions
from pipelines.formats.text import Line, Table, read_lines, split_lines


def read_gct(path: Path, options: ReadOptions) -> Dataset:
    lines = read_lines(path)
    next(lines)
    number, sizes = next(lines, (2, ""))
    if not (match := re.fullmatch(r"([0-9]{1,12})\s+([0-9]{1,12})(?:\s+([0-9]{1,6})\s+([0-9]{1,6}))?", sizes.strip())):
        raise InputError(
            f"{path.name}, line {number}: expected the numbers of genes and samples, found {sizes[:40]!r}."
        )
    n_genes, n_samples, n_annotations, n_traits = int(match[1]), int(match[2]), int(match[3] or 1), int(match[4] or 0)

    def counted(rows: Iterator[Line]) -> Iterator[Line]:
        count = -1
        for count, row in enumerate(rows):  # noqa: B007  (used after the loop)
            yield row
        if count != n_genes + n_traits:
            raise InputError(
                f"{path.name}: line {number} announces {n_genes:,} genes, but there are {max(0, count - n_traits):,}. "
                "The file is cut short, or that line needs correcting."
            )

    table = Table.of(path.name, counted(split_lines(path.name, lines, "\t")), headed=False)
    if (found := len(table.header) - 1 - n_annotations) != n_samples:
        raise InputError(
            f"{path.name}: line {number} announces {n_samples:,} samples, but there are {max(0, found):,}."
        )
    options = options.model_copy(update={"values": options.values or "expression"})
    return read_feature_rows(table, options, n_annotations=n_annotations, n_traits=n_traits)
