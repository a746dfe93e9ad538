"""Whether a model predicts, and whether the genotypes are why: paired tests on the test rows, and one sentence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pipelines.data.features import FeatureKind
from pipelines.evaluation.auc_tests import FEWEST_OF_A_CLASS, Gain, Ranking
from pipelines.evaluation.metrics import Scored
from pipelines.learners.learner import Baseline

Code = Literal["no_signal", "adds_nothing", "adds", "inconclusive"]

_WIDEST_REACH_OVER_CHANCE = 0.3
"""Rows that could not tell an AUC of 0.8 from chance are too few to deny a signal."""
_STRONG_SIGNAL = 0.2
"""So are those on which an AUC of 0.7 was seen, and yet not told from chance."""
_LARGE_GAIN = 0.15
"""Rows whose interval allows this much over a baseline are too few to deny a gain."""
_NOTABLE_GAIN = 0.05
_P_OF_AN_ASIDE = 0.01
"""For remarking that a baseline predicts, which any of four may do by luck."""
_FEATURES = {"variant": "genotypes", "expression": "expression levels"}
_SOURCES: dict[Baseline | None, str] = {
    "covariates": "the covariates",
    "pcs": "the ancestry PCs",
    "covariates+pcs": "the covariates and ancestry PCs",
}


@dataclass(frozen=True, eq=False)
class Entry:
    """A line of the leaderboard, with its predictions for each test set."""

    name: str
    baseline: Baseline | None
    tests: Sequence[Scored]


@dataclass(frozen=True)
class Comparison:
    """A baseline's AUC, and the judged model's gain over it."""

    name: str
    baseline: Baseline | None
    auc: float
    gain: Gain

    def as_json(self) -> dict[str, Any]:
        return {"name": self.name, "baseline": self.baseline, "auc": self.auc, **_gain_json(self.gain)}


@dataclass(frozen=True)
class Verdict:
    code: Code
    text: str
    model: str
    """Whose gains these are: the best entry or, if a non-genetic baseline was chosen, the best of the others."""
    auc: float | None = None
    """Among people of the same test set; with folds, that is not quite the pooled AUC."""
    chance: Gain | None = None
    """The best entry's gain over 0.5."""
    comparisons: tuple[Comparison, ...] = ()

    @property
    def best_baseline(self) -> Comparison | None:
        return max(self.comparisons, key=lambda comparison: comparison.auc, default=None)

    def as_json(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "text": self.text,
            "model": self.model,
            "auc": self.auc,
            "chance": self.chance and _gain_json(self.chance),
            "best_baseline": self.best_baseline and self.best_baseline.as_json(),
            "comparisons": [comparison.as_json() for comparison in self.comparisons],
        }


def confounding_baselines(kind: FeatureKind) -> tuple[Baseline, ...]:
    """Those that the features must beat to add anything. PCs of expression levels are a simple model, not ancestry."""
    return ("covariates", "pcs", "covariates+pcs") if kind == "variant" else ("covariates",)


def judge(best: Entry, baselines: Sequence[Entry], kind: FeatureKind, runner_up: Entry | None = None) -> Verdict:
    """The model has to pass every test, so that their number needs no correction.

    Where a fold chose a non-genetic baseline, `best` gains nothing over it by construction. `runner_up`, the best of
    the other candidates, then shows how much the features could still add.
    """
    advice = "use more unrelated samples" if len(best.tests) > 1 else "use 5 folds, which test every sample"
    own = Ranking.of(best.tests)
    if own is None:
        return Verdict("inconclusive", f"Inconclusive: no test set holds more than one class; {advice}.", best.name)
    chance = own.over_chance()
    rankings = [(entry, ranking) for entry in baselines if (ranking := Ranking.of(entry.tests))]
    confounders = [ranking for entry, ranking in rankings if entry.baseline in confounding_baselines(kind)]
    judged = best
    if runner_up and chance.shown and not all(own.over(other).shown for other in confounders):
        judged = runner_up
    ranking = Ranking.of(judged.tests) or own
    comparisons = tuple(
        Comparison(entry.name, entry.baseline, other.auc, ranking.over(other))
        for entry, other in rankings
        if entry.name != judged.name
    )
    if own.fewest < FEWEST_OF_A_CLASS or not chance.shown:
        code, text = _without_signal(own, chance, rankings, advice)
    else:
        code, text = _with_signal(best, own.auc, judged, comparisons, kind, advice)
    return Verdict(code, text, judged.name, ranking.auc, chance, comparisons)


