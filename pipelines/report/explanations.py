"""What drives a study's model: the table, the findings and their charts."""

from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pyarrow as pa

from pipelines.data.features import Features, Inheritance
from pipelines.data.importance import Importance
from pipelines.explain.importance import FAR, LEAST_R2, NEAR, measure_importance
from pipelines.explain.tables import importance_table, locus_rows, write_table
from pipelines.findings import Finding, Row
from pipelines.report.chart import (
    CHROMOSOME_COLOURS,
    COLOURS,
    Area,
    Axis,
    Chart,
    Dots,
    Line,
    Notes,
    Plot,
    boxes,
    rows_named,
    segments,
)
from pipelines.report.svg import shortened
from pipelines.study import Study

_INPUTS_SHOWN, _LOCI_SHOWN, _LOCI_NAMED = 20, 10, 3
_COLOURS = {"raises": "#b5482f", "lowers": "#27537f", "mixed": "#8a8f98"}
_AXIS = "importance (log-odds)"


def explain_study(study: Study, table_path: Path) -> Study:
    """Writes every input's importance. Returns the study with that in its model, and first among its findings."""
    cohort = study.subjects.cohort
    # With folds, the stored model was refitted with no rows held out for testing.
    training = cohort if study.folds else cohort.take_rows(study.trials[study.best][0].split.train)
    importance = measure_importance(study.model, training)
    model = replace(study.model, importance=importance)
    table = importance_table(model)
    write_table(table_path, table)
    findings = [_inputs_finding(table, importance)] if importance.sizes.any() else []
    if loci := locus_rows(model, importance, _LOCI_SHOWN):
        findings.append(_loci_finding(loci, model.features, importance))
    return replace(study, model=model, findings=(*findings, *study.findings))


def _inputs_finding(table: pa.Table, importance: Importance) -> Finding:
    rows = table.slice(0, min(_INPUTS_SHOWN, np.count_nonzero(importance.sizes))).to_pylist()
    known = [name for name in table.column_names if any(row[name] not in (None, 0, "0") for row in rows)]
    rows = [{name: row[name] for name in known if name != "rank"} for row in rows]
    text = (
        f"Importance is an input's mean absolute contribution to the log-odds, over {importance.rows:,} training rows. "
        "Effect and direction are those of one more copy of the counted allele, or of a higher value; "
        "'mixed' depends on other inputs, or is not monotone. importance.tsv lists every input.\n"
        "This describes the model, and is no evidence of cause: a model that predicts nothing still has a first row."
    )
    return Finding("What drives the model", text, rows, [_ranking_chart(rows)])


def _loci_finding(loci: list[Row], features: Features, importance: Importance) -> Finding:
    first = loci[0]
    text = (
        f"The leading locus is on chromosome {first['chrom']}, around {first['lead']} at {first['pos']:,}. "
        f"Linked variants share their weight, so contributions are summed over those within {NEAR // 1000} kb "
        f"of a lead, or within {FAR // 10**6} Mb and at r\N{SUPERSCRIPT TWO} above {LEAST_R2}. "
        "Such sets are one locus where they overlap."
    )
    return Finding("Loci", text, loci, [_genome_chart(features, importance)])


def _ranking_chart(rows: list[Row]) -> Chart:
    directions = np.array([str(row["direction"]) for row in rows])
    sizes, bars = np.array([row["importance"] for row in rows], float), []
    for direction, colour in zip(dict.fromkeys(directions), cycle(COLOURS)):
        y = np.flatnonzero(directions == direction)
        bars.append(Area(*boxes(0, y - 0.4, sizes[y], y + 0.4), _COLOURS.get(direction, colour), direction))
    plot = Plot(bars, Axis(_AXIS, start=0), rows_named([str(row["id"]) for row in rows]), 520, 22 * len(rows))
    return Chart("The most important inputs", [plot])


def _genome_chart(features: Features, importance: Importance) -> Chart:
    placed = np.flatnonzero((features.inheritance != Inheritance.UNPLACED) & (features.positions > 0))
    present, rank = np.unique(features.chromosomes[placed], return_inverse=True)
    megabases, spans = features.positions[placed] / 1e6, np.zeros(len(present))
    np.maximum.at(spans, rank, megabases)
    spans += 0.1 * spans.mean()
    starts = np.cumsum(spans) - spans
    x, sizes, loci = starts[rank] + megabases, importance.sizes[placed], importance.loci[placed]

    names = [shortened(features.chromosome_names[index], 20) for index in present]
    leads = np.array([np.where(loci == number, sizes, -1).argmax() for number in range(len(importance.locus_sizes))])
    reach, heights, first = spans.sum() / 200, importance.locus_sizes, leads[:_LOCI_NAMED]
    texts = [f"{names[rank[lead]]}:{megabases[lead]:.1f} Mb" for lead in first]
    marks = [
        *(
            Dots(x[rank % 2 == side], sizes[rank % 2 == side], colour, "" if side else "variant", size=4)
            for side, colour in enumerate(CHROMOSOME_COLOURS)
        ),
        Line(*segments(x[leads] - reach, heights, x[leads] + reach, heights), _COLOURS["raises"], "locus"),
        Notes(x[first] + 2 * reach, heights[: len(first)], "black", texts=texts, anchor="start"),
    ]
    # With room for the name of a locus on the last chromosome.
    across = Axis(
        "Chromosome", start=0, end=1.08 * spans.sum(), ticks=list(zip(starts + spans / 2, names, strict=True))
    )
    if len(present) == 1:
        across = Axis(f"Mb on chromosome {names[0]}")
    return Chart("Importance along the genome", [Plot(marks, across, Axis(_AXIS, start=0), 900, 240)])
