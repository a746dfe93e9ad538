"""`genorisk qc` against the equivalent PLINK calls, whole process, with the cleaned fileset written.

Each stage is run with every suitable PLINK and the fastest counts. The scripts that turn PLINK's
reports into removal lists are not timed: it is handed our lists.
"""

import argparse
import csv
import json
import tempfile
from pathlib import Path

from benchmarks.measure import (
    GENORISK,
    PAPER_SAMPLES,
    PAPER_VARIANTS,
    Command,
    Measurement,
    cohort,
    compare,
    in_sequence,
    measure,
)
from pipelines.threads import thread_count

Stages = dict[str, list[Command]]
"""For each stage, the calls that could do it."""

_EXACT_PCA_SAMPLES = 5000


class Plink:
    def __init__(self, data: Path, work: Path, threads: int) -> None:
        self.data, self.work, self.threads = data, work, threads

    def call(self, version: str, flags: str, out: str, data: Path | None = None) -> Command:
        """In `flags`, `@` stands for the work folder."""
        options = [flag.replace("@", f"{self.work}/") for flag in flags.split()]
        options += ["--allow-no-sex", "--keep-allele-order"] if version == "1.9" else []
        shared = ["--nonfounders", "--threads", self.threads, "--out", self.work / out]
        return [f"plink{version}", "--bfile", data or self.data, *options, *shared]

    def either(self, flags: str, out: str, data: Path | None = None) -> list[Command]:
        return [self.call(version, flags, out, data) for version in ("1.9", "2")]

    def pca(self, flags: str, count: int, samples: int, data: Path | None = None) -> list[Command]:
        if samples > _EXACT_PCA_SAMPLES:
            return [self.call("2", f"{flags} --pca {count} approx", "pca", data)]
        return self.either(f"{flags} --pca {count}", "pca", data)


def anderson_stages(plink: Plink, samples: int) -> Stages:
    prune = "--autosome --maf 0.01 --indep-pairwise 50 5 0.2"
    return {
        "pruning": plink.either(f"--remove @before_ibd {prune}", "first"),
        "PI_HAT": [plink.call("1.9", "--remove @before_ibd --extract @first.prune.in --genome --min 0.185", "ibd")],
        "pruning again": plink.either(f"--remove @removed {prune}", "second"),
        "PCA": plink.pca("--remove @removed --extract @second.prune.in", 2, samples),
    }


def safe_stages(plink: Plink, samples: int, variants: int) -> Stages:
    """PLINK gets the same short cuts: kinship and PCA on a bounded set of common variants."""
    subset, size = plink.work / "subset", min(65_536, variants // 2)
    return {
        "subset": [plink.call("2", f"--autosome --thin-count {size} --maf 0.05 --make-bed", "subset")],
        "pruning": plink.either(f"--thin-count {min(30_000, size // 2)} --indep-pairwise 50 5 0.2", "thin", subset),
        "PCA": plink.pca(f"--extract @thin.prune.in --thin {min(0.99, 20_000 / size)}", 10, samples, subset),
        "KING": [plink.call("2", "--make-king-table --king-table-filter 0.0925", "king", subset)],
    }


def all_stages(plink: Plink, middle: Stages) -> Stages:
    return {
        "sex": [plink.call("1.9", "--chr X --check-sex", "sex")],
        "missingness and heterozygosity": [plink.call("2", "--missing sample-only --het", "samples")],
        **middle,
        "differential missingness": [plink.call("1.9", "--remove @removed --test-missing --pfilter 1e-5", "missing")],
        "filters and writing": plink.either("--remove @removed --maf 0.01 --geno 0.02 --hwe 1e-5 --make-bed", "clean"),
    }


def write_removal_lists(results: Path, work: Path) -> None:
    with (results / "samples.tsv").open() as file:
        removed = [row for row in csv.DictReader(file, delimiter="\t") if row["removed_by"]]
    before_ibd = [row for row in removed if row["removed_by"] not in {"ibd", "pca"}]
    for name, rows in (("removed", removed), ("before_ibd", before_ibd)):
        (work / name).write_text("".join(f"{row['FID']} {row['IID']}\n" for row in rows))


def time_stages(plink: Plink, results: Path, profile: str, samples: int, variants: int) -> dict[str, Measurement]:
    """The fastest call of each stage. `results` are ours, for the samples to remove."""
    write_removal_lists(results, plink.work)
    middle = safe_stages(plink, samples, variants) if profile == "safe" else anderson_stages(plink, samples)
    stages = all_stages(plink, middle)
    return {stage: min(map(measure, calls), key=lambda run: run.seconds) for stage, calls in stages.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=PAPER_SAMPLES)
    parser.add_argument("--variants", type=int, default=PAPER_VARIANTS)
    parser.add_argument("--profiles", nargs="+", choices=["safe", "anderson"], default=["safe", "anderson"])
    parser.add_argument("--threads", type=int, default=thread_count())
    parser.add_argument("--repeats", type=int, default=3, help="of genorisk; PLINK runs once")
    parser.add_argument("--no-peers", action="store_true", help="only genorisk, to see how it grows")
    options = parser.parse_args()
    samples, variants = options.samples, options.variants
    data = cohort(samples=samples, variants=variants).prefix
    for profile in options.profiles:
        with tempfile.TemporaryDirectory(dir=data.parent) as folder:
            work = Path(folder)
            command = [GENORISK, "qc", data, "--profile", profile, "--threads", options.threads, "--out", work / "ours"]
            measure(command)  # compiles the kernels and brings the file into memory, for PLINK too
            ours = measure(command, repeats=options.repeats)
            seconds = json.loads((work / "ours" / "qc.json").read_text())["seconds"]
            peers = {}
            if not options.no_peers:
                stages = time_stages(Plink(data, work, options.threads), work / "ours", profile, samples, variants)
                peers["PLINK"] = in_sequence(stages.values())
            compare(f"qc --profile {profile}, {samples:,} x {variants:,}", peers, {"genorisk": ours})
            print("genorisk:", ", ".join(f"{stage} {value:.2f}" for stage, value in seconds.items()))
            if peers:
                print("PLINK:", ", ".join(f"{stage} {run.seconds:.2f}" for stage, run in stages.items()))


if __name__ == "__main__":
    main()
