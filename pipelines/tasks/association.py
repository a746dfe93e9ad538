"""`genorisk assoc`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from pipelines.data.cohort import Cohort
from pipelines.data.features import Features
from pipelines.data.matrix import Indices
from pipelines.data.roles import Roles, Subjects, assign_roles
from pipelines.errors import InputError, some_of
from pipelines.findings import Finding
from pipelines.formats.tsv import Coded, Rounded, write_tsv
from pipelines.runtime import Runtime
from pipelines.schema import Fraction
from pipelines.stats.null_model import check_terms, missing_covariates
from pipelines.steps.association import PcCount
from pipelines.tasks.task import Inputs, Result, Task, write_json

if TYPE_CHECKING:
    from pipelines.stats.association import Association

_MOST_CLUMPED = 50_000


class AssociationTask(Task, Roles):
    """Test each variant for association with the outcome. Does no QC of its own."""

    kind: Literal["association"] = "association"
    pcs: PcCount = 0
    """How many ancestry PCs to adjust for, or `auto` for those that stand out from noise."""
    clump_p: float = Field(1e-4, gt=0, le=1)
    """Variants with a p-value up to this are grouped into clumps."""
    clump_r2: Fraction = 0.5
    """A variant joins the clump of a stronger one if their r2 is above this."""
    clump_kb: float = Field(250, gt=0)
    """How far a clump reaches from its strongest variant, in kilobases."""

    def check(self, inputs: Inputs) -> None:
        self._subjects(inputs)

    def run(self, inputs: Inputs, out: Path, runtime: Runtime) -> Result:
        from pipelines.report.manhattan import plots_of
        from pipelines.report.page import write_page
        from pipelines.stats.association import scan
        from pipelines.stats.association_summary import ALPHA, TOP_HITS, describe, hit_rows, plot_points

        subjects = self._subjects(inputs)
        cohort, features = subjects.cohort, subjects.cohort.features
        with runtime.timed("ancestry"):
            pcs = self._pcs(cohort)
        result = scan(cohort, subjects.labels, pcs=pcs, runtime=runtime.part(0, 0.6))
        runtime.report(0.6, "Writing the results")
        with runtime.timed("write"):
            q = result.q_values(ALPHA)
            _write_tests(out / "association.tsv", features, result, q)
        with runtime.timed("clumps"):
            leaders = self._write_clumps(out / "clumps.tsv", cohort, result)
        with runtime.timed("report"):
            notes = [*subjects.notes, *result.notes]
            summary = {**_summary(subjects, result, q, ALPHA), "clumps": len(leaders)}
            hits = hit_rows(result, features, result.ranked(features, most=TOP_HITS))
            points = plot_points(result, features)
            sections = [
                Finding("Tests", describe(result), [_overview(summary)], plots_of(points) if points else None),
                Finding("Strongest associations", table=hits),
                Finding("Features by status", table=[summary["status"]]),
                Finding("Data and covariates", "\n".join(notes)),
            ]
            write_page(out / "report.html", "Association", sections)
        record = {
            "top_hits": hits,
            "notes": notes,
            "settings": self.model_dump(mode="json"),
            "seconds": runtime.seconds,
        }
        write_json(out / "association.json", {**summary, **record})
        return Result(summary, hits, [*notes, describe(result)])

    def _subjects(self, inputs: Inputs) -> Subjects:
        """Those with an outcome and every covariate, as in PLINK."""
        subjects = assign_roles(inputs.dataset, self).labelled()
        if missing := missing_covariates(subjects.cohort):
            incomplete = np.any(list(missing.values()), axis=0)
            subjects = subjects.take_rows(~incomplete)
            if len(np.unique(subjects.labels)) < 2:
                raise InputError(
                    f"Either no case or no control has a value for every covariate (gaps in {some_of(missing)}). "
                    "Fill them in or leave those covariates out."
                )
            gaps = ", ".join(f"{name!r} {int(mask.sum()):,}" for name, mask in missing.items())
            note = f"{int(incomplete.sum()):,} samples were left out for a missing covariate ({gaps})."
            subjects = replace(subjects, notes=(*subjects.notes, note))
        if self.pcs and self.pcs != "auto" and subjects.cohort.features.kind != "variant":
            raise InputError("Ancestry PCs need genotypes, and the data hold expression levels. Leave out --pcs.")
        check_terms(subjects.cohort, 0 if self.pcs == "auto" else self.pcs)
        return subjects

    def _pcs(self, cohort: Cohort) -> NDArray[np.float64] | None:
        if not self.pcs:
            return None
        from pipelines.stats.pca import MIN_SAMPLES, MIN_VARIANTS, fit_ancestry

        if self.pcs == "auto":
            ancestry = fit_ancestry(cohort)
            return ancestry.structure if ancestry else None
        ancestry = fit_ancestry(cohort, components=self.pcs)
        if ancestry is None:
            raise InputError(
                f"Ancestry PCs need {MIN_SAMPLES} samples and {MIN_VARIANTS} common, independent autosomal variants, "
                "and the data have fewer. Leave out --pcs, or give ancestry as a covariate."
            )
        return ancestry.scores

    def _write_clumps(self, path: Path, cohort: Cohort, result: "Association") -> Indices:
        """One row per clump, strongest first; returns their leaders. Each gene is a clump of its own."""
        from pipelines.stats.ld import clump

        ranked = leader_of = result.ranked(cohort.features, self.clump_p, _MOST_CLUMPED)
        if len(ranked) and cohort.features.kind == "variant":
            leader_of = clump(cohort, ranked, max_r2=self.clump_r2, kb=self.clump_kb)
        table = cohort.features.take(ranked).table
        members: dict[int, list[str]] = {}
        for leader, name in zip(leader_of.tolist(), table["id"].to_pylist(), strict=True):
            members.setdefault(leader, []).append(name)
        leaders = ranked[leader_of == ranked]
        table = cohort.features.take(leaders).table
        write_tsv(
            path,
            {
                **{name: table[name] for name in ("id", "chrom", "pos")},
                "p": Rounded(result.p[leaders]),
                "neg_log10_p": Rounded(result.neg_log10_p[leaders]),
                "size": np.array([len(names) for names in members.values()], np.int64),
                "variants": Coded(np.arange(len(leaders)), [",".join(names) for names in members.values()]),
            },
        )
        return leaders


def _write_tests(path: Path, features: Features, result: "Association", q: NDArray[np.float64]) -> None:
    from pipelines.kernels.fit_codes import STATUSES, TESTS

    table = features.table
    write_tsv(
        path,
        {
            **{name: table[name] for name in ("id", "chrom", "pos")},
            "effect_allele": table["counted_allele"],
            "other_allele": table["other_allele"],
            "n": result.n,
            "beta": Rounded(result.beta),
            "se": Rounded(result.se),
            "p": Rounded(result.p),
            "test": Coded(result.code, TESTS),
            "status": Coded(result.code, STATUSES),
            "neg_log10_p": Rounded(result.neg_log10_p),
            "bonferroni": Rounded(np.minimum(result.p * result.tested, 1)),
            "fdr": Rounded(q),
        },
    )


def _summary(subjects: Subjects, result: "Association", q: NDArray[np.float64], alpha: float) -> dict[str, Any]:
    cases, discovered = int(np.count_nonzero(subjects.labels)), result.p[q <= alpha]
    bonferroni = alpha / max(result.tested, 1)
    return {
        "cases": cases,
        "controls": len(subjects.labels) - cases,
        "variants": len(result.code),
        "tested": result.tested,
        "adjusted_for": list(result.terms),
        "lambda_gc": result.lambda_gc,
        "status": result.status_counts(),
        "bonferroni": {"alpha": alpha, "threshold": bonferroni, "significant": int((discovered <= bonferroni).sum())},
        "fdr": {
            "alpha": alpha,
            "threshold": alpha * len(discovered) / max(result.tested, 1),
            "significant": len(discovered),
        },
    }


def _overview(summary: dict[str, Any]) -> dict[str, Any]:
    return {
        "cases": summary["cases"],
        "controls": summary["controls"],
        "lambda GC": summary["lambda_gc"],
        "Bonferroni threshold": summary["bonferroni"]["threshold"],
        "significant by Bonferroni": summary["bonferroni"]["significant"],
        "significant by FDR": summary["fdr"]["significant"],
        "clumps": summary["clumps"],
    }
