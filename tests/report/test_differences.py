"""Paired differences, equal lines and logarithmic axes."""

import numpy as np
import pandas as pd
import pytest

import netsim
from netsim.report import charts

T_2 = 4.303  # Student's t at 97.5%, from a table


@pytest.fixture
def rows():
    """Worlds differ by 100 Mbit/s. `b` equals `a`, and `c` leads by 10 times the key, give or take 1."""
    return pd.DataFrame(
        [
            (name, "", key, 0, episode, 1e6 * (100 * (episode + 1) + (name == "c") * (10 * key + episode - 1)))
            for name in "abc"
            for key in (0, 1, 10)
            for episode in range(3)
        ],
        columns=["controller", "training", "key", "seed", "episode", "sum_rate_bps"],
    )


def lines(axes):
    return {line.get_label(): line for line in axes.lines}


def test_differences_are_paired_at_each_point(rows):
    (axes,) = charts.metric_figure(rows, "key", baseline="a").axes
    assert lines(axes)["c"].get_ydata() == pytest.approx([0, 10, 100])
    assert not lines(axes)["a"].get_ydata().any()
    assert np.ptp(axes.collections[2].get_segments()[1][:, 1]) == pytest.approx(2 * T_2 / 3**0.5, rel=1e-3)
    (axes,) = charts.bar_figure(rows[rows["key"] > 0], by=["controller", "key"], baseline="c").axes
    assert [bar.get_width() for bar in axes.patches] == pytest.approx([-10, -100, -10, -100, 0, 0])
    with pytest.raises(netsim.InputError, match="there are: a, b, c"):
        charts.metric_figure(rows, "key", baseline="d")


def test_only_equal_lines_are_drawn_apart(rows):
    (axes,) = charts.metric_figure(rows, "key").axes
    a, b, c = (lines(axes)[name].get_transform().transform((1, 200))[0] * 72 / axes.figure.dpi for name in "abc")
    assert b - a >= lines(axes)["a"].get_markersize() - 1e-9
    assert c == pytest.approx((a + b) / 2)


def test_a_logarithmic_axis_keeps_a_zero_and_refuses_less(rows):
    figure = charts.metric_figure(rows, "key", log=["x", "y"])
    figure.draw_without_rendering()
    (axes,) = figure.axes
    assert (axes.get_xscale(), axes.get_yscale()) == ("symlog", "log")
    assert [label.get_text() for label in axes.get_xticklabels()] == ["0", "1", "10"] and axes.get_xlim()[0] < 0
    assert not any("$" in label.get_text() for label in axes.get_yticklabels(which="both"))
    with pytest.raises(netsim.InputError, match="from 0 up"):
        charts.metric_figure(rows, "key", baseline="c", log=["y"])
