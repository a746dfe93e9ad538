"""The pattern of the preterm paper's Table 2 from random labels. Run as `python -m benchmarks.preterm_table2`."""

import argparse
import json
import sys
from pathlib import Path

from app.cli.console import print_table
from benchmarks.measure import PAPER_SAMPLES, PAPER_VARIANTS, WORK, cohort, measure

SIZES = {"small": (400, 10_000), "medium": (PAPER_SAMPLES, 100_000), "paper": (PAPER_SAMPLES, PAPER_VARIANTS)}
PAPER = {
    5e-8: (3, 0.6786),
    5e-7: (11, 0.7416),
    5e-6: (11, 0.6883),
    5e-5: (51, 0.8354),
    5e-4: (419, 0.9694),
    5e-3: (4666, 0.9998),
}
"""By p-value threshold, the SNPs and the test AUC in Fergus et al. 2018, Table 2."""
CASE_FRACTION = 0.41


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="medium")
    parser.add_argument("--recipe", choices=("preterm-baseline", "linear"), default="preterm-baseline")
    parser.add_argument("--folds", type=int, help="in place of the paper's one split of 80, 10 and 10%%")
    parser.add_argument("--out", type=Path, default=WORK / "preterm-table2")
    options = parser.parse_args(arguments)
    samples, variants = SIZES[options.size]
    data = cohort(samples=samples, variants=variants, causal=0, case_fraction=CASE_FRACTION).prefix
    # Among fewer variants, it takes a looser threshold to let in as many as the paper did.
    thresholds = [*PAPER] if variants == PAPER_VARIANTS else [*PAPER, 5e-2]
    split = ["--folds", options.folds] if options.folds else ["--holdout"]
    settings = ["--set", f"thresholds={json.dumps(thresholds)}", "--set", "max_variants=5000", "--permutations", 1]
    audit = [sys.executable, "-m", "app", "audit", data, "--recipe", options.recipe, "--out", options.out]
    run = measure([*audit, *split, *settings])

    figures = json.loads((options.out / "audit.json").read_text())
    found = {row["name"].split()[0]: row for row in figures["candidates"]}
    print(f"Random labels, {samples:,} x {variants:,}, {figures['test_samples']:,} test rows, {run.seconds:.0f} s.")
    print("A cell is empty where no SNP passed the threshold.")
    rows = []
    for threshold in thresholds:
        ours, (snps, auc) = found.get(f"p<{threshold:g}", {}), PAPER.get(threshold, (None, None))
        rows.append(
            {
                "p below": f"{threshold:.0e}",
                "paper SNPs": snps,
                "paper AUC": auc,
                "LEAKY SNPs": ours.get("leaky_features"),
                "LEAKY AUC": ours.get("leaky_auc"),
                "honest SNPs": ours.get("honest_features"),
                "honest AUC": ours.get("honest_auc"),
            }
        )
    print_table(rows)
    print(f"The whole audit is in {options.out / 'report.html'}")


if __name__ == "__main__":
    main()