def _without_signal(
    own: Ranking, chance: Gain, baselines: Sequence[tuple[Entry, Ranking]], advice: str
) -> tuple[Code, str]:
    figures = f"AUC {own.auc:.2f}, 95% interval {0.5 + chance.low:.2f} to {0.5 + chance.high:.2f}"
    reach = max(chance.high - chance.difference, chance.difference - chance.low)
    if own.fewest < FEWEST_OF_A_CLASS or reach > _WIDEST_REACH_OVER_CHANCE or chance.difference > _STRONG_SIGNAL:
        count, groups = len(own.group_of), int(own.group_of.max()) + 1
        rows = f"{count:,} test samples" + (f" in {groups:,} groups" if groups < count else "")
        return "inconclusive", (
            f"Inconclusive: {rows} are too few to tell the best model (AUC {own.auc:.2f}) from chance; {advice}."
        )
    for entry, ranking in sorted(baselines, key=lambda pair: -pair[1].auc):
        if (gain := ranking.over_chance()).shown and gain.p < _P_OF_AN_ASIDE:
            return "no_signal", (
                f"The best model shows no signal: it is not clearly better than chance ({figures}), "
                f"although {entry.name} is (AUC {ranking.auc:.2f})."
            )
    more = f"; to look for a weaker one, {advice}" if chance.high > 2 * _NOTABLE_GAIN else ""
    return (
        "no_signal",
        f"The test rows show no signal: the best model is not clearly better than chance ({figures}){more}.",
    )


def _with_signal(
    best: Entry, auc: float, judged: Entry, comparisons: Sequence[Comparison], kind: FeatureKind, advice: str
) -> tuple[Code, str]:
    features, confounding = _FEATURES[kind], confounding_baselines(kind)
    predicts = f"The best model predicts better than chance (AUC {auc:.2f})"
    rivals = [comparison for comparison in comparisons if comparison.baseline in confounding]
    if judged.baseline in confounding:
        return "adds_nothing", (
            f"{predicts}, but the {features} add nothing: it uses {_SOURCES[judged.baseline]} alone, "
            f"and no model of the {features} could be fitted."
        )
    if not rivals:
        return "adds", f"The {features} predict better than chance (AUC {auc:.2f}){_simple(best, comparisons, kind)}."
    rival = max(rivals, key=lambda comparison: (not comparison.gain.shown, comparison.auc))
    source, gain = _SOURCES[rival.baseline], rival.gain
    figures = f"AUC gain {gain.difference:+.3f}, 95% interval {gain.low:+.3f} to {gain.high:+.3f}"
    if gain.shown and judged is best:
        return "adds", (
            f"The {features} add to {source}: AUC {auc:.2f} against {rival.auc:.2f} "
            f"({figures.removeprefix('AUC ')}){_simple(best, comparisons, kind)}."
        )
    if gain.shown:
        return "inconclusive", (
            f"Inconclusive: the rows that chose the model preferred one without the {features}, yet on the test rows "
            f"{judged.name} beats {source} ({figures}); {advice}."
        )
    if gain.high > _LARGE_GAIN:
        return "inconclusive", (
            f"{predicts}, but the test rows are too few to say whether the {features} add to {source} "
            f"({figures}); {advice}."
        )
    allowed = f"a gain of at most {gain.high:.3f}" if gain.high > 0 else "no gain"
    more = f"; to narrow it, {advice}" if gain.high > _NOTABLE_GAIN else ""
    return "adds_nothing", (
        f"{predicts}, but the {features} add nothing detectable beyond {source}: "
        f"the 95% interval allows {allowed} in AUC{more}."
    )


def _simple(best: Entry, comparisons: Sequence[Comparison], kind: FeatureKind) -> str:
    """A clause on whether a simple model of the features would do."""
    score = "a plain polygenic score" if kind == "variant" else "a plain weighted score"
    simple = [comparison for comparison in comparisons if comparison.baseline not in confounding_baselines(kind)]

    def named(baseline: Baseline | None) -> str:
        return score if baseline == "polygenic" else "a model of their principal components"

    if best.baseline is not None:
        return f", and the best model is {named(best.baseline)}"
    if not simple:
        return ""
    rival = max(simple, key=lambda comparison: (not comparison.gain.shown, comparison.auc))
    outcome = "and the best model beats" if rival.gain.shown else "but the best model does not clearly beat"
    return f", {outcome} {named(rival.baseline)} ({rival.auc:.2f})"


def _gain_json(gain: Gain) -> dict[str, Any]:
    return {"difference": gain.difference, "interval": [gain.low, gain.high], "p": gain.p}
