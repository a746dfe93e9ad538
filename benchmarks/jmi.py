"""JMI selection beside vectorised NumPy, in one process: `python -m benchmarks.jmi [--paper]`."""

import argparse
import resource
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from app.cli.console import print_table
from benchmarks.measure import Measurement, cohort, compare
from pipelines.data.matrix import PackedMatrix
from pipelines.data.roles import Roles, Subjects, assign_roles
from pipelines.formats.load import read_dataset
from pipelines.runtime import Runtime
from pipelines.split import Split
from pipelines.stats.jmi import TIE, greedy_jmi
from pipelines.steps.jmi import JmiSelection
from pipelines.threads import blocks, set_thread_count, thread_count

R = TypeVar("R")

PAPER_SAMPLES, PAPER_VARIANTS = 3800, 469_606


def numpy_jmi(genotypes: PackedMatrix, labels: NDArray[Any], n_picks: int) -> list[int]:
    """Running sums, all tables of a pick from one threaded matrix product, and n log n by lookup."""
    n_samples, n_variants = genotypes.shape
    dosages = np.arange(3, dtype=np.float32)[:, None]
    indicators = np.empty((n_variants, 3, n_samples), np.float32)
    for block in blocks(n_variants, 256):
        indicators[block] = genotypes.take_columns(block).dense().T[:, None] == dosages
    classes = np.eye(2, dtype=np.float32)[labels].T
    n_log_n = np.arange(n_samples + 1) * np.log2(np.maximum(np.arange(n_samples + 1), 1))

    def information(cells: NDArray[np.float32]) -> NDArray[np.float64]:
        members = (classes[:, None] * cells).reshape(-1, n_samples)
        tables = (members @ indicators.reshape(-1, n_samples).T).astype(np.intp).reshape(2, len(cells), n_variants, 3)
        totals = tables.sum(axis=1) @ np.ones(3, np.intp)
        called = totals.sum(axis=0)
        losses = (n_log_n[tables[0] + tables[1]] - n_log_n[tables[0]] - n_log_n[tables[1]]).sum(axis=0) @ np.ones(3)
        return (n_log_n[called] - n_log_n[totals].sum(axis=0) - losses) / np.maximum(called, 1)

    relevance = information(np.ones((1, n_samples), np.float32))
    picks, scores = [int(np.argmax(relevance >= relevance.max() - TIE))], np.zeros(n_variants)
    while len(picks) < min(n_picks, n_variants):
        scores += information(indicators[picks[-1]])
        scores[picks[-1]] = -np.inf
        picks.append(int(np.argmax(scores >= scores.max() - TIE * len(picks))))
    return picks


def timed(work: Callable[[], R]) -> tuple[R, Measurement]:
    started = time.perf_counter()
    return work(), Measurement(time.perf_counter() - started)


def beside_numpy(subjects: Subjects, n_picks: int, runtime: Runtime) -> None:
    genotypes, labels = subjects.cohort.genotypes(), subjects.labels
    picks, ours = timed(lambda: greedy_jmi(genotypes, labels, n_picks, runtime).tolist())
    expected, peer = timed(lambda: numpy_jmi(genotypes, labels, n_picks))
    if picks != expected:
        raise SystemExit("The picks differ from NumPy's.")
    title = f"The same {len(picks):,} picks among {genotypes.shape[1]:,} SNPs in {len(labels):,} samples"
    compare(title, {"NumPy": peer}, {"genorisk": ours})


def whole_vote(subjects: Subjects, step: JmiSelection, runtime: Runtime) -> None:
    rows = np.arange(len(subjects.labels))
    training = Split(rows, rows[:0], rows[:0]).training(subjects, 0)
    [branch], run = timed(lambda: step.fit(training, runtime))
    title = f"5 folds of {step.picks:,} picks among {len(subjects.cohort.features):,} SNPs in {len(rows):,} samples"
    compare(title, {}, {"genorisk": run})
    print_table(branch.findings[0].table)
    print(f"Peak memory, mapped genotypes included: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paper", action="store_true", help="the 5-fold vote at the paper's size, without NumPy")
    parser.add_argument("--choose-threshold", action="store_true", help="with --paper: also cross-validate the vote")
    parser.add_argument("--samples", type=int, default=PAPER_SAMPLES)
    parser.add_argument("--variants", type=int, help="20000, for which NumPy needs 1 GB; with --paper, 469606")
    parser.add_argument("--picks", type=int, default=1000)
    parser.add_argument("--threads", type=int, default=thread_count())
    options = parser.parse_args()
    set_thread_count(options.threads)
    variants = options.variants or (PAPER_VARIANTS if options.paper else 20_000)
    files = cohort(samples=options.samples, variants=variants, case_fraction=0.5, x_fraction=0)
    subjects = assign_roles(read_dataset(files.prefix), Roles())
    greedy_jmi(subjects.cohort.genotypes().take_columns(slice(50)), subjects.labels, 3, Runtime())  # loads the kernels
    runtime = Runtime()
    if options.paper:
        step = JmiSelection(picks=options.picks, min_votes=None if options.choose_threshold else 3)
        whole_vote(subjects, step, runtime)
    else:
        beside_numpy(subjects, options.picks, runtime)
    print("Seconds by stage:", {stage: round(seconds, 3) for stage, seconds in runtime.seconds.items()})


if __name__ == "__main__":
    main()
