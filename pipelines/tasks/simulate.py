"""`genorisk simulate`."""

from pathlib import Path
from typing import Literal

from pipelines.runtime import Runtime
from pipelines.simulate.settings import Simulation
from pipelines.tasks.task import Inputs, Result, Task

PREFIX = "cohort"


class SimulateTask(Task, Simulation):
    """Write a simulated PLINK cohort with a known answer."""

    kind: Literal["simulate"] = "simulate"
    needs = ()

    def check(self, inputs: Inputs) -> None:
        if self.epistasis:
            from pipelines.simulate.epistasis import draw_models

            draw_models(self)

    def run(self, inputs: Inputs, out: Path, runtime: Runtime) -> Result:
        from pipelines.simulate.cohort import simulate_cohort

        runtime.report(0, "Simulating")
        simulate_cohort(self, out / PREFIX)
        return Result({"prefix": PREFIX, "samples": self.samples, "variants": self.variants})
