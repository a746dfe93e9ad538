"""The sizes of `python -m benchmarks`, and the files of each, written when a case first asks for them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.measure import PAPER_SAMPLES, PAPER_VARIANTS, measure
from benchmarks.scoring import random_model
from pipelines.archive import save_model
from pipelines.data.cohort import Cohort
from pipelines.formats.load import read_dataset
from pipelines.formats.plink import write_plink
from pipelines.formats.tsv import write_tsv
from pipelines.simulate.cohort import simulate_cohort
from pipelines.simulate.settings import Simulation

_SIGNAL_GENES = 30
_TRAINING_SHARE = 0.1


@dataclass(frozen=True)
class Size:
    name: str
    samples: int
    variants: int
    pair_variants: int
    """For searches of all pairs."""
    text_variants: int
    """For the formats that take a byte or more for a call."""
    tissues: int
    """Samples with expression levels."""
    genes: int

    def describe(self) -> str:
        return (
            f"{self.samples:,} samples x {self.variants:,} SNPs ({self.pair_variants:,} for pairs, "
            f"{self.text_variants:,} in text and BCF); expression {self.tissues:,} x {self.genes:,}"
        )


SIZES = {
    size.name: size
    for size in (
        Size("tiny", 200, 2000, 50, 500, 60, 200),
        Size("small", 600, 10_000, 1000, 5000, 100, 2000),
        Size("paper", PAPER_SAMPLES, PAPER_VARIANTS, 15_000, 50_000, 150, 20_000),
        Size("10x", 10 * PAPER_SAMPLES, 100_000, 5000, 5000, 1500, 20_000),
    )
}


@dataclass
class Files:
    size: Size
    seed: int
    folder: Path

    def simulated(self, name: str, variants: int, **values: object) -> Path:
        prefix = self.folder / name
        simulation = {"samples": self.size.samples, "variants": variants, "seed": self.seed, **values}
        simulate_cohort(Simulation.parse(simulation), prefix)
        return prefix

    @cached_property
    def cohort(self) -> Path:
        return self.simulated("cohort", self.size.variants)

    @cached_property
    def pairs(self) -> Path:
        return self.simulated("pairs", self.size.pair_variants, x_fraction=0, epistasis=2)

    @cached_property
    def narrow(self) -> Path:
        """What the wordy formats are exported from."""
        return self.simulated("narrow", self.size.text_variants, x_fraction=0)

    @cached_property
    def outcomes(self) -> Path:
        """Of `narrow`, for the formats that hold none."""
        rows = [line.split() for line in self.narrow.with_suffix(".fam").read_text().splitlines()]
        write_tsv(
            path := self.folder / "outcomes.tsv", {"IID": [it[1] for it in rows], "label": [it[5] for it in rows]}
        )
        return path

    def exported(self, prefix: Path, program: str, flags: str, suffix: str) -> Path:
        # Under a name of its own, or the reader would find several filesets.
        path = self.folder / f"as{suffix.replace('.', '-')}{suffix}"
        if not path.exists():
            measure([program, "--bfile", prefix, *flags.split(), "--out", str(path).removesuffix(suffix)])
        return path

    @cached_property
    def _everyone(self) -> Cohort:
        return read_dataset(self.cohort).cohort

    @cached_property
    def unlabelled(self) -> Path:
        """The people whom no `model` has seen."""
        prefix = self.folder / "unlabelled"
        write_plink(prefix, self._everyone.take_rows(slice(int(_TRAINING_SHARE * self.size.samples), None)))
        return prefix

    def model(self, most_variants: int) -> Path:
        variants = min(most_variants, self.size.variants)
        if not (path := self.folder / f"model-{variants}.zip").exists():
            training = self._everyone.take_rows(slice(int(_TRAINING_SHARE * self.size.samples)))
            save_model(random_model(training, variants), path)
        return path

    @cached_property
    def tissue_outcomes(self) -> Path:
        labels = [("control", "case")[index % 2] for index in range(self.size.tissues)]
        write_tsv(path := self.folder / "tissues.tsv", {"sample": self._tissues, "label": labels})
        return path

    @property
    def _tissues(self) -> list[str]:
        return [f"GSM{index + 1}" for index in range(self.size.tissues)]

    def expression(self, name: str, before: str = "", after: str = "", annotation: str | None = None) -> Path:
        """Log levels with genes in rows. `before` may hold `{genes}`, `{count}` and `{samples}`."""
        if (path := self.folder / name).exists():
            return path
        levels = np.random.default_rng(self.seed).normal(8, 1, (self.size.tissues, self.size.genes))
        levels[1::2, :_SIGNAL_GENES] += 1
        genes = [f"gene{index}" for index in range(self.size.genes)]
        columns = {"ID_REF": genes, **({annotation: genes} if annotation else {})}
        columns |= dict(zip(self._tissues, levels.round(4), strict=True))
        before = before.format(genes=len(genes), count=self.size.tissues, samples="\t".join(self._tissues))
        with path.open("wb") as file:
            file.write((before + "\t".join(columns) + "\n").encode())
            options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
            csv.write_csv(pa.table(columns), file, options)
            file.write(after.encode())
        return path
