"""A committee of 1,000 networks against a loop of scikit-learn MLPs: `python -m benchmarks.committee`.

Both get the same ten components, stopping folds, hidden units and patience. scikit-learn has no Rprop and cannot
be given a stopping set, so it runs both ways that it offers: Adam with its own early stopping, and L-BFGS.
The first table times training alone, and the second whole processes, where importing torch counts.
"""

import argparse
import json
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipelines.data.training import Labels
from pipelines.engines.committee_settings import CommitteeSettings
from pipelines.fitted.form import Values
from pipelines.inner_folds import deal_folds

Voter = Callable[[Values], Values]
Trainer = Callable[[Values, Labels, NDArray[np.int8], CommitteeSettings], Voter]

OURS = "genorisk"
PEERS = {"scikit-learn adam": "adam", "scikit-learn lbfgs": "lbfgs"}
COMPONENTS, TEST_SAMPLES = 10, 1000


def batched() -> Trainer:
    from pipelines.engines.torch.committee import train_committees
    from pipelines.runtime import Runtime

    def fit(inputs: Values, labels: Labels, folds: NDArray[np.int8], settings: CommitteeSettings) -> Voter:
        return train_committees([inputs], labels, 2, folds, settings, Runtime(), seed=0)[0].apply

    return fit


def looped(solver: str) -> Trainer:
    import sklearn
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    warnings.simplefilter("ignore", ConvergenceWarning)
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)

    def fit(inputs: Values, labels: Labels, folds: NDArray[np.int8], settings: CommitteeSettings) -> Voter:
        members = []
        for seed, (repeat, fold) in enumerate(np.ndindex(len(folds), settings.stopping_folds)):
            # Adam sets its own stopping rows aside.
            rows = slice(None) if solver == "adam" else folds[repeat] != fold
            member = MLPClassifier(
                (settings.hidden,),
                "tanh",
                solver=solver,
                alpha=1.0,
                learning_rate_init=0.07,
                max_iter=settings.epochs,
                early_stopping=solver == "adam",
                validation_fraction=1 / settings.stopping_folds,
                n_iter_no_change=settings.patience,
                random_state=seed,
            )
            members.append(member.fit(inputs[rows], labels[rows]))
        return lambda values: np.mean([member.predict_proba(values) for member in members], axis=0)

    return fit


def train_once(program: str, samples: int, repeats: int, out: Path) -> None:
    random = np.random.default_rng(0)
    labels = (np.arange(samples + TEST_SAMPLES) % 2).astype(np.int8)
    inputs = random.normal(size=(len(labels), COMPONENTS)) + (labels[:, None] - 0.5) / (1 + np.arange(COMPONENTS))
    settings = CommitteeSettings(repeats=repeats)
    folds = deal_folds(labels[:samples], np.arange(samples), settings.stopping_folds, repeats, random)
    fit = batched() if program == OURS else looped(PEERS[program])
    started = time.perf_counter()
    vote = fit(inputs[:samples], labels[:samples], folds, settings)
    seconds = time.perf_counter() - started
    accuracy = (vote(inputs[samples:]).argmax(axis=1) == labels[samples:]).mean()
    out.write_text(json.dumps({"seconds": seconds, "accuracy": accuracy}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=150, help="training rows; the paper has 150")
    parser.add_argument("--repeats", type=int, default=100, help="of 10 folds each")
    parser.add_argument("--one", nargs=2, metavar=("PROGRAM", "OUT"), help="train with one program, for the tables")
    options = parser.parse_args()
    if options.one:
        train_once(options.one[0], options.samples, options.repeats, Path(options.one[1]))
        return
    from benchmarks.measure import WORK, Measurement, compare, measure

    WORK.mkdir(parents=True, exist_ok=True)
    out = WORK / "committee.json"
    command = [sys.executable, "-m", "benchmarks.committee", "--samples", options.samples, "--repeats", options.repeats]
    training, whole = {}, {}
    for program in (*PEERS, OURS):
        process = measure([*command, "--one", program, out])
        result = json.loads(out.read_text())
        name = f"{program} (accuracy {result['accuracy']:.3f})"
        training[name], whole[name] = Measurement(result["seconds"]), process
    for title, runs in (("training", training), ("whole process", whole)):
        *peers, ours = runs.items()
        compare(f"{10 * options.repeats:,} networks on {options.samples:,} samples: {title}", dict(peers), dict([ours]))


if __name__ == "__main__":
    main()
