"""The twenty configurations of the DPEH paper: `python -m benchmarks.dpeh_paper [Pure1 Hete6 ...]`.

Prints test accuracy (and AUC) of DPEH's network without and with subtypes, of the genotype table, and of MDR.
The paper gives no heritability, so the figures compare methods with each other and not with its own.
"""

import argparse
import json
from itertools import product
from pathlib import Path
from typing import Any

from app.cli.console import print_table
from benchmarks.measure import GENORISK, WORK, measure
from pipelines.simulate.cohort import simulate_cohort
from pipelines.simulate.settings import Simulation

CONFIGURATIONS = {
    f"{family}{number}": {"samples": samples, "epistasis": [order] * len(mafs), "epistasis_maf": mafs}
    for family, mafs in (("Pure", [0.2]), ("Hete", [0.2, 0.3]))
    for number, (order, samples) in enumerate(product((2, 3), (1000, 2000, 3000, 4000, 8000)), 1)
}
COMMON = {"variants": 100, "case_fraction": 0.5, "missing_rate": 0, "ld_block": 1, "x_fraction": 0}
# The paper tests on a tenth, validates on a tenth of the rest, and has no QC.
PROTOCOL = ["split.test=0.1", "split.validation=0.09", "threshold_rule=accuracy", "qc.profile=none"]


def run(data: Path, recipe: str, *assignments: str) -> dict[str, str]:
    """The test figures of each candidate, by name."""
    out = data.with_name(recipe)
    flags = [part for assignment in (*PROTOCOL, *assignments) for part in ("--set", assignment)]
    measure([GENORISK, "run", data, "--recipe", recipe, *flags, "--out", out])
    models = json.loads((out / "metrics.json").read_text())["models"]
    return {model["name"]: f"{model['test']['accuracy']:.3f} ({model['test']['auc']:.3f})" for model in models}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CONFIGURATIONS), help="all by default")
    parser.add_argument("--heritability", type=float, default=0.2)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of dpeh")
    options = parser.parse_args()
    if unknown := set(options.names) - set(CONFIGURATIONS):
        parser.error(f"no configuration {', '.join(sorted(unknown))}; they are Pure1 to Pure10 and Hete1 to Hete10")
    rows: list[dict[str, Any]] = []
    for name in options.names:
        values = {**COMMON, **CONFIGURATIONS[name], "epistasis_heritability": options.heritability}
        settings = Simulation.parse({**values, "seed": list(CONFIGURATIONS).index(name)})
        data = WORK / "dpeh-paper" / name / "cohort"
        data.parent.mkdir(parents=True, exist_ok=True)
        simulate_cohort(settings, data)
        orders = settings.epistasis or ()
        binary = run(data, "dpeh", "subtypes.count=1", *options.set)
        table = binary.pop("genotype-table")
        network = next(iter(binary))
        subtypes = run(data, "dpeh", f"subtypes.count={len(orders)}", *options.set) if len(orders) > 1 else {}
        rows.append(
            {
                "data": name,
                "samples": settings.samples,
                "order": orders[0],
                "DPEH binary": binary[network],
                "DPEH subtypes": subtypes.get(network),
                "genotype table": table,
                "MDR": run(data, "mdr")["mdr"],
            }
        )
        print(f"Finished {name}", flush=True)
    print_table(rows)


if __name__ == "__main__":
    main()
