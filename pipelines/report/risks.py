"""What the best model's risks are worth: calibration, deciles, a population's prevalence, and subgroups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter

from pipelines.evaluation.auc_tests import FEWEST_OF_A_CLASS
from pipelines.evaluation.metrics import Scored
from pipelines.evaluation.subgroups import SMALLEST_SUBGROUP
from pipelines.findings import Finding
from pipelines.report.page import Chart, charts_for, new_figure
from pipelines.study import Study
from pipelines.summary import with_interval

Metrics = Mapping[str, Any]


@dataclass(frozen=True)
class _CalibrationCurve:
    points: Sequence[Metrics]
    test: Scored


@dataclass(frozen=True)
class _Deciles:
    bins: Sequence[Metrics]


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
    return Finding("Calibration", text, [row], _CalibrationCurve(calibration["curve"], test))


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
    return Finding("Odds ratios by risk decile", text, table, _Deciles(bins))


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


def _error_bars(axes: Axes, places: Sequence[float], values: Sequence[float], intervals: Sequence[Any]) -> None:
    axes.vlines(places, *np.transpose(intervals), color="C0", linewidth=1)
    axes.plot(places, values, "o", color="C0", markersize=4)


@charts_for.register
def _calibration_charts(curve: _CalibrationCurve) -> list[Chart]:
    binary = curve.test.probabilities.shape[1] == 2
    figure = new_figure(8 if binary else 4, 3.4)
    axes, *beside = figure.subplots(1, 2 if binary else 1, squeeze=False)[0]
    axes.plot([0, 1], [0, 1], color="0.7", linestyle=":")
    _error_bars(axes, *([point[name] for point in curve.points] for name in ("mean_risk", "observed", "interval")))
    axes.set(xlabel="mean predicted probability", ylabel="observed share")
    caption = "Calibration curve, with 95% intervals"
    for spread in beside:
        risk, labels = curve.test.probabilities[:, 1], curve.test.labels
        edges = np.histogram_bin_edges(risk, 25, (0, max(risk.max(), 1e-6)))
        for label, name in enumerate(("controls", "cases")):
            counts, _ = np.histogram(risk[labels == label], edges)
            spread.stairs(counts / max(1, counts.sum()), edges, fill=True, alpha=0.5, label=name)
        spread.set(xlabel="risk", ylabel="share of the class")
        spread.legend()
        caption += ", and the distribution of the risks"
    return [Chart(caption, figure)]


@charts_for.register
def _decile_charts(deciles: _Deciles) -> list[Chart]:
    figure = new_figure(5.6, 2.8)
    axes = figure.subplots()
    axes.axhline(1, color="0.7", linestyle=":")
    places = range(len(deciles.bins))
    intervals = [row["intervals"]["odds_ratio"] or [1, 1] for row in deciles.bins]
    _error_bars(axes, places, [row["odds_ratio"] for row in deciles.bins], intervals)
    axes.set(yscale="log", xlabel="risk percentiles", ylabel="odds ratio")
    axes.set_xticks(places, [_span(row) for row in deciles.bins])
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    return [Chart("Odds ratios to the lowest bin, with 95% intervals", figure)]
