"""`auto` with its defaults on the public data's reference folds, beside the best honest baseline of SOURCES.md.

python -m benchmarks.reference [TASK ...]
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import pandas as pd

from app.cli.console import print_table
from benchmarks.measure import GENORISK, WORK, measure

DATA = Path(__file__).parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Task:
    data: str
    baseline: float
    """The best in SOURCES.md, as a mean over folds; for GAMETES, the oracle."""
    margin: float = 0.02
    flags: tuple[str, ...] = ()
    metric: str = "auc"


def _gametes(name: str, oracle: float) -> tuple[str, Task]:
    return name, Task(f"gametes/{name}.tsv.gz", oracle, 0.03)


_BRAINS = "expression/GSE28521_series_matrix.txt.gz"
TASKS = dict(
    [
        ("cc_chr10", Task("plink/cc_chr10", 0.571)),
        ("asthma", Task("plink/asthma", 0.738, flags=("--covariates", "country"))),
        ("hs_mice", Task("plink/hs_mice", 0.790)),
        ("hs_mice_by_family", Task("plink/hs_mice", 0.729)),
        ("hs_mice_albino_by_family", Task("plink/hs_mice", 1.0, flags=("--label", "albino"))),
        ("khan_train", Task("expression/khan_train.csv.gz", 1.0, metric="accuracy")),
        ("GSE28521_by_donor", Task(_BRAINS, 0.832, 0.098)),
        ("GSE28521_by_sample", Task(_BRAINS, 0.962, 0.045)),
        _gametes("2way_20snp_h0.4", 0.868),
        _gametes("2way_20snp_h0.05", 0.604),
        _gametes("2way_1000snp_h0.4", 0.864),
        _gametes("2way_het50_20snp", 0.787),
        _gametes("3way_20snp_h0.2", 0.758),
    ]
)


def arguments(name: str, folder: Path) -> list[object]:
    """For `genorisk run`. Only the samples in the reference folds keep their outcome."""
    task, table = TASKS[name], pd.read_csv(DATA / "reference" / f"{name}.folds.tsv", sep="\t", dtype=str)
    flags = task.flags
    if task.data.startswith("plink/"):
        known = pd.read_csv(DATA / f"{task.data}.samples.tsv", sep="\t", dtype=str)
        fam = pd.read_csv(DATA / f"{task.data}.fam", sep=r"\s+", header=None, dtype=str)
        known = known.merge(pd.DataFrame({"IID": fam[1], "affected": fam[5]}))
        table = known.merge(table.rename(columns={"id": "IID"}))
        flags += () if "--label" in flags else ("--label", "affected")
    table.to_csv(folder / "folds.tsv", sep="\t", index=False)
    return [DATA / task.data, "--phenotypes", folder / "folds.tsv", "--fold-column", "fold", *flags]


def score(name: str) -> dict[str, object]:
    task, out = TASKS[name], WORK / "reference" / name
    out.mkdir(parents=True, exist_ok=True)
    run = measure([GENORISK, "run", *arguments(name, out), "--out", out])
    metrics = json.loads((out / "metrics.json").read_text())
    best = next(model for model in metrics["models"] if model["name"] == metrics["best"])
    pooled = best["test"][task.metric]
    figure = mean(fold["auc"] for fold in best["folds"]) if task.metric == "auc" else pooled
    return {
        "task": name,
        "auto": round(figure, 3),
        "pooled": round(pooled, 3),
        "baseline": task.baseline,
        "difference": round(figure - task.baseline, 3),
        "within margin": figure >= task.baseline - task.margin,
        "stored": metrics["stored"],
        "verdict": metrics["verdict"]["code"],
        "seconds": round(run.seconds),
    }


def main() -> None:
    rows = []
    for name in sys.argv[1:] or TASKS:
        rows.append(score(name))
        print(rows[-1], flush=True)
    print_table(rows)


if __name__ == "__main__":
    main()
