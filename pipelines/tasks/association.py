"""`genorisk assoc`."""

from pathlib import Path
from typing import Literal

import numpy as np

from pipelines.data.roles import Roles, assign_roles
from pipelines.runtime import Runtime
from pipelines.tasks.task import Inputs, Result, Task


class AssociationTask(Task, Roles):
    """Test each variant for association with the outcome. Does no QC of its own."""

    kind: Literal["association"] = "association"

    def check(self, inputs: Inputs) -> None:
        assign_roles(inputs.dataset, self)

    def run(self, inputs: Inputs, out: Path, runtime: Runtime) -> Result:
        from pipelines.formats.tsv import write_tsv
        from pipelines.stats.association import scan

        subjects = assign_roles(inputs.dataset, self).labelled()
        with runtime.timed("scan"):
            result = scan(subjects.cohort, subjects.labels)
        variants = subjects.cohort.features.table
        with runtime.timed("write"):
            write_tsv(
                out / "association.tsv",
                {
                    "id": variants["id"],
                    "chrom": variants["chrom"],
                    "pos": variants["pos"],
                    "effect_allele": variants["counted_allele"],
                    "other_allele": variants["other_allele"],
                    "n": result.n,
                    "beta": result.beta.astype(np.float32),
                    "se": result.se.astype(np.float32),
                    "p": result.p,
                },
            )
        return Result({"variants": len(variants), "seconds": runtime.seconds}, notes=subjects.notes)
