"""What a reader is told of a scan: its inflation, its top hits, and a few thousand points that stand for the rest."""

import numpy as np

from pipelines.data.features import Features, Inheritance
from pipelines.data.matrix import Indices
from pipelines.errors import some_of
from pipelines.findings import Row
from pipelines.kernels.fit_codes import TESTS
from pipelines.stats.association import Association, tails
from pipelines.stats.plot_points import UNPLACED, PlotPoints

ALPHA = 0.05
TOP_HITS = 10

_POINTS_PER_TIER = 15_000
_TIER_STEP = 7
_INFLATED = 1.1
_FEW_FOR_LAMBDA = 1000


def plot_points(result: Association, features: Features) -> PlotPoints | None:
    if not result.tested:
        return None
    # Each tier takes every `stride`th feature, and of those the share that gives a bounded number of points.
    tiers, expected, observed, stride, covered = [], [], [], 1, 0.0
    while covered < 1:
        share = min(1.0, _POINTS_PER_TIER * stride / result.tested)
        columns = np.flatnonzero(result.passes(share, slice(None, None, stride))) * stride
        sampled = result.tested if stride == 1 else np.count_nonzero(~np.isnan(result.chi2[::stride]))
        quantiles = (np.arange(len(columns)) + 0.5) / max(sampled, 1)
        heights = tails(result.chi2[columns])[1]
        descending = np.sort(heights)[::-1]
        new = descending < -np.log10(covered) if covered else slice(None)
        expected.append(-np.log10(quantiles[new]))
        observed.append(descending[new])
        tiers.append((columns, heights))
        stride, covered = stride * _TIER_STEP, share
    columns, heights = map(np.concatenate, zip(*tiers, strict=True))
    shown = features.take(columns)
    placed, names = (shown.inheritance != Inheritance.UNPLACED) & (shown.positions > 0), features.chromosome_names
    return PlotPoints(
        [*names, UNPLACED],
        np.where(placed, shown.chromosomes, len(names)),
        np.where(placed, shown.positions, columns),
        heights,
        np.concatenate(expected),
        np.concatenate(observed),
        -float(np.log10(ALPHA / result.tested)),
    )


def hit_rows(result: Association, features: Features, columns: Indices) -> list[Row]:
    p, heights = tails(result.chi2[columns])
    return [
        {
            "id": feature["id"],
            **(
                {"chrom": feature["chrom"], "pos": feature["pos"], "effect_allele": feature["counted_allele"]}
                if features.kind == "variant"
                else {}
            ),
            "beta": float(result.beta[column]),
            "se": float(result.se[column]),
            "p": float(p[index]),
            "neg_log10_p": float(heights[index]),
            "test": TESTS[result.code[column]],
        }
        for index, (column, feature) in enumerate(zip(columns, features.take(columns).table.to_pylist(), strict=True))
    ]


def describe(result: Association) -> str:
    """What was tested and adjusted for, and the inflation."""
    adjusted = f"adjusted for {some_of(result.terms, 20)}" if result.terms else "without adjustment"
    text = f"{result.tested:,} of {len(result.code):,} features were tested, {adjusted}."
    if result.lambda_gc is None:
        return text
    text += f" Lambda GC is {result.lambda_gc:.3f}"
    if result.tested < _FEW_FOR_LAMBDA:
        return f"{text}, which says little on so few tests."
    if result.lambda_gc > _INFLATED:
        return f"{text}: ancestry, relatives, batches or many small effects inflate the tests."
    return f"{text}."
