"""The front door for reading: finds the format of DATA and joins the phenotype table.

Readers are imported when their format is met, so that a command pays only for the one that it uses.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pipelines.data.dataset import Dataset
from pipelines.errors import InputError
from pipelines.formats.duplicates import check_samples_differ, without_duplicate_variants
from pipelines.formats.options import ReadOptions
from pipelines.formats.phenotypes import join_phenotypes, read_phenotypes
from pipelines.formats.sources import Source, find_source
from pipelines.formats.streams import Progress, unreported
from pipelines.formats.text import is_spreadsheet
from pipelines.memory import keep_freed_memory


def read_dataset(
    data: Path | Sequence[Path],
    phenotypes: Path | None = None,
    options: ReadOptions | None = None,
    relationships: Path | None = None,
    on_progress: Progress = unreported,
) -> Dataset:
    """`data` is a file or a PLINK prefix, or several that hold different variants of one cohort.

    Progress is reported within VCF and BCF files, which take longest.
    """
    paths = [data] if isinstance(data, str | Path) else data
    sources = list(dict.fromkeys(find_source(Path(path)) for path in paths))
    return _read(sources, _listed(phenotypes), _listed(relationships), options, on_progress)


def read_upload(files: Sequence[Path], options: ReadOptions | None = None) -> Dataset:
    """Read files that came together, telling for itself which is which. No other file is opened."""
    from pipelines.formats.upload import sort_upload

    upload = sort_upload(files)
    dataset = _read(upload.sources, upload.phenotypes, upload.relationships, options, unreported)
    return dataset.noting(*upload.notes)


def _listed(path: Path | None) -> list[Path]:
    return [] if path is None else [Path(path)]


def _read(
    sources: Sequence[Source],
    phenotypes: Sequence[Path],
    relationships: Sequence[Path],
    options: ReadOptions | None,
    on_progress: Progress,
) -> Dataset:
    if not sources:
        raise InputError("No data file was given: one with genotypes or expression levels is needed.")
    keep_freed_memory()
    # The defaults need no validator, which takes as long to build as a small file to read.
    options = options or ReadOptions.model_construct()
    _check_sheets_have_workbooks(options, [source.path for source in sources], phenotypes)
    tables = [read_phenotypes(path, options.phenotype_sheet) for path in phenotypes]
    known_ids = set()
    if any(source.format == "table" for source in sources):
        known_ids = {name for table in tables for name in table.possible_ids()}

    def report(done: int, fraction: float, message: str) -> None:
        on_progress((done + fraction) / len(sources), message)

    parts = [
        (source.path.name, _read_source(source, options, known_ids, partial(report, done)))
        for done, source in enumerate(sources)
    ]
    for file, part in parts:
        check_samples_differ(file, part.cohort.samples)
    file, dataset = parts[0]
    if len(parts) > 1:
        from pipelines.formats.merge import merge_datasets

        file, dataset = f"{file} and the other files", merge_datasets(parts)
    dataset = without_duplicate_variants(file, dataset)
    cohort = dataset.cohort
    noun = "variants" if cohort.features.kind == "variant" else "expression features"
    read = f"Read {len(cohort.samples):,} samples and {len(cohort.features):,} {noun} from {file}."
    dataset = replace(dataset, notes=(read, *dataset.notes))
    for table in tables:
        dataset = join_phenotypes(dataset, table)
    if relationships:
        from pipelines.formats.relationships import read_relationships

        pairs, notes = read_relationships(relationships, cohort.samples)
        dataset = replace(dataset, relatives=pairs).noting(*notes)
    return dataset


def _check_sheets_have_workbooks(options: ReadOptions, data: Sequence[Path], phenotypes: Sequence[Path]) -> None:
    for sheet, files in ((options.sheet, data), (options.phenotype_sheet, phenotypes)):
        if sheet and not any(map(is_spreadsheet, files)):
            raise InputError(
                f"There is no workbook for the sheet {sheet!r}: --sheet is for DATA, "
                "and --phenotype-sheet for the phenotype table."
            )


def _read_source(source: Source, options: ReadOptions, known_ids: Collection[str], on_progress: Progress) -> Dataset:
    match source.format:
        case "plink1":
            from pipelines.formats.plink import read_plink

            return read_plink(source.path)
        case "plink2":
            from pipelines.formats.pgen import read_pgen

            return read_pgen(source.path, options)
        case "ped":
            from pipelines.formats.ped import read_ped

            return read_ped(source.path)
        case "vcf":
            from pipelines.formats.vcf import read_vcf

            return read_vcf(source.path, options, on_progress)
        case "geo":
            from pipelines.formats.geo import read_series_matrix

            return read_series_matrix(source.path, options)
        case "gct":
            from pipelines.formats.gct import read_gct

            return read_gct(source.path, options)
        case "table":
            from pipelines.formats.tables import read_table

            return read_table(source.path, options, known_ids)
