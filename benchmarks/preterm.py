"""The `preterm` job by stage, beside PLINK with H2O, and on both engines. Run as `python -m benchmarks.preterm`."""

import argparse
import json
import sys

from app.cli.console import print_table
from benchmarks.measure import GENORISK, PAPER_SAMPLES, PAPER_VARIANTS, WORK, Measurement, cohort, compare, measure

OUT = WORK / "preterm"
_PARTS = ("default", "script", "h2o", "torch")


def run(data: object, name: str, *assignments: str) -> tuple[Measurement, float]:
    """The whole process, and the time of its learner alone."""
    settings = [part for assignment in assignments for part in ("--set", assignment)]
    OUT.mkdir(exist_ok=True)
    traced = [sys.executable, "-m", "benchmarks.traced", OUT / "training.seconds"]
    whole = measure([*traced, "run", data, "--recipe", "preterm", "--out", OUT / name, *settings])
    metrics = json.loads((OUT / name / "metrics.json").read_text())
    print(f"\n{name}: {whole.seconds:.1f} s, {whole.megabytes:.0f} MB. Stages that run side by side add up.")
    if training := float((OUT / "training.seconds").read_text()):
        outside = whole.seconds - training
        print(f"H2O was training no model for {outside:.1f} s, or {outside / whole.seconds:.1%} of the job.")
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


def beside_the_script(data: object, ours: Measurement, epochs: int, patience: float) -> None:
    """The script is given up after `patience` times our time."""
    folder = OUT / "script"
    folder.mkdir(exist_ok=True)
    flags = ["--data", data, "--epochs", epochs, "--limit", patience * ours.seconds]
    peer = measure([sys.executable, "-m", "benchmarks.plain_h2o", "preterm", folder, *flags])
    compare(f"The default job, and a script with {epochs} epochs of fine-tuning", {"script": peer}, {"genorisk": ours})
    if not (folder / "risks.tsv").exists():
        print("The script was stopped unfinished: its time and the speed-up are more than shown.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=PAPER_SAMPLES)
    parser.add_argument("--variants", type=int, default=PAPER_VARIANTS)
    # The default job stops early, but no sooner than this, so the script never trains for longer than it does.
    parser.add_argument("--epochs", type=int, default=4, help="of fine-tuning, in the script and for the engines")
    parser.add_argument("--patience", type=float, default=2.5, help="stop the script at this multiple of our time")
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS, help="script also runs default")
    options = parser.parse_args()
    data = cohort(samples=options.samples, variants=options.variants).prefix
    measure(
        [GENORISK, "run", cohort(samples=400, variants=3000).prefix, "--recipe", "linear", "--out", OUT / "warm-up"]
    )

    if {"default", "script"} & set(options.parts):
        ours, _ = run(data, "default")
        if "script" in options.parts:
            beside_the_script(data, ours, options.epochs, options.patience)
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
