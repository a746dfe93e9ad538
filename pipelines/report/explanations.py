"""What drives a study's model: the table, the findings and their charts."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from pipelines.data.features import Features, Inheritance
from pipelines.data.importance import Importance
from pipelines.explain.importance import FAR, LEAST_R2, NEAR, measure_importance
from pipelines.explain.tables import importance_table, locus_rows, write_table
from pipelines.findings import Finding, Row
from pipelines.report.page import Chart, charts_for, new_figure
from pipelines.study import Study

_INPUTS_SHOWN, _LOCI_SHOWN, _LOCI_NAMED = 20, 10, 3
_COLOURS = {"raises": "#b5482f", "lowers": "#27537f", "mixed": "#8a8f98"}
_OF_CHROMOSOMES = "#27537f", "#7fa8cc"
_AXIS = "importance (log-odds)"


@dataclass(frozen=True)
class _Ranking:
    rows: list[Row]


@dataclass(frozen=True)
class _AlongTheGenome:
    features: Features
    importance: Importance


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
    return Finding("What drives the model", text, rows, _Ranking(rows))


def _loci_finding(loci: list[Row], features: Features, importance: Importance) -> Finding:
    first = loci[0]
    text = (
        f"The leading locus is on chromosome {first['chrom']}, around {first['lead']} at {first['pos']:,}. "
        f"Linked variants share their weight, so contributions are summed over those within {NEAR // 1000} kb "
        f"of a lead, or within {FAR // 10**6} Mb and at r\N{SUPERSCRIPT TWO} above {LEAST_R2}. "
        "Such sets are one locus where they overlap."
    )
    return Finding("Loci", text, loci, _AlongTheGenome(features, importance))


@charts_for.register
def _ranking_charts(ranking: _Ranking) -> list[Chart]:
    figure = new_figure(5.6, 1 + 0.18 * len(ranking.rows))
    axes = figure.subplots()
    directions = np.array([str(row["direction"]) for row in ranking.rows])
    sizes = np.array([row["importance"] for row in ranking.rows], float)
    for direction in dict.fromkeys(directions):
        places = np.flatnonzero(directions == direction)
        axes.barh(places, sizes[places], color=_COLOURS.get(direction), label=direction[:40])
    axes.set_yticks(range(len(sizes)), [str(row["id"])[:30] for row in ranking.rows])
    axes.set(xlabel=_AXIS, ylim=(len(sizes) - 0.4, -0.6))
    axes.legend(loc="lower right")
    return [Chart("The most important inputs", figure)]


@charts_for.register
def _genome_charts(genome: _AlongTheGenome) -> list[Chart]:
    features, importance = genome.features, genome.importance
    placed = np.flatnonzero((features.inheritance != Inheritance.UNPLACED) & (features.positions > 0))
    present, rank = np.unique(features.chromosomes[placed], return_inverse=True)
    megabases, spans = features.positions[placed] / 1e6, np.zeros(len(present))
    np.maximum.at(spans, rank, megabases)
    spans += 0.1 * spans.mean()
    starts = np.cumsum(spans) - spans
    x, sizes, loci = starts[rank] + megabases, importance.sizes[placed], importance.loci[placed]

    figure = new_figure(9, 2.8)
    axes = figure.subplots()
    for side, colour in enumerate(_OF_CHROMOSOMES):
        shown = rank % 2 == side
        axes.plot(x[shown], sizes[shown], ".", color=colour, markersize=3, label=None if side else "variant")
    leads = [np.where(loci == number, sizes, -1).argmax() for number in range(len(importance.locus_sizes))]
    axes.plot(x[leads], importance.locus_sizes, "_", color=_COLOURS["raises"], markersize=7, label="locus")
    for lead, size in zip(leads[:_LOCI_NAMED], importance.locus_sizes, strict=False):
        name = f" {features.chromosome_names[present[rank[lead]]][:20]}:{megabases[lead]:.1f} Mb"
        axes.annotate(name, (x[lead], size), (4, 0), textcoords="offset points", fontsize=8, va="center")
    names = [features.chromosome_names[index][:20] for index in present]
    if len(present) > 1:
        wide = np.flatnonzero(spans > spans.sum() / 100)
        axes.set_xticks((starts + spans / 2)[wide], [names[index] for index in wide])
    axes.set(xlabel="Chromosome" if len(present) > 1 else f"Mb on chromosome {names[0]}", ylabel=_AXIS, ylim=(0, None))
    figure.legend(loc="outside upper right", ncols=2)
    return [Chart("Importance along the genome", figure)]
