"""What an audit's figures mean, in sentences and tables for people."""

from collections.abc import Mapping
from typing import Any

from pipelines.audit.figures import FEWEST_FOR_P
from pipelines.audit.relatives import DISTANT
from pipelines.evaluation.verdict import confounding_baselines
from pipelines.findings import Row

Figures = Mapping[str, Any]

CHECKS = {
    "honest_auc": "honest",
    "permuted_auc": "honest, permuted labels",
    "leaky_auc": "LEAKY",
    "permuted_leaky_auc": "LEAKY, permuted labels",
    "missingness_auc": "missing values alone",
    "missing_rate_auc": "missing rate alone",
    "batch_auc": "batch alone",
    "pcs_auc": "PCs alone",
    "covariates_auc": "covariates alone",
}
SCHEMES = {"given": "your split", "ours": "our split", "random": "a random split"}

_ASSAY = "The classes were probably assayed differently, and the values that are there may show it too."
_CONFOUNDERS = {
    "missingness": _ASSAY,
    "missing_rate": _ASSAY,
    "batch": "The classes are not spread evenly over the batches, so a batch effect can pass for signal.",
    "pcs": "The outcome differs by ancestry or family, which need not carry over to other people.",
}
_NEGLIGIBLE = 0.02


def concerns(figures: Figures) -> list[str]:
    """Codes of what speaks against the honest AUC."""
    found = {
        "no_signal": not _has_signal(figures),
        "permuted_above_chance": "permuted_auc" in figures["above_chance"],
        "relatives_divided": _divided_by_user(figures),
        **{name: f"{name}_auc" in figures["above_chance"] for name in _confounders(figures)},
    }
    return [code for code, holds in found.items() if holds]


def sentences(figures: Figures) -> list[str]:
    return [
        _honest(figures),
        _permuted(figures),
        _leaky(figures),
        *_alone(figures),
        *_covariates(figures),
        _relatives(figures),
    ]


def check_rows(figures: Figures) -> list[Row]:
    return [
        {"check": label, "AUC": f"{figures[key]:.3f}", "95% interval": _interval(figures, key)}
        for key, label in CHECKS.items()
        if figures[key] is not None
    ]


def _interval(figures: Figures, key: str) -> str:
    return "{:.2f} to {:.2f}".format(*figures["intervals"][key])


def _stated(figures: Figures, key: str) -> str:
    return f"AUC {figures[key]:.2f} ({_interval(figures, key)})"


def _confounders(figures: Figures) -> list[str]:
    suspect = "pcs" in confounding_baselines(figures["feature_kind"])
    return [name for name in _CONFOUNDERS if name != "pcs" or suspect]


def _has_signal(figures: Figures) -> bool:
    if figures["permutation_p"] is not None:
        return figures["permutation_p"] <= 0.05 and figures["honest_auc"] > 0.5
    return "honest_auc" in figures["above_chance"]


def _divided_by_user(figures: Figures) -> bool:
    """Ours too must cut a web of relatives, and at other places, so theirs is at fault if it cuts twice as much."""
    splits = figures["relatives"]["splits"]
    if "given" not in splits:
        return False
    given, ours = splits["given"], splits.get("ours", {}).get("divided_pairs", {})
    more = any(count > 2 * ours.get(name, 0) for name, count in given["divided_pairs"].items() if name != DISTANT)
    return more and given["with_a_relative_across"] > _NEGLIGIBLE * given["test_samples"]


def _honest(figures: Figures) -> str:
    where = f"in {figures['test_sets']} folds" if figures["test_sets"] > 1 else "held out"
    result = f"The recipe reaches {_stated(figures, 'honest_auc')} on {figures['test_samples']:,} samples {where}."
    found = concerns(figures)
    if "permuted_above_chance" in found or "relatives_divided" in found:
        return f"{result} Do not rely on it: the split lets a model recognise its test samples."
    if "no_signal" in found:
        return f"{result} These data do not show that it predicts better than chance."
    if rivals := [name for name in _CONFOUNDERS if name in found and f"{name}_auc" not in figures["below_honest"]]:
        names = " or ".join(CHECKS[f"{name}_auc"] for name in rivals)
        return f"{result} It holds for this cohort, but may not for another: it is not clearly better than {names}."
    if "covariates_auc" in figures["above_chance"] and "covariates_auc" not in figures["below_honest"]:
        return f"{result} That is the figure to believe, but it may all be owed to the covariates."
    return f"{result} That is the figure to believe."


