"""`genorisk assoc`, a rescan, LD pruning and PCA against PLINK. Run as `python -m benchmarks.association`."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.measure import GENORISK, PAPER_SAMPLES, PAPER_VARIANTS, WORK, Measurement, cohort, compare, measure
from pipelines.data.roles import Roles, assign_roles
from pipelines.data.training import Training
from pipelines.formats.load import read_dataset
from pipelines.formats.tsv import write_tsv
from pipelines.runtime import Runtime
from pipelines.stats.association import scan
from pipelines.stats.ld import prune
from pipelines.stats.pca import fit_ancestry
from pipelines.steps.association import AssociationSelection
from pipelines.threads import thread_count

PARTS = ("plain", "covariates", "prune", "pca")
OUT = WORK / "association"
# Neither adds sex as a covariate on X, so that both fit the model that we do.
PLAIN_SCANS = {
    "plink1.9 --logistic": ("plink1.9", "--allow-no-sex --logistic no-x-sex"),
    "plink2 --glm": ("plink2", "--glm allow-no-covars no-x-sex"),
}


def plink(program: str, prefix: Path, flags: str, *paths: Path, folder: Path = OUT) -> Measurement:
    return measure(
        [program, "--bfile", prefix, "--threads", thread_count(), "--out", folder / "peer", *flags.split(), *paths]
    )


def ours(prefix: Path, repeats: int, *flags: object) -> Measurement:
    command = [GENORISK, "assoc", prefix, "--out", OUT / "ours", *flags]
    measure(command)  # compiles the kernels and reads the files into the page cache
    result = measure(command, repeats=repeats)
    stages = json.loads((OUT / "ours" / "association.json").read_text())["seconds"]
    print("Stages:", ", ".join(f"{stage} {seconds:.2f} s" for stage, seconds in stages.items()))
    return result


def in_memory(work: Callable[[], object], repeats: int) -> Measurement:
    seconds = []
    for _ in range(1 + repeats):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return Measurement(statistics.median(seconds[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=PAPER_SAMPLES)
    parser.add_argument("--variants", type=int, default=PAPER_VARIANTS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    prefix, repeats = cohort(samples=options.samples, variants=options.variants).prefix, options.repeats
    OUT.mkdir(parents=True, exist_ok=True)
    subjects = assign_roles(read_dataset(prefix), Roles())
    everyone, random = subjects.cohort, np.random.default_rng(0)

    if "plain" in options.parts:
        fold = subjects.take_rows(random.random(options.samples) < 0.8)
        training = Training(fold.cohort, fold.labels, np.arange(len(fold.labels)), fold.cohort, fold.labels, seed=0)
        step = AssociationSelection(pcs=0)
        runs = {
            "genorisk assoc": ours(prefix, repeats),
            "rescan of a fold, in memory": in_memory(lambda: scan(fold.cohort, fold.labels), repeats),
            "with selection and findings": in_memory(lambda: step.fit(training, Runtime()), repeats),
        }
        peers = {name: plink(program, prefix, flags) for name, (program, flags) in PLAIN_SCANS.items()}
        compare("Association without covariates", peers, runs)

    if "covariates" in options.parts:
        table = OUT / "covariates.tsv"
        covariates = {f"c{number}": random.normal(size=options.samples) + 0.1 * subjects.labels for number in range(10)}
        write_tsv(table, {"FID": everyone.samples.family, "IID": everyone.samples.id, **covariates})
        runs = {"genorisk assoc": ours(prefix, repeats, "--phenotypes", table, "--covariates", ",".join(covariates))}
        flags = "--glm hide-covar no-x-sex cc-residualize --covar"
        compare(
            "Association with 10 covariates", {"plink2 cc-residualize": plink("plink2", prefix, flags, table)}, runs
        )

    if "prune" in options.parts:
        peers = {name: plink(name, prefix, "--indep-pairwise 50 5 0.2") for name in ("plink1.9", "plink2")}
        compare("LD pruning", peers, {"prune, in memory": in_memory(lambda: prune(everyone), repeats)})

    if "pca" in options.parts:
        ancestry = fit_ancestry(everyone)
        if ancestry is None:
            raise SystemExit("Too few variants for PCA.")
        chosen = OUT / "pca-variants.txt"
        chosen.write_text("\n".join(everyone.features.take(ancestry.stored_columns).texts("id")) + "\n")
        peers = {
            "plink1.9 --pca": plink("plink1.9", prefix, "--pca 10 --extract", chosen),
            "plink2 --pca": plink(
                "plink2", prefix, f"--pca 10 {'approx' * (options.samples > 5000)} --extract", chosen
            ),
        }
        runs = {"choosing them and PCA, in memory": in_memory(lambda: fit_ancestry(everyone), repeats)}
        compare(f"PCA of {len(ancestry.stored_columns):,} variants", peers, runs)


if __name__ == "__main__":
    main()
