"""An audit as `audit.json`."""

from statistics import mean, stdev
from typing import Any

from pipelines.audit.runs import Audit, Run
from pipelines.evaluation.auc_tests import Ranking
from pipelines.evaluation.metrics import Scored, metrics_with_intervals, point_metrics
from pipelines.study import CHOSEN_PER_FOLD

FEWEST_FOR_P = 19
"""With fewer permutations, p cannot reach 0.05."""
_ALARM = 1.5
"""In half-widths of a 95% interval, so about three standard errors: a sound split should hardly ever be accused."""
_SMALLEST_ALARM = 0.05


def audit_figures(audit: Audit) -> dict[str, Any]:
    """Each AUC is a top-level `NAME_auc`, null if `skipped` says why it was not measured."""
    runs = {
        "honest": audit.honest,
        "leaky": audit.leaky,
        "permuted": audit.permuted[0],
        "permuted_leaky": audit.permuted_leaky,
    }
    outcomes = {**{name: run.chosen for name, run in runs.items()}, **audit.alone}
    measured = {name: tests for name, tests in outcomes.items() if not isinstance(tests, str)}
    metrics = {name: metrics_with_intervals(Scored.pooled(tests)) for name, tests in measured.items()}
    aucs = {f"{name}_auc": metrics[name]["auc"] if name in metrics else None for name in outcomes}
    intervals = {f"{name}_auc": each["intervals"]["auc"] for name, each in metrics.items()}
    null = [_auc(run.chosen) for run in audit.permuted]
    centre, first, count = mean(null), null[0], len(null)
    # The first permutation's interval, narrowed as the mean of several is.
    intervals["permuted_auc"] = [centre + (bound - first) / count**0.5 for bound in intervals["permuted_auc"]]
    splits = audit.relatives["splits"]
    as_high = sum(auc >= metrics["honest"]["auc"] for auc in null)
    return {
        **aucs,
        "permuted_auc": centre,
        "permutation_p": (1 + as_high) / (1 + count) if count >= FEWEST_FOR_P else None,
        "relatives_across_partitions": (splits.get("given") or splits["ours"])["with_a_relative_across"],
        "intervals": intervals,
        **_judgements(audit, measured),
        "skipped": {f"{name}_auc": why for name, why in outcomes.items() if isinstance(why, str)},
        "test_samples": metrics["honest"]["n"],
        "test_sets": len(audit.honest.chosen),
        "feature_kind": audit.feature_kind,
        "best": {name: run.best for name, run in runs.items()},
        "permutations": {"count": count, "aucs": null, "sd": stdev(null) if count > 1 else None},
        "leak": {"steps": audit.leak.leaked_steps, "screened": audit.leak.screened},
        "candidates": _candidates(runs),
        "relatives": audit.relatives,
    }


def _judgements(audit: Audit, measured: dict[str, list[Scored]]) -> dict[str, list[str]]:
    """By the tests that give a training job its verdict."""
    rankings = {name: _ranking(tests) for name, tests in measured.items()}
    above = {name: ranking.over_chance().shown for name, ranking in rankings.items()}
    null = [_ranking(run.chosen).over_chance() for run in audit.permuted]
    reach = mean(gain.difference - gain.low for gain in null) / len(null) ** 0.5
    above["permuted"] = mean(gain.difference for gain in null) > max(_ALARM * reach, _SMALLEST_ALARM)
    beaten = [name for name in audit.alone if name in rankings and rankings["honest"].over(rankings[name]).shown]
    return {
        "above_chance": [f"{name}_auc" for name, holds in above.items() if holds],
        "below_honest": [f"{name}_auc" for name in beaten],
    }


def _ranking(tests: list[Scored]) -> Ranking:
    # Where each test set is one donor, and so one class, only the pooled rows can be ranked.
    ranking = Ranking.of(tests) or Ranking.of([Scored.pooled(tests)])
    assert ranking is not None, "the test rows were checked to hold two classes"
    return ranking


def _candidates(runs: dict[str, Run]) -> list[dict[str, Any]]:
    """Null where a candidate selected nothing in some fold."""
    fullest_first = sorted(runs.values(), key=lambda run: -len(run.entries))
    # Only a search fits its polygenic score after the leak.
    shown = {None, "polygenic"} & {None, *(entry.baseline for entry in runs["leaky"].entries.values())}
    names = dict.fromkeys(
        name for run in fullest_first for name, entry in run.entries.items() if entry.baseline in shown
    )
    rows = []
    for name in names:
        row: dict[str, Any] = {"name": name}
        for kind, run in runs.items():
            entry = run.entries.get(name)
            row |= {f"{kind}_auc": entry and _auc(entry.tests), f"{kind}_features": entry and entry.n_features}
        rows.append(row)
    return [row for row in rows if row["name"] != CHOSEN_PER_FOLD]


def _auc(tests: list[Scored]) -> float:
    return point_metrics(Scored.pooled(tests))["auc"]
