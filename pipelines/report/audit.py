"""The report of an audit."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipelines.audit.reading import CHECKS, SCHEMES, Figures, check_rows
from pipelines.findings import Finding, Row
from pipelines.report.page import Chart, charts_for, new_figure

_RUNS = ("honest", "leaky", "permuted", "permuted_leaky")
_HONEST, _LEAKY, _OTHER = "#1f6fb2", "#c8372d", "#6b7480"
_PAIRS_TEXT = (
    "Pairs among the labelled samples, by source of the evidence; a pair can be in several rows. "
    "Our split comes after the sample checks, which remove one of each pair of duplicates. "
    "On few or linked variants, unrelated pairs can look like distant relatives."
)


@dataclass(frozen=True)
class _Checks:
    figures: Figures


@dataclass(frozen=True)
class _Candidates:
    figures: Figures


def audit_sections(figures: Figures, notes: Sequence[str], findings: Sequence[Finding]) -> list[Finding]:
    skipped = [f"Not measured, {CHECKS[key]}: {why}" for key, why in figures["skipped"].items()]
    sections = [
        Finding("What to believe", "\n".join(figures["sentences"])),
        Finding(
            "Checks",
            "\n".join(["AUC on test rows. LEAKY figures come from choosing features on all rows first.", *skipped]),
            check_rows(figures),
            _Checks(figures),
        ),
        Finding(
            "Candidates",
            "Honest and LEAKY figures share their test rows. Permuted ones are of the first permutation. "
            "An empty cell means that the candidate was not fitted in every fold, as when it selected nothing.",
            _candidate_rows(figures),
            _Candidates(figures),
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
            **{CHECKS[key]: _rounded(row[key]) for key in (f"{run}_auc" for run in _RUNS)},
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
    return _LEAKY if "leaky" in key else _HONEST if key.startswith(("honest", "permuted")) else _OTHER


@charts_for.register
def _check_charts(checks: _Checks) -> list[Chart]:
    figures = checks.figures
    keys = [key for key in CHECKS if figures[key] is not None]
    figure = new_figure(5.6, 0.8 + 0.3 * len(keys))
    axes = figure.subplots()
    axes.axvline(0.5, color="0.7", linestyle=":")
    for place, key in enumerate(keys):
        axes.plot(figures["intervals"][key], [place, place], color=_colour(key))
        axes.plot(figures[key], place, "o", color=_colour(key))
    axes.set_yticks(range(len(keys)), [CHECKS[key] for key in keys])
    axes.set(xlabel="test AUC", ylim=(len(keys) - 0.5, -0.5))
    charts = [Chart("Each check, with its 95% interval", figure)]
    if figures["permutation_p"] is not None:
        figure = new_figure(4.2, 2.8)
        axes = figure.subplots()
        axes.hist(figures["permutations"]["aucs"], bins="auto", color=_OTHER)
        axes.axvline(figures["honest_auc"], color=_HONEST)
        axes.set(xlabel="test AUC", ylabel="permutations")
        charts.append(Chart("The honest AUC (line) among those of permuted labels", figure))
    return charts


@charts_for.register
def _candidate_charts(candidates: _Candidates) -> list[Chart]:
    rows = candidates.figures["candidates"]
    figure = new_figure(7, 1.4 + 0.28 * len(rows))
    axes = figure.subplots()
    axes.axvline(0.5, color="0.7", linestyle=":")
    for key in (f"{run}_auc" for run in _RUNS):
        aucs = [float("nan") if row[key] is None else row[key] for row in rows]
        fill = "none" if key.startswith("permuted") else _colour(key)
        axes.plot(aucs, range(len(rows)), "o", color=_colour(key), markerfacecolor=fill, label=CHECKS[key])
    axes.set_yticks(range(len(rows)), [row["name"] for row in rows])
    axes.set(xlabel="test AUC", ylim=(len(rows) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=4)
    return [Chart("Each candidate in the honest and in the leaky order", figure)]
