"""Which format a file is in, and which files make one fileset."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pipelines.errors import InputError
from pipelines.formats.text import format_suffix, is_spreadsheet, read_lines

Format = Literal["plink1", "plink2", "ped", "vcf", "geo", "gct", "table"]

FILESETS: dict[Format, tuple[tuple[str, ...], ...]] = {
    "plink1": ((".bed",), (".bim",), (".fam",)),
    "plink2": ((".pgen",), (".pvar", ".pvar.zst", ".pvar.gz", ".bim"), (".psam", ".fam")),
    "ped": ((".ped",), (".map",)),
}
"""Each member's possible endings. The genotypes come first."""
_UNREAD = {
    *(".bgen", ".gen", ".haps", ".tped", ".lgen", ".rlist", ".gds"),
    *(".zip", ".tar", ".rds", ".rdata", ".h5", ".h5ad", ".cel", ".idat"),
}
_FIRST_LINES: dict[Format, tuple[str, ...]] = {
    "vcf": ("##fileformat=vcf",),
    "geo": ("!series_", "!sample_"),
    "gct": ("#1.2", "#1.3"),
}


@dataclass(frozen=True)
class Source:
    format: Format
    path: Path
    """The file, or the prefix of a fileset."""

    def members(self, among: Collection[Path] | None = None) -> list[Path]:
        """Its files, which must all exist, or be `among` those given."""
        members = []
        for endings in FILESETS.get(self.format, (("",),)):
            found = [path for ending in endings if _exists(path := Path(f"{self.path}{ending}"), among)]
            if not found:
                raise _incomplete(self.path, self.format, endings[0])
            members.append(found[0])
        return members


def find_source(path: Path, among: Collection[Path] | None = None) -> Source:
    """From a file, any member of a fileset, or a prefix. With `among`, no other file is looked at."""
    memberships = [
        (name, Path(str(path).removesuffix(ending)))
        for name, members in FILESETS.items()
        for endings in members
        for ending in endings
        if path.name.endswith(ending) and path.name != ending
    ]
    if _exists(path, among) and not memberships:
        return Source(_format_of(path), path)
    # A prefix may itself end like a member, as `cohort.map` does.
    for name, prefix in [*memberships, *((name, path) for name in FILESETS)]:
        if _exists(Path(f"{prefix}{FILESETS[name][0][0]}"), among):
            return Source(name, prefix)
    for name, prefix in [*memberships, *((name, path) for name in FILESETS)]:
        if any(_exists(Path(f"{prefix}{ending}"), among) for ending in FILESETS[name][1] + FILESETS[name][-1]):
            raise _incomplete(prefix, name, FILESETS[name][0][0])
    if os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"{path} is a folder. Name a file in it, or the prefix of a PLINK fileset.")
    raise InputError(f"{path}: there is no such file, and no PLINK fileset with that prefix.")


def _exists(file: Path, among: Collection[Path] | None) -> bool:
    return os.path.isfile(file) if among is None else file in among  # noqa: PTH113  (Path's raises on a long name)


def _format_of(path: Path) -> Format:
    if format_suffix(path) in {".vcf", ".bcf"}:
        return "vcf"
    if format_suffix(path) in _UNREAD:
        raise InputError(
            f"{path.name}: {format_suffix(path)} files are not read. Give PLINK files, a VCF or a table, unpacked."
        )
    first_line = "" if is_spreadsheet(path) else next(read_lines(path), (0, ""))[1].lstrip('" ').lower()
    return next((name for name, starts in _FIRST_LINES.items() if first_line.startswith(starts)), "table")


def _incomplete(prefix: Path, name: Format, ending: str) -> InputError:
    needed = ", ".join(endings[0] for endings in FILESETS[name])
    return InputError(f"{prefix.name}{ending} is missing. This format needs {needed} under one name.")
