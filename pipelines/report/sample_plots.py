"""The plots of quality control. They are made without matplotlib, which would be a quarter of a small job."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pipelines.data.cohort import FEMALE, MALE
from pipelines.qc.ledger import Ledger
from pipelines.qc.relatives import Relatives
from pipelines.qc.samples import Inspection
from pipelines.report.html import Picture
from pipelines.report.scatter import GUIDE_COLOUR, Floats, Guide, Scatter, Series, as_picture, round_ticks

_WIDTH = 460
_BLUE, _ORANGE, _GREY = "#27537f", "#e08a1e", "#737373"
_DEGREES = {"duplicate": 0.354, "first degree": 0.177, "second degree": 0.0884}
_SEXES = (FEMALE, "female", _BLUE), (MALE, "male", _ORANGE), (0, "not recorded", _GREY)


def plots_of(inspection: Inspection) -> list[Picture]:
    return [as_picture(plot) for plot in _plots(inspection)]


def _plots(inspection: Inspection) -> Iterator[Scatter]:
    ledger = inspection.ledger
    if "missing" in ledger.statistics:
        labels = {"missing": "share of calls missing", "heterozygosity": "heterozygosity"}
        yield _statistics("Missing calls against heterozygosity", ledger, labels, "mind", "het")
    if "sex_f" in ledger.statistics:
        yield _sex_histogram(ledger)
    if inspection.relatives is not None and len(inspection.relatives.pairs):
        yield _related_pairs(inspection.relatives)
    if "pc2" in ledger.statistics:
        yield _statistics("Ancestry components", ledger, {"pc1": "PC1", "pc2": "PC2"}, "pca")


def _statistics(caption: str, ledger: Ledger, labels: dict[str, str], *steps: str) -> Scatter:
    """Two statistics with their cut-offs, and in colour the samples that `steps` removed."""
    x, y = (ledger.statistics[name] for name in labels)
    removals = [check for check in ledger.checks if check.step in steps and len(check.removed)]
    series = [
        Series(colour, x[check.removed], y[check.removed], f"removed: {check.step} ({len(check.removed):,})")
        for check, colour in zip(removals, (GUIDE_COLOUR, _ORANGE), strict=False)
    ]
    across, up = labels
    cuts = ledger.limits[across], dict.fromkeys(ledger.limits[up], "")
    return _framed(caption, [Series(_GREY, x, y), *series], (labels[across], labels[up]), *cuts)


def _related_pairs(relatives: Relatives) -> Scatter:
    pairs = relatives.pairs
    return _framed(
        f"The {len(pairs):,} related pairs. Parents and children lie at the left edge",
        [Series(_BLUE, np.asarray(pairs.ibs0, float), np.asarray(pairs.kinship, float))],
        ("share of opposite homozygotes (IBS0)", "KING-robust kinship"),
        (),
        {lowest: degree for degree, lowest in _DEGREES.items()},
    )


def _sex_histogram(ledger: Ledger) -> Scatter:
    f = ledger.statistics["sex_f"]
    edges = np.linspace(np.nanmin(f, initial=0) - 0.02, 1.02, 61)
    series = []
    for sex, name, colour in _SEXES:
        if len(values := f[(ledger.cohort.samples.sex == sex) & ~np.isnan(f)]):
            # The square root keeps one mislabelled sample visible beside thousands.
            heights = np.sqrt(np.histogram(values, edges)[0])
            series.append(Series(colour, edges.repeat(2), np.pad(heights.repeat(2), 1), name, filled=True))
    plot = _framed("X-chromosome F by recorded sex", series, ("F", "samples"), ledger.limits["sex_f"], {})
    roots = [root for root, _ in round_ticks(plot.limits[1]) if root.is_integer()]
    return replace(plot, y_ticks=[(root, f"{root**2:.0f}") for root in roots])


def _framed(
    caption: str, series: Sequence[Series], labels: tuple[str, str], x_cuts: Sequence[float], y_cuts: dict[float, str]
) -> Scatter:
    """With axes that hold every point and cut-off."""
    left, right = _span([*(it.x for it in series), np.array(x_cuts)])
    bottom, top = _span([*(it.y for it in series), np.array(list(y_cuts))])
    guides = [
        *(Guide((cut, bottom), (cut, top)) for cut in x_cuts if np.isfinite(cut)),
        *(Guide((left, cut), (right, cut), name) for cut, name in y_cuts.items() if np.isfinite(cut)),
    ]
    return Scatter(caption, series, guides, (right, top), labels, round_ticks(right, left), _WIDTH, (left, bottom))


def _span(parts: Sequence[Floats]) -> tuple[float, float]:
    values = np.concatenate(parts)
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    margin = max(0.05 * (high - low), 1e-3)
    return low - margin, high + margin
