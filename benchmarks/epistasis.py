"""The exhaustive search beside PLINK's BOOST, whole process: `python -m benchmarks.epistasis`."""

import argparse
import json
from math import comb
from pathlib import Path

from app.cli.console import print_table
from benchmarks.measure import GENORISK, PAPER_SAMPLES, WORK, Command, cohort, compare, measure
from pipelines.simulate.cohort import SimulatedFiles
from pipelines.threads import thread_count

BOOST = "plink1.9 --fast-epistasis boost"


def boost_command(prefix: Path, threads: int, folder: Path) -> Command:
    return [*BOOST.split(), "--bfile", prefix, "--allow-no-sex", "--threads", threads, "--out", folder / "boost"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=PAPER_SAMPLES)
    parser.add_argument("--variants", type=int, default=30_000, help="for pairs")
    parser.add_argument("--triple-variants", type=int, default=1400, help="1400 has as many triples as 30000 has pairs")
    parser.add_argument("--threads", type=int, default=thread_count())
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    out = WORK / "epistasis"

    def simulated(variants: int, missing: float) -> SimulatedFiles:
        return cohort(samples=options.samples, variants=variants, missing_rate=missing, x_fraction=0)

    def ours(files: SimulatedFiles, order: int) -> Command:
        settings = ["--order", order, "--budget", 1e9, "--threads", options.threads]
        return [GENORISK, "epistasis", files.prefix, *settings, "--out", out]

    measure(ours(simulated(50, 0), 2))  # compiles the kernels
    rates = []
    for missing in (0, 0.01):
        files = simulated(options.variants, missing)
        peer = measure(boost_command(files.prefix, options.threads, out), repeats=options.repeats)
        pairs = measure(ours(files, 2), repeats=options.repeats)
        title = f"All pairs of {options.variants:,} SNPs in {options.samples:,} samples, {missing:.0%} missing"
        compare(title, {BOOST: peer}, {"genorisk epistasis": pairs})
        print("Seconds by stage:", json.loads((out / "epistasis.json").read_text())["seconds"])
        triples = measure(ours(simulated(options.triple_variants, missing), 3), repeats=options.repeats)
        rates += [
            {
                "search": name,
                "missing": missing,
                "million a second": count / run.seconds / 1e6,
                "peak MB": run.megabytes,
            }
            for name, count, run in (
                ("BOOST pairs", comb(options.variants, 2), peer),
                ("genorisk pairs", comb(options.variants, 2), pairs),
                ("genorisk triples", comb(options.triple_variants, 3), triples),
            )
        ]
    print("\nCombinations")
    print_table(rates)


if __name__ == "__main__":
    main()
