"""The opening of a training report: the verdict, the leaderboard and the paired tests."""

from collections.abc import Mapping
from typing import Any

from pipelines.evaluation.metrics import call_figures
from pipelines.findings import Finding, Row
from pipelines.report.chart import BLUE, GREY, Axis, Chart, Guide, interval_plot
from pipelines.report.curves import ROW_NAMES, RocCurves
from pipelines.study import CHOSEN_PER_FOLD, Study
from pipelines.summary import marked_name, plain, ranked_models, ranking_rows, with_interval

Metrics = Mapping[str, Any]


def verdict_section(study: Study, metrics: Metrics) -> Finding:
    test = ranked_models(metrics)[0]["test"]
    rows = f"pooled over {study.folds} folds" if study.folds else "held out"
    lines = [
        metrics["verdict"]["text"],
        f"The best model, {study.best}, has test AUC {with_interval(test, 'auc')} and logloss "
        f"{with_interval(test, 'logloss')}, on {test['n']:,} samples {rows}.",
    ]
    if (no_calls := test.get("no_calls")) is not None:
        lines.append(f"Accuracy is {with_interval(test, 'accuracy')}.")
        if no_calls["n"]:
            lines.append(
                f"{no_calls['n']:,} samples were unlike any class and got no call; before that rule, accuracy is "
                f"{no_calls['accuracy_before_rule']:.3f}. {no_calls['counted']}"
            )
    if study.best == CHOSEN_PER_FOLD:
        lines.append(f"Each fold chose its own candidate on its own {ROW_NAMES[ranking_rows(metrics)]}.")
    refit = ", refitted with no rows held out for testing" if study.folds else ""
    lines.append(f"The stored model is {study.model.name}, with {len(study.model.features):,} features{refit}.")
    return Finding("Verdict", "\n".join(lines))


def leaderboard_section(study: Study, metrics: Metrics) -> Finding:
    rows = ranking_rows(metrics)
    text = (
        f"Test rows were scored once and influenced nothing; the order is that of the {ROW_NAMES[rows]}. "
        "Brackets hold 95% bootstrap intervals. "
        + ("A case is a positive." if study.subjects.binary else "Figures are means of each class against the rest.")
    )
    table = [
        {
            "candidate": marked_name(model, metrics),
            "features": model["features"],
            f"{rows} auc": f"{model[rows]['auc']:.3f}",
            "test auc": with_interval(model["test"], "auc"),
            **{name: with_interval(model["test"], name) for name in ("sensitivity", "specificity", "logloss")},
            **{name: plain(model["test"][name]) for name in ("gini", "mse")},
            **call_figures(model["test"]),
        }
        for model in ranked_models(metrics)
    ]
    return Finding("Leaderboard", text, table, RocCurves(study))


def metric_sections(study: Study, metrics: Metrics) -> list[Finding]:
    """Every metric of every candidate."""
    ranked_on = ranking_rows(metrics)
    chosen = ("" if ranked_on == "inner" else "epoch, ") + "candidate, calibration and threshold"

    def table(rows: str) -> list[Row]:
        return [
            {
                "candidate": marked_name(model, metrics),
                **({"threshold": model["threshold"]} if study.subjects.binary else {}),
                "auc": with_interval(model[rows], "auc"),
                **{name: plain(model[rows][name]) for name in model[rows]["intervals"] if name != "auc"},
                **call_figures(model[rows]),
            }
            for model in ranked_models(metrics)
        ]

    optimistic = f"These chose the {chosen}, so their figures are optimistic."
    return [
        Finding("Test rows", "metrics.json has an interval for each figure.", table("test")),
        Finding(ROW_NAMES[ranked_on].capitalize(), optimistic, table(ranked_on), RocCurves(study, ranked_on)),
    ]


def comparison_section(study: Study, metrics: Metrics) -> Finding:
    verdict = metrics["verdict"]
    if verdict["chance"] is None:
        return Finding("Against the baselines")
    of_best = verdict["model"] == study.best
    chance = [{"name": "chance", "auc": 0.5, **verdict["chance"]}] if of_best else []
    comparisons = chance + sorted(verdict["comparisons"], key=lambda comparison: comparison["auc"])
    text = f"Paired tests of {verdict['model']} (AUC {verdict['auc']:.3f}) on the test rows, allowing for relatives."
    if not of_best:
        text += " It stands in for the best entry, for which a baseline was chosen."
    if study.folds:
        text += (
            " People are ranked within their fold, so these AUCs differ a little from the pooled ones. "
            "Variances are doubled, because folds share training rows."
        )
    table = [
        {
            "against": row["name"] + (" (the best baseline)" if row == verdict["best_baseline"] else ""),
            "its auc": f"{row['auc']:.3f}",
            "gain": f"{row['difference']:+.3f}",
            "95% interval": "{:+.3f} to {:+.3f}".format(*row["interval"]),
            "p": f"{row['p']:.2g}" if row["p"] >= 1e-10 else "<1e-10",
        }
        for row in comparisons
    ]
    return Finding("Against the baselines", text, table, [_gain_chart(comparisons)])


def _gain_chart(comparisons: list[Metrics]) -> Chart:
    rows = {
        row["name"]: (row["difference"], row["interval"], BLUE if row["interval"][0] > 0 else GREY)
        for row in comparisons
    }
    plot = interval_plot(rows, Axis("gain in AUC", guides=[Guide(0)]))
    return Chart("Gains with 95% intervals. A gain that the test rows do not show is grey", [plot])
