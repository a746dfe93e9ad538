"""Putting a job's results into `--out`, wherever it ran."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import click

from app.cli.console import print_table, printable
from pipelines.errors import InputError, some_of
from pipelines.tasks.task import Result

ALWAYS_WRITTEN = {
    "train": ("importance.tsv", "metrics.json", "model.zip", "predictions.tsv", "report.html"),
    "qc": (
        *("cleaned.bed", "cleaned.bim", "cleaned.fam"),
        *("qc.json", "related.tsv", "removed.tsv", "report.html", "samples.tsv"),
    ),
    "association": ("association.json", "association.tsv", "clumps.tsv", "report.html"),
    "epistasis": ("epistasis.json", "interactions.tsv", "report.html"),
    "artefacts": ("artefacts.json", "report.html"),
    "audit": ("audit.json", "report.html"),
    "predict": ("matches.tsv", "predictions.tsv", "scoring.json"),
}
"""By kind of job, so that a clash is refused before hours of work. The rest is checked when it exists."""


@dataclass(frozen=True)
class Destination:
    folder: Path
    inputs: Sequence[Path] = ()

    def refuse_to_replace_inputs(self, names: Iterable[str]) -> None:
        # Unlike Path's, these say no to a name that is too long or cannot be looked up.
        inputs = list(filter(os.path.isfile, self.inputs))
        targets = filter(os.path.isfile, (self.folder / name for name in names))
        if clashes := sorted(path.name for path in targets if any(map(path.samefile, inputs))):
            raise InputError(
                f"--out {self.folder}: the results would replace {some_of(clashes)}, given as input. "
                "Nothing was changed; choose another folder."
            )

    def draft(self) -> AbstractContextManager[Path]:
        return draft_in(self.folder, self.folder)

    def publish(self, draft: Path) -> list[Path]:
        names = sorted(path.name for path in draft.iterdir())
        self.refuse_to_replace_inputs(names)
        return [(draft / name).replace(self.folder / name) for name in names]


def announce(result: Result, written: Iterable[Path]) -> None:
    for note in result.notes:
        click.echo(printable(note), err=True)
    print_table(result.table)
    if verdict := result.summary.get("verdict"):
        click.echo(f"\n{printable(verdict['text'])}")
    for path in written:
        click.echo(printable(f"Wrote {path}"))


@contextmanager
def draft_in(folder: Path, out: Path) -> Iterator[Path]:
    """Results replace those of an earlier run only once all of them are whole. `out` is what the user named."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        draft = tempfile.TemporaryDirectory(dir=folder, prefix=".writing-")
    except OSError as error:
        raise InputError(f"--out {out}: cannot write there ({error.strerror}).") from None
    with draft:
        yield Path(draft.name)
