"""The report of an audit."""

from collections.abc import Sequence

import numpy as np

from pipelines.audit.reading import CHECKS, SCHEMES, Figures, check_rows
from pipelines.findings import Finding, Row
from pipelines.report.chart import (
    BLUE,
    GREY,
    RED,
    Area,
    Axis,
    Chart,
    Dots,
    Guide,
    Plot,
    histogram,
    interval_plot,
    rows_named,
)

_RUN_AUCS = ("honest_auc", "leaky_auc", "permuted_auc", "permuted_leaky_auc")
_AUC_AXIS = Axis("test AUC", guides=[Guide(0.5)])
_PAIRS_TEXT = (
    "Pairs among the labelled samples, by source of the evidence; a pair can be in several rows. "
    "Our split comes after the sample checks, which remove one of each pair of duplicates. "
    "On few or linked variants, unrelated pairs can look like distant relatives."
)


def audit_sections(figures: Figures, notes: Sequence[str], findings: Sequence[Finding]) -> list[Finding]:
    skipped = [f"Not measured, {CHECKS[key]}: {why}" for key, why in figures["skipped"].items()]
    sections = [
        Finding("What to believe", "\n".join(figures["sentences"])),
        Finding(
            "Checks",
            "\n".join(["AUC on test rows. LEAKY figures come from choosing features on all rows first.", *skipped]),
            check_rows(figures),
            _check_charts(figures),
        ),
        Finding(
            "Candidates",
            "Honest and LEAKY figures share their test rows. Permuted ones are of the first permutation. "
            "An empty cell means that the candidate was not fitted in every fold, as when it selected nothing.",
            _candidate_rows(figures),
            [_candidate_chart(figures["candidates"])] if figures["candidates"] else None,
        ),
        Finding(
            "Relatives across partitions",
            _PAIRS_TEXT if figures["relatives"]["pairs"] else "None were found.",
            _relative_rows(figures),
        ),
    ]
    sections += [*findings, Finding("Data", "\n".join(notes))]
    return [section for section in sections if section.text or section.table]


def _candidate_rows(figures: Figures) -> list[Row]:
    return [
        {
            "candidate": row["name"],
            "features": row["honest_features"],
            "features, LEAKY": row["leaky_features"],
            **{CHECKS[key]: _rounded(row[key]) for key in _RUN_AUCS},
        }
        for row in figures["candidates"]
    ]


def _rounded(auc: float | None) -> str | None:
    return None if auc is None else f"{auc:.3f}"


def _relative_rows(figures: Figures) -> list[Row]:
    splits = figures["relatives"]["splits"]
    return [
        {
            "relation": name,
            "pairs": pairs,
            **{f"divided by {SCHEMES[scheme]}": split["divided_pairs"][name] for scheme, split in splits.items()},
        }
        for name, pairs in figures["relatives"]["pairs"].items()
    ]


def _colour(key: str) -> str:
    return RED if "leaky" in key else BLUE if key.startswith(("honest", "permuted")) else GREY


def _check_charts(figures: Figures) -> list[Chart]:
    rows = {
        label: (figures[key], figures["intervals"][key], _colour(key))
        for key, label in CHECKS.items()
        if figures[key] is not None
    }
    charts = [Chart("Each check, with its 95% interval", [interval_plot(rows, _AUC_AXIS)])]
    if figures["permutation_p"] is not None:
        counts, edges = np.histogram(figures["permutations"]["aucs"], "auto")
        across = Axis("test AUC", guides=[Guide(figures["honest_auc"], colour=BLUE, dashes="none")])
        plot = Plot([Area(*histogram(edges, counts), GREY)], across, Axis("permutations", start=0), height=240)
        charts.append(Chart("The honest AUC (line) among those of permuted labels", [plot]))
    return charts


def _candidate_chart(rows: Sequence[Figures]) -> Chart:
    marks = [
        Dots(aucs, range(len(rows)), _colour(key), CHECKS[key], size=10, hollow=key.startswith("permuted"))
        for key in _RUN_AUCS
        for aucs in [np.array([row[key] for row in rows], float)]
    ]
    plot = Plot(marks, _AUC_AXIS, rows_named([row["name"] for row in rows]), 520, 32 * len(rows))
    return Chart("Each candidate in the honest and in the leaky order", [plot])
