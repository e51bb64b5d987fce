"""The built-in controllers with listeners, jammers, and stations that are switched off."""

from importlib.metadata import entry_points

import numpy as np
import pytest
from support import EXAMPLES, SMALL, Scripted, network, play

import netsim
from netsim.learning import Task

EVE = {"role": "listener", "count": 2, "area_m": {"x": [0, 400], "y": [0, 300]}, "mobility": {"model": "random-walk"}}
JAM = {"role": "jammer", "position_m": [200, -100, 10], "antennas": 6}
FLYING = SMALL | {"users.pu.protection": {"max_interference_dbm": None, "min_sinr_db": 10}}
LEVELS = {"time.duration_s": 4, "channels.ground_ground.fading": "redrawn"}
CASES = [
    *(("irs-uav", name) for name in ("greedy", "random", "rzf", "wmmse", "ao", "neural-planner", "d3qn-sac,seed=1")),
    *(("crn-crowded", name) for name in ("greedy", "random", "optimum", "gnn", "gcn-pg")),
]


def with_outsiders(name, first, overrides=(), eve=True, jam=True):
    settings, jam_dbm = (FLYING, 5) if name == "irs-uav" else (LEVELS, 15)
    data = netsim.load_scenario(name, settings | dict(overrides)).model_dump(mode="json", exclude_none=True)
    added = {"users": {"eve": EVE} if eve else {}, "stations": {"jam": JAM | {"max_power_dbm": jam_dbm}} if jam else {}}
    return data | {kind: more | data[kind] if first else data[kind] | more for kind, more in added.items()}


def share_harmed(scenario, run):
    """Of the primary transmissions, those that miss their SINR while a secondary station adds to what they hear."""
    laid_out = network(scenario)
    user, sinr, leak_w = (
        run[f"radio/{name}"][:, :, laid_out.stations.primary]
        for name in ("schedule", "sinr", "secondary_interference_w")
    )
    return ((sinr < laid_out.users.min_sinr[user] * (1 - 1e-4)) & (leak_w > 0))[user >= 0].mean()


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(("name", "controller"), CASES)
def test_each_serves_and_protects(name, controller, first):
    scenario = with_outsiders(name, first)
    run = play(scenario, controller, batch=1 if controller == "ao" else 8)
    assert share_harmed(scenario, run) <= (0.01 if controller == "gcn-pg" else 0)  # its guard reads no channel
    assert run.summary["sum_rate_bps"].mean() > 0
    assert not run.summary["cuts"].any()


@pytest.mark.parametrize("name", ["irs-uav", "crn-crowded"])
@pytest.mark.parametrize("narrow", [False, True])
def test_late_reports_allow_for_a_jammer(name, narrow):
    def on_one_subchannel(obs):
        beams = 0 * obs.issued.beams
        beams[:, 0, 0, 0, 0] = obs.network.stations.max_power_w[0] ** 0.5
        return {"schedule": obs.issued.schedule, "beams": beams}

    jamming = Scripted(("radio",), on_one_subchannel)
    jamming.devices = ("jam",)
    # Only the jammer's links fade, so that no other margin hides its own.
    still = {"channels.ground_ground.fading": "fixed", "channels.air_ground.fading": "none"}
    scenario = with_outsiders(name, True, still | {"csi.delay_s": 1})
    scenario["channels"]["overrides"]["jam"] = {"between": ["jam", "pu"], "fading": "redrawn"}
    run = play(scenario, ["greedy", jamming] if narrow else "greedy", batch=64)
    assert share_harmed(scenario, run) <= 0.004
    assert run.summary["sum_rate_bps"].mean() > 0


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("name", ["irs-uav", "crn-crowded"])
@pytest.mark.parametrize("csi", [{}, {"csi": {"loss": 0.3, "error_db": -15}}])
def test_a_listener_leaves_random_s_run(name, first, csi):
    scenarios = [with_outsiders(name, first, csi, eve=eve, jam=False) for eve in (False, True)]
    before, after = (play(scenario, "random", batch=4)["users/rate_bps"] for scenario in scenarios)
    np.testing.assert_allclose(after[..., ~network(scenarios[1]).users.listener], before, rtol=1e-3)


@pytest.mark.parametrize("first", [True, False])
def test_a_jammer_leaves_random_s_draws(first):
    def drawn(jam):
        unprotected = {"users.pu.protection.min_sinr_db": None}
        scenario = with_outsiders("irs-uav", first, unprotected, eve=False, jam=jam)
        run, station = play(scenario, "random", batch=2), list(scenario["stations"]).index("sbs")
        radio = run["radio/schedule"][:, :, station], run["radio/beams"][:, :, station, ..., :4]
        return run["uavs/position_m"], run["surfaces/coefficients"], *radio

    for before, after in zip(drawn(False), drawn(True), strict=True):
        np.testing.assert_allclose(after, before, rtol=1e-5)


def test_ao_refuses_a_jammer_that_has_a_controller():
    with pytest.raises(netsim.InputError, match="only round a steady jammer"):
        play(with_outsiders("irs-uav", False), ["ao", f"{EXAMPLES}/jammer.py:Reactive,devices=jam"])


@pytest.mark.parametrize(("name", "controller"), CASES)
def test_each_outlasts_stations_that_are_switched_off(name, controller, tmp_path):
    (tmp_path / "cuts.py").write_text(
        "import netsim\nclass InTurn(netsim.Node):\n    def run(self):\n"
        "        for name in self.network.stations.names[:3]:\n"
        "            self.switch(name, False)\n            yield self.slot_end()\n            self.switch(name, True)\n"
    )
    scenario = with_outsiders(name, True) | {"nodes": {"cuts": {"model": f"{tmp_path}/cuts.py:InTurn"}}}
    run = play(scenario, controller, batch=1 if controller == "ao" else 8)
    assert not run["stations/on"].all((0, 1))[:3].any()
    assert share_harmed(scenario, run) <= (0.01 if controller == "gcn-pg" else 0)
    assert run["users/rate_bps"][:, -1, network(scenario).users.secondary].any()


@pytest.mark.parametrize(
    ("name", "learner"), [("irs-uav", "neural-planner"), ("irs-uav", "d3qn-sac"), ("crn", "gnn"), ("crn", "gcn-pg")]
)
def test_each_learner_trains(name, learner):
    (entry,) = entry_points(group="netsim.learners", name=learner)
    task = Task([network(with_outsiders(name, True))], 0, "cpu", np.random.default_rng(0))
    learning = entry.load()()
    learning.start(task)
    assert np.isfinite(learning.step(task)["loss"])
