from xml.etree import ElementTree

import numpy as np
import pytest

from pipelines.report.chart import Area, Axis, Chart, Dots, Guide, Line, Plot, boxes, rows_named
from pipelines.report.svg import as_svg, round_ticks


def drawn(*marks, x=None, y=None):
    plot = Plot(marks, x or Axis(start=-2, end=6), y or Axis(start=0.3, end=0.5), 400, 200)
    return ElementTree.fromstring(as_svg(Chart("", [plot])))


def test_marks_lie_at_their_values_and_unknown_points_are_left_out():
    x, y = [-2, 0, np.nan, 2, 6], [0.3, 0.35, 0.4, 0.4, 0.5]
    dots, line, area, *_ = drawn(Dots(x, y), Line(x, y), Area(*boxes(-2, 0.3, 2, 0.4)))[0]
    assert [(float(dot.get("cx")), float(dot.get("cy"))) for dot in dots] == [
        (0, 200),
        (100, 150),
        (200, 100),
        (400, 0),
    ]
    assert line.get("d") == "M0.0 200.0L100.0 150.0M200.0 100.0L400.0 0.0"
    assert area.get("d") == "M0.0 200.0L200.0 200.0L200.0 100.0L0.0 100.0L0.0 200.0"


def test_a_crowd_of_dots_becomes_strokes():
    assert drawn(Dots(2, np.linspace(0.3, 0.4, 100_000)))[0][0].get("d") == "M200 100v100"


def test_a_crowd_of_rings_keeps_one_in_each_place():
    rings = drawn(Dots(2, np.linspace(0.3, 0.4, 100_000), size=14, hollow=True))[0][0]
    assert [float(ring.get("cy")) for ring in rings] == pytest.approx(np.arange(200, 99, -4), abs=2)


def test_names_stay_text_and_rows_run_downwards():
    chart = drawn(Dots([0, 0], [0, 1], name="<b>&\x01"), y=rows_named(["first", "x" * 500]))
    assert {"<b>& ", "first", "x" * 39 + "\N{HORIZONTAL ELLIPSIS}"} <= set(chart.itertext())
    assert [dot.get("cy") for dot in chart[0][0]] == ["50.0", "150.0"]


@pytest.mark.parametrize("values", [[], [0], [np.nan], [np.inf, 1], [0.7, 0.7 + 1e-16], [1e-12, 3e-12]])
def test_axes_are_found_for_any_values(values):
    chart = drawn(Line(values, values), Dots(values, values), x=Axis(), y=Axis(start=0, guides=[Guide(0)]))
    assert len(list(chart.itertext())) >= 3
    assert not any(word in ElementTree.tostring(chart) for word in (b"nan", b"inf"))


def test_ticks_are_round_and_within_the_axis():
    assert [text for _, text in round_ticks(-0.07, 0.13)] == ["-0.05", "0", "0.05", "0.1"]