def _permuted(figures: Figures) -> str:
    count = figures["permutations"]["count"]
    text = f"On permuted labels it reaches {_stated(figures, 'permuted_auc')}"
    text += f", the mean of {count} permutations. " if count > 1 else ". "
    if "permuted_auc" in figures["above_chance"]:
        text += "That is above chance: relatives or repeated samples carry their outcome across the split."
    else:
        text += "That is within what chance gives, as it should be."
    if figures["permutation_p"] is None:
        return f"{text} A p-value needs {FEWEST_FOR_P} permutations or more."
    return f"{text} The permutation p-value of the real AUC is {figures['permutation_p']:.3g}."


def _leaky(figures: Figures) -> str:
    leak = figures["leak"]
    if leak["screened"] is None:
        what = f"its steps {' and '.join(leak['steps'])}" if leak["steps"][1:] else f"its step {leak['steps'][0]}"
        text = f"LEAKY, never to be reported: running {what} on all rows before the split"
    else:
        text = (
            "LEAKY, never to be reported: the recipe has no selecting step, so a plain screen stands in. "
            f"Keeping the {leak['screened']:,} most associated features of all rows before the split"
        )
    text += f" gives {_stated(figures, 'leaky_auc')}, and {figures['permuted_leaky_auc']:.2f} on permuted labels."
    gain = figures["leaky_auc"] - figures["honest_auc"]
    if gain > _NEGLIGIBLE:
        return f"{text} That order would overstate the AUC by {gain:.2f}."
    if gain < -_NEGLIGIBLE and leak["screened"]:
        return f"{text} Here the screen loses more signal than the leak adds."
    return f"{text} On the real labels that order happens to gain little here."


def _alone(figures: Figures) -> list[str]:
    lines, clear = [], []
    for name in _confounders(figures):
        key = f"{name}_auc"
        if key in figures["above_chance"]:
            lines.append(
                f"From {CHECKS[key]} the outcome is predicted with {_stated(figures, key)}. {_CONFOUNDERS[name]}"
            )
        elif figures[key] is not None:
            clear.append(f"{CHECKS[key].removesuffix(' alone')} ({figures[key]:.2f})")
    if clear:
        lines.append(f"Not clearly better than chance on their own: {', '.join(clear)}.")
    return lines


def _covariates(figures: Figures) -> list[str]:
    """They are inputs of the model, and so no fault of the data."""
    if figures["covariates_auc"] is None:
        return []
    outcome = "beats that" if "covariates_auc" in figures["below_honest"] else "is not clearly better than that"
    return [f"The covariates alone reach {_stated(figures, 'covariates_auc')}, and the recipe {outcome}."]


def _relatives(figures: Figures) -> str:
    splits = figures["relatives"]["splits"]
    if not figures["relatives"]["pairs"].keys() - {DISTANT}:
        return (
            "No close relatives, duplicates or repeated donors were found. Name a donor column with --groups, if any."
        )
    counts = ", ".join(
        f"{split['with_a_relative_across']:,} of {split['test_samples']:,} in {SCHEMES[scheme]}"
        for scheme, split in splits.items()
    )
    text = f"Test samples with a close relative, duplicate or same-donor sample outside their test set: {counts}."
    if _divided_by_user(figures):
        return f"{text} Use --folds in place of your column, which keeps them together."
    if figures["relatives_across_partitions"] > _NEGLIGIBLE * figures["test_samples"]:
        return f"{text} The AUC describes new members of this population; unrelated people may score less well."
    return text
