"""The front door for reading: finds the format of DATA and joins the phenotype table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipelines.data.cohort import as_texts
from pipelines.data.dataset import Dataset, Trait
from pipelines.formats.options import ReadOptions
from pipelines.formats.plink import read_plink
from pipelines.formats.tables import read_table
from pipelines.formats.text import read_columns


def read_dataset(
    data: Path | Sequence[Path],
    phenotypes: Path | None = None,
    options: ReadOptions | None = None,
    relationships: Path | None = None,
) -> Dataset:
    """`data` is a file or a PLINK prefix, or several that hold different variants of one cohort."""
    path = data if isinstance(data, Path) else data[0]
    if path.is_file() and path.suffix not in {".bed", ".bim", ".fam"}:
        return read_table(path)
    dataset = read_plink(path.with_suffix("") if path.suffix in {".bed", ".bim", ".fam"} else path)
    if phenotypes is None:
        return dataset
    table = read_columns(phenotypes).to_pydict()
    row_of = {sample: row for row, sample in enumerate(table["IID"])}
    rows = [row_of.get(sample) for sample in dataset.cohort.samples.id]
    traits = {
        name: Trait(as_texts([None if row is None else values[row] for row in rows]), phenotypes.name)
        for name, values in table.items()
        if name not in {"FID", "IID"}
    }
    return replace(dataset, traits={**dataset.traits, **traits})


def read_upload(files: Sequence[Path], options: ReadOptions | None = None) -> Dataset:
    """Read files that came together, telling for itself which is which. No other file is opened."""
    tables = [file for file in files if file.suffix not in {".bed", ".bim", ".fam"}]
    return read_dataset([file for file in files if file.suffix == ".bed"], tables[0] if tables else None, options)
