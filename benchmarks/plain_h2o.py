"""The peers of `benchmarks.automl` and `benchmarks.preterm`: what one would script with PLINK and H2O's own client.

Each runs as a process of its own and writes the test rows' risks to `risks.tsv` in its folder. Only the JVM is started
as genorisk starts it, on loopback and with the same flags.
"""

import argparse
import os
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import h2o
import pandas as pd
from h2o.automl import H2OAutoML
from h2o.estimators import H2OAutoEncoderEstimator, H2ODeepLearningEstimator

from app.h2o_cluster import cluster_for_command

_WIDTHS = (2000, 1000, 500, 200, 100, 50)
_HEAD = [10] * 4


def automl(options: argparse.Namespace) -> Any:
    """On `train.csv` and `test.csv`, with every default but the time and the seed."""
    train, test = (_frame(options.folder / f"{name}.csv") for name in ("train", "test"))
    search = H2OAutoML(max_runtime_secs=options.seconds, seed=0)
    search.train(y="label", training_frame=train)
    return search.leader and search.leader.predict(test)


def select_with_plink(data: Path, folder: Path) -> None:
    """Quality control, a split of 80:10:10, and association on its training rows. Writes a table for each part."""

    def plink(flags: str, *paths: object) -> None:
        command = ["plink2", "--bfile", data, "--nonfounders", "--out", folder / "plink", *flags.split(), *paths]
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)

    with data.with_suffix(".bim").open() as variants:
        thinned = min(65_536, sum(1 for _ in variants) // 2)
    plink(f"--autosome --thin-count {thinned} --seed 0 --maf 0.05 --mind 0.1 --king-cutoff 0.177")
    people = pd.read_csv(folder / "plink.king.cutoff.in.id", sep="\t", dtype=str).sample(frac=1, random_state=0)
    tenth = len(people) // 10
    parts = {"test": people[:tenth], "validation": people[tenth : 2 * tenth], "train": people[2 * tenth :]}
    parts["train"].to_csv(folder / "train.id", sep="\t", index=False)
    filters = "--autosome --maf 0.01 --geno 0.02 --hwe 1e-5"
    plink(f"{filters} --glm allow-no-covars no-firth --pfilter 5e-3 --keep", folder / "train.id")
    hits = pd.read_csv(folder / "plink.PHENO1.glm.logistic", sep="\t").nsmallest(5000, "P")
    hits["ID"].to_csv(folder / "hits.id", index=False, header=False)
    plink("--export A --extract", folder / "hits.id")
    table = pd.read_csv(folder / "plink.raw", sep="\t", dtype={"IID": str}).set_index("IID")
    table = table.iloc[:, 5:].assign(label=table["PHENOTYPE"] - 1)
    for name, part in parts.items():
        table.loc[part["IID"]].to_csv(folder / f"{name}.csv", index=False, float_format="%g")


def preterm(options: argparse.Namespace) -> Any:
    """The same layers and epochs as the recipe, and otherwise H2O's defaults."""
    train, validation, test = (_frame(options.folder / f"{name}.csv") for name in ("train", "validation", "test"))
    codes, weights, biases, hidden, networks = train.drop("label"), [], [], [], []
    for width in (width for width in _WIDTHS if width < train.ncols - 1):
        encoder = H2OAutoEncoderEstimator(
            hidden=[width],
            epochs=2,
            average_activation=0.05,
            sparsity_beta=1,
            # Without these two, the classifier cannot start from its weights.
            export_weights_and_biases=True,
            ignore_const_cols=False,
        )
        encoder.train(x=codes.names, training_frame=codes)
        codes = encoder.deepfeatures(codes, 0)
        weights, biases, hidden = [*weights, encoder.weights(0)], [*biases, encoder.biases(0)], [*hidden, width]
        network = H2ODeepLearningEstimator(
            hidden=hidden + _HEAD,
            activation="RectifierWithDropout",
            epochs=options.epochs,
            initial_weights=weights + [None] * (len(_HEAD) + 1),
            initial_biases=biases + [None] * (len(_HEAD) + 1),
            ignore_const_cols=False,
        )
        network.train(y="label", training_frame=train, validation_frame=validation)
        networks.append(network)
    return max(networks, key=lambda network: network.auc(valid=True)).predict(test)


def _frame(path: Path) -> Any:
    with path.open() as file:
        n_inputs = file.readline().count(",")
    return h2o.upload_file(str(path), header=1, col_types=["numeric"] * n_inputs + ["enum"])


def _run(work: Callable[[argparse.Namespace], Any], options: argparse.Namespace) -> None:
    """No risks are written if there is no model, or none by the time limit."""
    deadline, risks = time.monotonic() + options.limit, options.folder / "risks.tsv"
    risks.unlink(missing_ok=True)
    with cluster_for_command() as cluster:
        if work is preterm:
            select_with_plink(options.data, options.folder)
        address = cluster()
        h2o.connect(url=address.url, auth=(address.user, address.password), verbose=False)
        h2o.no_progress()
        future = ThreadPoolExecutor(1).submit(work, options)
        if wait([future], deadline - time.monotonic()).done and (predictions := future.result()) is not None:
            predictions["p1"].as_data_frame().to_csv(risks, sep="\t", index=False)
    # H2O's client would go on trying to reach the JVM, which has ended.
    os._exit(0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=("automl", "preterm"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--limit", type=float, default=86_400, help="seconds after which it is given up")
    parser.add_argument("--seconds", type=int, help="automl: its budget")
    parser.add_argument("--data", type=Path, help="preterm: the PLINK prefix")
    parser.add_argument("--epochs", type=int, help="preterm: of fine-tuning")
    arguments = parser.parse_args()
    _run(automl if arguments.work == "automl" else preterm, arguments)
