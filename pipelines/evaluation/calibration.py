"""Whether risks can be taken at their word, and how far they set people apart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from pipelines.evaluation.metrics import Scored, centred_ranks
from pipelines.evaluation.shares import Z_95, design_effect, share_interval
from pipelines.fitted.form import Values
from pipelines.stats.logistic import fit_logistic

Mask = NDArray[np.bool_]
Groups = NDArray[np.int64]

_BIN_COUNTS = (10, 5, 4, 3)
_ROWS_PER_BIN, _OF_THE_RARER_PER_BIN = 15, 4
_CERTAIN = 1e-12


def calibration_of(tests: Sequence[Scored]) -> dict[str, Any]:
    """The curve, slope, intercept and Brier score of the pooled test sets, as JSON values.

    With several classes, the event is that the likeliest class is the right one.
    """
    pooled = Scored.pooled(list(tests))
    risk, happened = _forecasts(pooled)
    log_odds = logit(np.clip(risk, _CERTAIN, 1 - _CERTAIN))
    ones = np.ones((len(risk), 1))
    intercept = slope = None
    if happened.any() and not happened.all():
        intercept = _last_coefficient(ones, log_odds, happened, pooled.groups)
        cases, controls = log_odds[happened], log_odds[~happened]
        # Without overlap the slope is infinite; without spread in any fold it reflects only the folds' intercepts.
        if cases.min() < controls.max() and controls.min() < cases.max() and _ranks(tests).any():
            slope = _last_coefficient(np.column_stack([ones, log_odds]), 0 * log_odds, happened, pooled.groups)
    bin_of = _bins(centred_ranks(risk) / len(risk), happened)
    return {
        "slope": slope and slope[0],
        "intercept": intercept and intercept[0],
        "brier": float(np.mean((risk - happened) ** 2)),
        "brier_without_model": float(happened.var()),
        "mean_risk": float(risk.mean()),
        "observed": float(happened.mean()),
        "intervals": {"slope": slope and slope[1], "intercept": intercept and intercept[1]},
        "curve": [
            {
                "n": int(rows.sum()),
                "mean_risk": float(risk[rows].mean()),
                "observed": float(happened[rows].mean()),
                "interval": share_interval(happened[rows], pooled.groups[rows]),
            }
            for rows in (bin_of == number for number in np.unique(bin_of))
        ],
    }


def risk_deciles(tests: Sequence[Scored]) -> list[dict[str, Any]]:
    """Odds of being a case by tenth of risk, or by coarser bins where rows are few. Empty if all risks are equal.

    People are ranked within their test set. Equal risks share a bin, so that bins can differ in size.
    """
    pooled = Scored.pooled(list(tests))
    is_case = pooled.labels == 1
    bin_of = _bins(_ranks(tests), is_case)
    members = [bin_of == number for number in np.unique(bin_of)]
    if len(members) < 2 or is_case.all() or not is_case.any():
        return []
    edges = np.cumsum([0, *(rows.mean() for rows in members)]).tolist()
    table = []
    for index, rows in enumerate(members):
        ratio, interval = _odds_ratio(is_case, pooled.groups, rows, members[0]) if index else (1.0, None)
        against_rest, rest_interval = _odds_ratio(is_case, pooled.groups, rows, ~rows)
        table.append(
            {
                "percentiles": [round(100 * edge, 1) for edge in edges[index : index + 2]],
                "n": int(rows.sum()),
                "cases": int(is_case[rows].sum()),
                "odds_ratio": ratio,
                "odds_ratio_to_rest": against_rest,
                "intervals": {"odds_ratio": interval, "odds_ratio_to_rest": rest_interval},
            }
        )
    return table


def _forecasts(scored: Scored) -> tuple[Values, Mask]:
    probabilities = scored.probabilities.astype(np.float64)
    if probabilities.shape[1] == 2:
        return probabilities[:, 1], scored.labels == 1
    return probabilities.max(axis=1), probabilities.argmax(axis=1) == scored.labels


def _ranks(tests: Sequence[Scored]) -> Values:
    """From -0.5 to 0.5 in each test set."""
    return np.concatenate([centred_ranks(_forecasts(test)[0]) / len(test.labels) for test in tests])


def _bins(ranks: Values, happened: Mask) -> NDArray[np.int64]:
    rarer = min(happened.sum(), (~happened).sum())
    room = min(len(ranks) // _ROWS_PER_BIN, rarer // _OF_THE_RARER_PER_BIN)
    count = next((count for count in _BIN_COUNTS if count <= room), 2)
    return ((ranks + 0.5) * count).astype(np.int64)


def _last_coefficient(design: Values, offset: Values, happened: Mask, groups: Groups) -> tuple[float, list[float]]:
    """Of a logistic regression, with its Wald interval."""
    weights = fit_logistic(design, happened, offset)
    log_odds = offset + design @ weights
    information = design.T * (expit(log_odds) * expit(-log_odds)) @ design
    covariances = np.linalg.pinv(information, rcond=0, hermitian=True)[-1]
    errors = (happened - expit(log_odds)) * (design @ covariances)
    reach = Z_95 * float(abs(covariances[-1]) * design_effect(errors, groups)) ** 0.5
    return float(weights[-1]), [float(weights[-1] - reach), float(weights[-1] + reach)]


def _odds_ratio(is_case: Mask, groups: Groups, rows: Mask, reference: Mask) -> tuple[float, list[float]]:
    """With Woolf's interval. If a cell is empty, a half is added to each."""
    cells = np.array([[(side & is_case).sum(), (side & ~is_case).sum()] for side in (rows, reference)], float)
    cells += 0 if cells.all() else 0.5
    errors = sum(
        sign * side * np.where(is_case, 1 / cases, -1 / controls)
        for sign, side, (cases, controls) in zip((1, -1), (rows, reference), cells, strict=True)
    )
    ratio = float(cells[0, 0] * cells[1, 1] / (cells[0, 1] * cells[1, 0]))
    factor = float(np.exp(Z_95 * np.sqrt((1 / cells).sum() * design_effect(np.asarray(errors), groups))))
    return ratio, [ratio / factor, ratio * factor]
