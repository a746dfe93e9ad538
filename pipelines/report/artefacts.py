"""The report of the artefact experiments."""

from collections.abc import Sequence

import numpy as np

from pipelines.artefacts import ALL, OTHER, OWN, Arm
from pipelines.data.features import Features
from pipelines.evaluation.auc_tests import Ranking
from pipelines.evaluation.metrics import metrics_with_intervals
from pipelines.findings import Finding, Row
from pipelines.report.chart import COLOURS, Chart, Line
from pipelines.report.curves import roc_chart, thinned_curve

WINDOWS_TITLE, CHROMOSOMES_TITLE = "First, random and last variants", "Other chromosomes"
_CAUSES = "a sequencing batch, ancestry or inbreeding"


def windows_section(arms: Sequence[Arm], size: int, features: Features) -> Finding:
    table = [_row(arm) for arm in arms]
    share = float(np.minimum(np.bincount(features.chromosomes), size).sum()) / len(features)
    lines = [
        f"The recipe was fitted on all variants, and on {size:,} of each chromosome: {share:.0%} of them.",
    ]
    if not _beating_chance(table, ALL):
        lines.append("No candidate clearly beats chance on all variants, so there is no signal to explain.")
    elif names := [name for name in _beating_chance(table, "first") if name in _beating_chance(table, "last")]:
        lines.append(
            f"Both the first and the last variants beat chance ({', '.join(names)}). That fits {_CAUSES}, "
            "and also a trait with many loci, or one locus that is linked to both windows."
        )
    else:
        lines.append("No candidate beats chance on both the first and the last variants, as if the signal has a place.")
    if share > 0.5:
        lines.append("The windows overlap, so their agreement says little. Use a smaller window.")
    return Finding(WINDOWS_TITLE, "\n".join(lines), table, _roc_charts(arms))


def chromosomes_section(arms: Sequence[Arm], trained: Sequence[str], tested: Sequence[str]) -> Finding:
    table = [_row(arm) for arm in arms]
    lines = [
        f"The recipe was fitted on chromosomes {', '.join(trained)}. The test rows were scored on those, and with each "
        f"variant replaced by one of similar frequency from chromosomes {', '.join(tested)}."
    ]
    if names := _beating_chance(table, OTHER):
        lines.append(
            f"The replaced variants beat chance ({', '.join(names)}). No locus explains that: look for {_CAUSES}. "
            "Each candidate has about one chance in forty of doing so by luck."
        )
    elif _beating_chance(table, OWN):
        lines.append(
            "The signal did not carry over. That speaks against a shift that is alike at all variants, "
            "but not against batch effects or ancestry that differ from variant to variant."
        )
    else:
        lines.append("No candidate clearly beats chance on its own chromosomes, so the experiment shows nothing.")
    return Finding(CHROMOSOMES_TITLE, "\n".join(lines), table, _roc_charts(arms))


def _row(arm: Arm) -> Row:
    metrics = metrics_with_intervals(arm.test)
    low, high = metrics["intervals"]["auc"] or (None, None)
    actual, called = arm.test.labels == 1, arm.test.predicted == 1
    cells = {"tn": ~actual & ~called, "fp": ~actual & called, "fn": actual & ~called, "tp": actual & called}
    return {
        "condition": arm.condition,
        "candidate": arm.candidate,
        "variants": arm.offered,
        "features": arm.used,
        "auc": metrics["auc"],
        "auc_low": low,
        "auc_high": high,
        "beats_chance": bool(low and low > 0.5) and _holds_within_folds(arm),
        "accuracy": metrics["accuracy"],
        **{name: int(rows.sum()) for name, rows in cells.items()},
    }


def _holds_within_folds(arm: Arm) -> bool:
    """Folds train each other's models, so their pooled interval is too narrow. The verdict's test allows for that."""
    if len(arm.tests) == 1:
        return True
    ranking = Ranking.of(arm.tests)
    return ranking is not None and ranking.over_chance().shown


def _beating_chance(table: Sequence[Row], condition: str) -> list[str]:
    return [str(row["candidate"]) for row in table if row["condition"] == condition and row["beats_chance"]]


def _roc_charts(arms: Sequence[Arm]) -> list[Chart]:
    colours = dict(zip(dict.fromkeys(arm.condition for arm in arms), COLOURS, strict=False))
    lines: dict[str, list[Line]] = {}
    for arm in arms:
        lines.setdefault(arm.candidate, []).append(
            Line(*thinned_curve(arm.test, 1), colours[arm.condition], arm.condition)
        )
    return [roc_chart(f"{candidate}: ROC curves on test rows", own, 280) for candidate, own in lines.items()]
