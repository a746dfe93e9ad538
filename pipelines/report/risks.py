"""What the best model's risks are worth: calibration, deciles, a population's prevalence, and subgroups."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pipelines.evaluation.auc_tests import FEWEST_OF_A_CLASS
from pipelines.evaluation.metrics import Scored
from pipelines.evaluation.subgroups import SMALLEST_SUBGROUP
from pipelines.findings import Finding
from pipelines.report.chart import (
    BLUE,
    DOTTED,
    GREY,
    ORANGE,
    Area,
    Axis,
    Chart,
    Dots,
    Guide,
    Line,
    Mark,
    Plot,
    columns_named,
    histogram,
    segments,
)
from pipelines.study import Study
from pipelines.summary import with_interval

Metrics = Mapping[str, Any]


def risk_sections(study: Study, metrics: Metrics) -> list[Finding]:
    """Those with nothing to say have no table."""
    return [
        _calibration_section(study, metrics["calibration"]),
        _decile_section(metrics["deciles"]),
        _prevalence_section(metrics["prevalence"]),
        _subgroup_section(metrics["subgroups"]),
    ]


def _calibration_section(study: Study, calibration: Metrics) -> Finding:
    event = (
        "On test rows, at the cohort's own share of cases."
        if study.subjects.binary
        else "On test rows, for the probability of the likeliest class against how often that class is right."
    )
    text = (
        f"{event} The ideal slope is 1: below that, risks are too extreme, and above it too timid. "
        "The ideal intercept is 0: below that, risks are too high on the whole. A lower Brier score is better."
    )
    if calibration["slope"] is None:
        text += " There is no slope here, since the risks are all equal or leave no overlap between the outcomes."
    row = {
        "slope": with_interval(calibration, "slope", ".2f"),
        "intercept": with_interval(calibration, "intercept", ".2f"),
        "Brier score": calibration["brier"],
        "Brier score of a constant risk": calibration["brier_without_model"],
        "mean risk": calibration["mean_risk"],
        "observed": calibration["observed"],
    }
    test = study.scored(study.trials[study.best], "test")
    return Finding("Calibration", text, [row], [_calibration_chart(calibration["curve"], test)])


def _decile_section(bins: Sequence[Metrics]) -> Finding:
    text = "The odds of being a case among the test rows, from the lowest risks to the highest, with 95% intervals."
    if len(bins) < 10:
        text += f" There are {len(bins)} bins, as ten need more rows or more distinct risks."
    table = [
        {
            "risk percentiles": _span(row),
            "samples": row["n"],
            "cases": row["cases"],
            "odds ratio to the lowest": with_interval(row, "odds_ratio", ".2f"),
            "odds ratio to all others": with_interval(row, "odds_ratio_to_rest", ".2f"),
        }
        for row in bins
    ]
    return Finding("Odds ratios by risk decile", text, table, [_decile_chart(bins)] if bins else None)


def _span(row: Metrics) -> str:
    return "{:.0f}-{:.0f}".format(*row["percentiles"])


def _prevalence_section(prevalence: Metrics | None) -> Finding:
    title = "At the stated prevalence"
    if prevalence is None:
        return Finding(title)
    text = (
        f"Risks and thresholds in the stored model and in predictions.tsv were moved from the training share of cases, "
        f"{percent(prevalence['cohort'])}, to {percent(prevalence['stated'])}; no call changed. That assumes that the "
        "cohort's cases and controls are each like the population's. All other figures here are the cohort's."
    )
    row = {
        "prevalence": prevalence["stated"],
        "positive predictive value": with_interval(prevalence, "ppv", ".3g", ".3g"),
        "negative predictive value": with_interval(prevalence, "npv", ".4f", ".4f"),
    }
    return Finding(title, text, [row])


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _subgroup_section(rows: Sequence[Metrics]) -> Finding:
    text = (
        "The best model on each subgroup's test rows, at the common threshold. The AUC ranks people only against "
        f"their own subgroup and fold. Subgroups under {SMALLEST_SUBGROUP} samples are pooled, and a figure that would "
        f"rest on fewer than {FEWEST_OF_A_CLASS} of a class is left out. Where intervals overlap widely, a difference "
        "may be chance."
    )
    table = [
        {
            name.replace("_", " "): with_interval(row, name) if name in row["intervals"] else value
            for name, value in row.items()
            if name != "intervals"
        }
        for row in rows
    ]
    return Finding("Subgroups", text, table)


def _error_bars(x: ArrayLike, y: ArrayLike, intervals: ArrayLike) -> list[Mark]:
    low, high = np.transpose(intervals)
    return [Line(*segments(x, low, x, high), width=1.5), Dots(x, y)]


def _calibration_chart(points: Sequence[Metrics], test: Scored) -> Chart:
    bars = _error_bars(*([point[name] for point in points] for name in ("mean_risk", "observed", "interval")))
    ideal = Line([0, 1], [0, 1], GREY, width=1, dashes=DOTTED)
    curve = Plot([ideal, *bars], Axis("mean predicted probability"), Axis("observed share"))
    caption = "Calibration curve, with 95% intervals"
    if test.probabilities.shape[1] > 2:
        return Chart(caption, [curve])
    risk, areas = test.probabilities[:, 1], []
    edges = np.linspace(0, max(risk.max(), 1e-6), 26)
    for label, (name, colour) in enumerate({"controls": BLUE, "cases": ORANGE}.items()):
        counts, _ = np.histogram(risk[test.labels == label], edges)
        areas.append(Area(*histogram(edges, counts / max(1, counts.sum())), colour, name, opacity=0.5))
    spread = Plot(areas, Axis("risk"), Axis("share of the class", start=0))
    return Chart(f"{caption}, and the distribution of the risks", [curve, spread])


def _decile_chart(bins: Sequence[Metrics]) -> Chart:
    intervals = np.log10([row["intervals"]["odds_ratio"] or [1, 1] for row in bins])
    bars = _error_bars(range(len(bins)), np.log10([row["odds_ratio"] for row in bins]), intervals)
    factors = (1, 2, 5) if np.ptp(intervals) < 3 else (1,)
    ratios = [factor * 10.0**power for power in range(-9, 10) for factor in factors]
    up = Axis("odds ratio", ticks=[(np.log10(ratio), f"{ratio:g}") for ratio in ratios], guides=[Guide(0)])
    plot = Plot(bars, columns_named([_span(row) for row in bins], "risk percentiles"), up, 560, 260)
    return Chart("Odds ratios to the lowest bin, with 95% intervals", [plot])
