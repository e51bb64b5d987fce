"""Controllers in large networks do only the work that their own cells need."""

import tracemalloc

import pytest
from support import play

import netsim
from netsim_agents.guards import forecaster

WALK = {"time.duration_s": 0.1, "stations.cell.layout.hex": 7, "users.ue.count": 14, "control.backhaul.delay_s": 0.02}


@pytest.mark.parametrize("controller", ["greedy", "rzf", "fp"])
@pytest.mark.parametrize("late", [{}, {"csi.delay_s": 0.02}])
def test_a_cell_decides_as_if_it_forecast_every_user(controller, late, monkeypatch):
    overrides = WALK | late | {"control.view": "delayed"}
    quick = play("hex-power", controller, overrides)["users/rate_bps"]
    monkeypatch.setattr(forecaster, "_own_stations", lambda *_: None)
    assert quick == pytest.approx(play("hex-power", controller, overrides)["users/rate_bps"], rel=1e-3, abs=10)


@pytest.mark.parametrize(("controller", "antennas"), [("fp,devices=cell.0", 1), ("wmmse", 2)])
def test_all_layers_make_no_array_of_stations_by_layers_by_users(controller, antennas):
    overrides = {"time.duration_s": 0.02, "stations.cell.antennas": antennas}
    netsim.run("hex-power", controller, overrides=overrides, record="none")  # loads the kernels
    tracemalloc.start()
    overrides |= {"stations.cell.layout.hex": 56, "users.ue.count": 336}
    netsim.run("hex-power", controller, overrides=overrides, record="none")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 56 * 336 * 336 * 4
