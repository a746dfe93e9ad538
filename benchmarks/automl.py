"""`genorisk run` with its defaults beside plain H2O AutoML on the raw matrix. Run as `python -m benchmarks.automl`.

Both are whole processes, and are scored on the same held-out rows: a fold of the public data's reference folds.
AutoML is handed its matrices as finished tables, while genorisk reads and checks the original files.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from app.cli.console import print_table
from benchmarks.measure import GENORISK, WORK, measure
from benchmarks.reference import DATA, TASKS, arguments
from pipelines.formats.load import read_dataset

_TASKS = ("hs_mice_by_family", "cc_chr10", "2way_1000snp_h0.4")


def raw_matrix(task: str, folds: pd.DataFrame) -> pd.DataFrame:
    """Every variant and then `label`, for the samples of `folds`."""
    path = DATA / TASKS[task].data
    if "affected" not in folds:
        table = pd.read_csv(path, sep="\t").rename(columns={"Class": "label"})
        return table.set_axis([str(row + 1) for row in table.index]).loc[folds.index]
    cohort = read_dataset(path).cohort
    table = pd.DataFrame(cohort.matrix.dense(), index=list(cohort.samples.id)).add_prefix("v")
    return table.loc[folds.index].assign(label=(folds["affected"] == "2").astype(int))


def compare_on(task: str, fold: int, seconds: int, folder: Path) -> dict[str, object]:
    folder.mkdir(parents=True, exist_ok=True)
    flags = arguments(task, folder)
    folds = pd.read_csv(folder / "folds.tsv", sep="\t", dtype=str)
    folds["fold"] = np.where(folds["fold"] == str(fold), "test", "train")
    folds.to_csv(folder / "folds.tsv", sep="\t", index=False)
    folds = folds.set_index("IID" if "IID" in folds else "id")
    parts = dict(iter(raw_matrix(task, folds).groupby(folds["fold"])))
    for name, part in parts.items():
        part.to_csv(folder / f"{name}.csv", index=False, float_format="%g")

    ours = measure([GENORISK, "run", *flags, "--out", folder])
    peer = measure([sys.executable, "-m", "benchmarks.plain_h2o", "automl", folder, "--seconds", seconds])

    predictions = pd.read_csv(folder / "predictions.tsv", sep="\t", dtype={"sample": str}).set_index("sample")
    # Quality control may leave a held-out sample out; AutoML is then not scored on it either.
    risks = predictions.loc[predictions["partition"] == "test", ["risk"]].join(parts["test"]["label"])
    if (folder / "risks.tsv").exists():
        risks["peer"] = pd.read_csv(folder / "risks.tsv")["p1"].set_axis(parts["test"].index)
    return {
        "task": task,
        "fold": fold,
        "test rows": len(risks),
        "auto AUC": roc_auc_score(risks["label"], risks["risk"]),
        "AutoML AUC": roc_auc_score(risks["label"], risks["peer"]) if "peer" in risks else None,
        "auto seconds": round(ours.seconds, 1),
        "AutoML seconds": round(peer.seconds, 1),
        "share of its time": round(ours.seconds / peer.seconds, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=_TASKS, help="two-class tasks of benchmarks.reference")
    parser.add_argument("--folds", nargs="+", type=int, default=[1], help="1 2 3 4 5 for all of them")
    parser.add_argument("--seconds", type=int, default=120, help="AutoML's budget")
    options = parser.parse_args()
    rows = []
    for task in options.tasks:
        for fold in options.folds:
            rows.append(compare_on(task, fold, options.seconds, WORK / "automl" / f"{task}-{fold}"))
            print(rows[-1], flush=True)
    print(f"\nAutoML's budget was {options.seconds} s. It has no AUC where it built no model in that time.")
    print_table(rows)
    if len(options.folds) > 1:
        means = pd.DataFrame(rows).drop(columns="fold").groupby("task").mean().reset_index()
        print_table(means.to_dict("records"))


if __name__ == "__main__":
    main()
