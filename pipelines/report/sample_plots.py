"""The plots of quality control."""

from collections.abc import Iterator, Sequence

import numpy as np

from pipelines.data.cohort import FEMALE, MALE
from pipelines.qc.ledger import Ledger
from pipelines.qc.relatives import Relatives
from pipelines.qc.samples import Inspection
from pipelines.report.chart import (
    BLUE,
    DASHED,
    GREY,
    ORANGE,
    RED,
    Area,
    Axis,
    Chart,
    Dots,
    Guide,
    Plot,
    charts_for,
    histogram,
)
from pipelines.report.svg import round_ticks

_DEGREES = {"duplicate": 0.354, "first degree": 0.177, "second degree": 0.0884}
_SEXES = (FEMALE, "female", BLUE), (MALE, "male", ORANGE), (0, "not recorded", GREY)


@charts_for.register
def plots_of(inspection: Inspection) -> list[Chart]:
    return list(_charts(inspection))


def _charts(inspection: Inspection) -> Iterator[Chart]:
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


def _statistics(caption: str, ledger: Ledger, labels: dict[str, str], *steps: str) -> Chart:
    """Two statistics with their cut-offs, and in colour the samples that `steps` removed."""
    x, y = (ledger.statistics[name] for name in labels)
    removals = [check for check in ledger.checks if check.step in steps and len(check.removed)]
    removed = [
        Dots(x[check.removed], y[check.removed], colour, f"removed: {check.step} ({len(check.removed):,})", size=4)
        for check, colour in zip(removals, (RED, ORANGE), strict=False)
    ]
    across, up = (Axis(label, guides=_cut_offs(ledger.limits[name])) for name, label in labels.items())
    return Chart(caption, [Plot([Dots(x, y, GREY, size=4), *removed], across, up)])


def _related_pairs(relatives: Relatives) -> Chart:
    pairs = relatives.pairs
    up = Axis("KING-robust kinship", guides=[Guide(lowest, degree, RED, DASHED) for degree, lowest in _DEGREES.items()])
    dots = Dots(np.asarray(pairs.ibs0, float), np.asarray(pairs.kinship, float), size=4)
    plot = Plot([dots], Axis("share of opposite homozygotes (IBS0)"), up)
    return Chart(f"The {len(pairs):,} related pairs. Parents and children lie at the left edge", [plot])


def _sex_histogram(ledger: Ledger) -> Chart:
    f = ledger.statistics["sex_f"]
    edges = np.linspace(np.nanmin(f, initial=0) - 0.02, 1.02, 61)
    # The square root keeps one mislabelled sample visible beside thousands.
    areas = [
        Area(*histogram(edges, np.sqrt(np.histogram(values, edges)[0])), colour, name, opacity=0.6)
        for sex, name, colour in _SEXES
        if len(values := f[(ledger.cohort.samples.sex == sex) & ~np.isnan(f)])
    ]
    highest = max((np.max(area.y) for area in areas), default=1)
    ticks = [(root, f"{root**2:.0f}") for root, _ in round_ticks(0, max(highest, 1)) if root.is_integer()]
    plot = Plot(areas, Axis("F", guides=_cut_offs(ledger.limits["sex_f"])), Axis("samples", start=0, ticks=ticks))
    return Chart("X-chromosome F by recorded sex", [plot])


def _cut_offs(limits: Sequence[float]) -> list[Guide]:
    return [Guide(limit, colour=RED, dashes=DASHED) for limit in limits if np.isfinite(limit)]
