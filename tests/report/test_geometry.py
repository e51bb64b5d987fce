"""Cells and portable stations in the map and in `check`."""

import numpy as np
import pytest

import netsim
from netsim.report.maps import map_figure
from netsim.report.outlines import outlines_m


def test_the_map_draws_the_cell_and_the_walks_of_portable_stations():
    result = netsim.run("d2d", overrides={"time": {"slot_s": 1, "duration_s": 5}})
    with netsim.open_trace(result.trace) as trace:
        walk_m = trace.read("stations/position_m", 0)[:, 4, :2]
    lines_m = [line_m for drawn in map_figure(result.trace).axes[0].collections for line_m in drawn.get_segments()]
    assert any(np.array_equal(line_m, walk_m) for line_m in lines_m)
    (hexagon_m,) = (line_m for line_m in lines_m if len(line_m) == 7)
    assert np.hypot(*hexagon_m.T) == pytest.approx(500, abs=0.1) and hexagon_m[:, 0].max() == pytest.approx(433)


def test_sectors_are_drawn_apart_and_named_by_check(cli):
    grid = ["stations.cell.layout={hex: 7, sectors: 3, wraparound: true}", "stations.cell.policy=commanded"]
    borders_m = np.array([line_m[1] for line_m in outlines_m(netsim.load_scenario("d2d", grid))[1:4]])
    assert np.angle(borders_m @ [1, 1j], deg=True) == pytest.approx([90, -150, -30], abs=0.01)
    text = cli("check", "d2d", "--set", grid[0], "--set", grid[1]).out
    assert "7 sites of 3 sectors, with wraparound" in text and "tx are portable, and move" in text
