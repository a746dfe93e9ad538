"""The whole `preterm` job by stage, and its two engines side by side. Run as `python -m benchmarks.preterm`."""

import argparse
import json

from app.cli.console import print_table
from benchmarks.measure import GENORISK, PAPER_SAMPLES, PAPER_VARIANTS, WORK, Measurement, cohort, compare, measure

OUT = WORK / "preterm"


def run(data: object, name: str, *assignments: str) -> tuple[Measurement, float]:
    """The whole process, and the time of its learner alone."""
    settings = [part for assignment in assignments for part in ("--set", assignment)]
    whole = measure([GENORISK, "run", data, "--recipe", "preterm", "--out", OUT / name, *settings])
    metrics = json.loads((OUT / name / "metrics.json").read_text())
    print(f"\n{name}: {whole.seconds:.1f} s, {whole.megabytes:.0f} MB. Stages that run side by side add up.")
    print_table([{"stage": stage, "seconds": round(seconds, 1)} for stage, seconds in metrics["seconds"].items()])
    print_table(
        [
            {
                "candidate": model["name"],
                "inputs": model["features"],
                "validation logloss": model["validation"]["logloss"],
                "validation AUC": model["validation"]["auc"],
            }
            for model in metrics["models"]
        ]
    )
    return whole, metrics["seconds"]["learners"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=PAPER_SAMPLES)
    parser.add_argument("--variants", type=int, default=PAPER_VARIANTS)
    parser.add_argument("--epochs", type=int, default=4, help="of fine-tuning, when the engines are compared")
    parser.add_argument("--parts", nargs="+", choices=("default", "h2o", "torch"), default=("default", "h2o", "torch"))
    options = parser.parse_args()
    data = cohort(samples=options.samples, variants=options.variants).prefix
    measure(
        [GENORISK, "run", cohort(samples=400, variants=3000).prefix, "--recipe", "linear", "--out", OUT / "warm-up"]
    )

    if "default" in options.parts:
        run(data, "default")
    same_epochs = f"classifier.epochs={options.epochs}", "patience=0"
    runs = {
        engine: run(data, engine, f"engine={engine}", *same_epochs)
        for engine in ("h2o", "torch")
        if engine in options.parts
    }
    if len(runs) == 2:
        compare("The whole job", {"h2o": runs["h2o"][0]}, {"torch": runs["torch"][0]})
        compare("The learner", {"h2o": Measurement(runs["h2o"][1])}, {"torch": Measurement(runs["torch"][1])})


if __name__ == "__main__":
    main()
