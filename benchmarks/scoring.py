"""`genorisk predict` with a linear model against `plink2 --score` on its PGS Catalog export, whole process.

Both read a PLINK 1 fileset without labels, fill missing calls with the training means and write a score per sample.
Ours also matches by position and alleles, and checks each sample against the training cohort.
"""

import argparse
import json
import statistics
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import GENORISK, Command, cohort, compare, measure
from pipelines.archive import save_model
from pipelines.data.cohort import Cohort
from pipelines.data.training import CASE_CONTROL
from pipelines.fitted.network import Layer, Network
from pipelines.fitted.scaling import Scaling
from pipelines.formats.load import read_dataset
from pipelines.formats.plink import write_plink
from pipelines.formats.tsv import write_tsv
from pipelines.model import Model
from pipelines.scoring.inline import PredictRequest, Scorer
from pipelines.scoring.pgs import write_pgs
from pipelines.scoring.reference import remember_training
from pipelines.threads import thread_count

_TRAINING_SAMPLES = 1000


def random_model(training: Cohort, size: int) -> Model:
    """The forms that the recipe `linear` stores. What the weights are does not affect the time."""
    random = np.random.default_rng(0)
    chosen = training.take_columns(np.sort(random.choice(len(training.features), size, replace=False)))
    means = np.nan_to_num(chosen.matrix.means())
    layer = Layer(random.normal(size=(2, size)) / np.sqrt(size), np.zeros(2))
    forms = Scaling(means, means, np.ones(size)), Network((layer,))
    return remember_training(Model("random", chosen.features, means, (), forms, CASE_CONTROL), training, 0)


def score_command(model: Model, data: Path, work: Path, threads: int) -> Command:
    """Also writes the files that PLINK needs in place of the model."""
    write_pgs(model, work / "score.txt")
    variants = model.features.table
    frequencies = {"#ID": variants["id"], "REF": variants["other_allele"], "ALT": variants["counted_allele"]}
    write_tsv(work / "training.afreq", {**frequencies, "ALT_FREQS": model.means / 2})
    reading = ["plink2", "--bfile", data, "--read-freq", work / "training.afreq", "--threads", threads]
    return [*reading, "--score", work / "score.txt", 1, 4, 6, "cols=scoresums", "--out", work / "plink"]


def compare_commands(model: Model, data: Path, work: Path, threads: int, repeats: int) -> None:
    save_model(model, work / "model.zip")
    peer = score_command(model, data, work, threads)
    ours = [GENORISK, "predict", work / "model.zip", data, "--out", work / "ours"]
    ours += ["--threads", threads] if threads != thread_count() else []
    measure(ours)  # compiles any kernel and brings the file into memory
    compare(
        f"A model of {len(model.features):,} variants",
        {"plink2 --score": measure(peer, repeats=repeats)},
        {"genorisk predict": measure(ours, repeats=repeats)},
    )
    theirs = np.loadtxt(work / "plink.sscore", usecols=-1) + model.linear.intercept
    scores = np.loadtxt(work / "ours" / "predictions.tsv", delimiter="\t", skiprows=1, usecols=-1)
    stages = json.loads((work / "ours" / "scoring.json").read_text())["seconds"]
    print(f"Largest difference in log-odds: {np.abs(theirs - scores).max():.2g}")
    print("Our stages:", ", ".join(f"{name} {seconds:.2g} s" for name, seconds in stages.items()))


def time_inline(model: Model) -> None:
    scorer, ids = Scorer(model), model.features.texts("id")
    samples = {"values": {"values": [1] * len(ids)}, "dosages by id": {"genotypes": dict.fromkeys(ids, 1)}}
    for name, sample in samples.items():
        runs = timeit.repeat(partial(scorer.score, PredictRequest.parse({"samples": [sample]})), number=1, repeat=21)
        print(f"One inline sample, {name}: {1000 * statistics.median(runs):.2g} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=15_000)
    parser.add_argument("--variants", type=int, default=200_000)
    parser.add_argument("--model-variants", type=int, nargs="+", default=[10_000, 200_000])
    parser.add_argument("--threads", type=int, default=thread_count())
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    files = cohort(samples=options.samples + _TRAINING_SAMPLES, variants=options.variants)
    everyone, data = read_dataset(files.prefix).cohort, files.prefix.with_name("unlabelled")
    if not data.with_suffix(".fam").exists():
        write_plink(data, everyone.take_rows(slice(options.samples)))
    print(f"{options.samples:,} samples x {options.variants:,} variants, {options.threads} threads")
    for size in options.model_variants:
        model = random_model(everyone.take_rows(slice(options.samples, None)), size)
        with tempfile.TemporaryDirectory() as work:
            compare_commands(model, data, Path(work), options.threads, options.repeats)
        time_inline(model)


if __name__ == "__main__":
    main()
