from xml.etree import ElementTree

import numpy as np

from pipelines.report.scatter import Guide, Scatter, Series, as_picture, round_ticks


def test_points_lie_on_the_guide_that_joins_them_and_unknown_ones_are_left_out():
    series = Series("blue", np.array([-2.0, np.nan, 6.0]), np.array([0.3, 0.4, 0.5]), "<removed>")
    plot = Scatter("", [series], [Guide((-2, 0.3), (6, 0.5))], (6, 0.5), ("x", "y"), [], 400, origin=(-2, 0.3))
    dots, guide, legend, *_ = ElementTree.fromstring(as_picture(plot).content)
    assert dots.get("d") == "M64 336v0M386 28v0"
    assert guide.get("d") == "M64.0 336.0L386.0 27.0"
    assert legend.text == "<removed>"


def test_ticks_are_round_and_within_the_axis():
    assert [text for _, text in round_ticks(0.13, -0.07)] == ["-0.05", "0", "0.05", "0.1"]
