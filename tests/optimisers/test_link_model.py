"""Controllers plan with the link model, or say what they plan for."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from support import SMALL, network, one_link, play

import netsim
from netsim.errors import Note
from netsim.physics.beams import limited_gain_w
from netsim.physics.signal import link_efficiency
from netsim_agents.optimisers.water_filling import allotted_w

SHORT = {"time.duration_s": 1}
STEPS = (
    "import netsim\nclass Steps(netsim.LinkModel):\n"
    "    def spectral_efficiency(self, sinr):\n        return 2.0 * (sinr > 100)\n"
)
OWN = {"model": "steps.py:Steps"}


@pytest.fixture(autouse=True)
def _own_model():
    Path("steps.py").write_text(STEPS)


def near_and_far(link, **station):
    """SNRs of 30 and 10 dB. Under Shannon's capacity, the far user's weight wins it the subchannel."""
    scenario = one_link(path_loss={"exponent": 0, "reference_loss_db": 0}) | {"link": link}
    scenario["stations"]["bs"] |= station
    near = {"station": "bs", "positions_m": [[9, 0]], "noise_dbm": 0}
    return scenario | {"users": {"near": near, "far": near | {"noise_dbm": 20, "weight": 4}}}


@pytest.mark.parametrize(
    ("controller", "station"),
    [(name, {}) for name in ("greedy", "rzf", "wmmse")]
    + [(name, {"power_levels_dbm": [20, 30]}) for name in ("greedy", "optimum", "gnn")],
)
@pytest.mark.parametrize(("link", "served"), [({}, 1), ({"min_sinr_db": 15}, 0), ({"gap_db": 10}, 0)])
def test_a_subchannel_goes_to_the_user_who_gains_most(controller, station, link, served):
    assert (play(near_and_far(link, **station), controller)["radio/schedule"] == served).all()


@pytest.mark.parametrize(
    ("controller", "station"), [("greedy", {}), ("rzf", {}), ("optimum", {"power_levels_dbm": [30]})]
)
def test_these_plan_with_a_user_s_own_model(controller, station):
    assert (play(near_and_far(OWN, **station), controller)["radio/schedule"] == 0).all()


@pytest.mark.parametrize("controller", ["greedy", "optimum"])
def test_no_level_is_higher_than_the_cap_can_use(controller):
    run = play(near_and_far({"max_sinr_db": -3}, power_levels_dbm=[10, 20, 30]), controller)
    assert abs(run["radio/beams"].ravel()) ** 2 == pytest.approx([0.1] * 6)


@pytest.mark.parametrize("controller", ["greedy", "gnn", "optimum"])
def test_no_link_with_levels_is_in_outage(controller):
    run = play("crn-crowded", controller, SHORT | {"link": {"min_sinr_db": 20, "max_sinr_db": 25}}, batch=8)
    assert run["radio/sinr"][:, :, 1:][run["radio/schedule"][:, :, 1:] >= 0].min() > 99.99


@pytest.mark.parametrize("link", [{"gap_db": 12}, {"min_sinr_db": 40}, {"max_sinr_db": 15}])
def test_greedy_s_stations_share_better_than_under_shannon_s_capacity(link):
    laid_out = network("two-uavs", {"link": link})
    planned, blind = (
        laid_out.link.spectral_efficiency(play("two-uavs", "greedy", settings, batch=4)["radio/sinr"][:, :, 1:]).sum()
        for settings in ({"link": link}, {})
    )
    assert planned > 1.02 * blind


def test_wmmse_fills_water_above_the_gap():
    scenario = one_link(path_loss={"exponent": 0, "reference_loss_db": 0}, fading="redrawn", taps={"profile": "tdl-a"})
    settings = {"spectrum": {"subchannels": 8, "bandwidth_hz": 2e7}, "users.ue.noise_dbm": 10, "link.gap_db": 10}
    result = netsim.run(scenario, "wmmse,tolerance=0,iterations=500", overrides=settings | SHORT, record="channels")
    with netsim.open_trace(result.trace) as trace:
        gain, power_w = (abs(trace.read(name).ravel()) ** 2 for name in ("channels/effective", "radio/beams"))
    floor_w = 10 * 0.01 / gain
    level_w = ((1 + np.sort(floor_w).cumsum()) / np.arange(1, 9)).min()
    assert power_w == pytest.approx((level_w - floor_w).clip(0), abs=2e-3)


@pytest.mark.parametrize("limit_w", [1e-3, 10])
@pytest.mark.parametrize("link", [(4.0, 0.0, np.inf), (1.0, 0.0, 5.0), (1.0, 20.0, np.inf), (2.0, 20.0, 20.0)])
def test_ao_s_powers_beat_those_for_shannon_s_capacity(link, limit_w):
    rng = np.random.default_rng(1)
    channel, victim = rng.normal(size=(2, 50, 8, 2)) + 1j * rng.normal(size=(2, 50, 8, 2))
    given = channel, victim, np.full((50, 8), limit_w), np.full((50, 8), 0.05), 1.0
    planned_w, blind_w = allotted_w(*given, link), allotted_w(*given)
    planned, blind = (
        link_efficiency(limited_gain_w(channel, victim, power_w, limit_w) / 0.05, link)
        for power_w in (planned_w, blind_w)
    )
    assert planned.sum() > 1.005 * blind.sum()
    assert (planned[planned_w > 0] > 0).all()
    assert planned_w.sum(-1).max() <= 1 + 1e-9


@pytest.mark.parametrize(
    ("name", "controller", "link", "said"),
    [
        ("irs-uav", "wmmse", {"gap_db": 3, "min_sinr_db": 5}, ["with the SINR gap, and not for the outage threshold"]),
        ("irs-uav", "wmmse", {"gap_db": 3}, []),
        ("irs-uav", "greedy", {"gap_db": 3, "min_sinr_db": 5, "max_sinr_db": 20, "sic": True}, []),
        ("irs-uav", "ao", {"min_sinr_db": 20, "max_sinr_db": 30}, ["ao proposes flights for Shannon's capacity with"]),
        ("irs-uav", "neural-planner", {"gap_db": 3}, ["shipped weights were trained for Shannon's capacity"]),
        ("crn", "greedy", OWN, ["greedy picks users and power levels for Shannon's capacity, and not for"]),
        ("crn", "gnn", {"max_sinr_db": 20}, ["shipped weights"]),
        ("crn", "gnn", {}, []),
        ("crn", "optimum", OWN, []),
        ("mu-miso", "rzf", {"sic": True}, ["not for SIC"]),
    ],
)
def test_each_says_once_what_it_cannot_plan_for_and_still_protects(name, controller, link, said):
    settings = {"irs-uav": SMALL, "crn": SHORT, "mu-miso": {"time.duration_s": 0.001}}[name] | {"link": link}
    with warnings.catch_warnings(record=True, action="always", category=Note) as notes:
        summary = netsim.run(name, controller, episodes=2, overrides=settings, record="none").summary
    texts = [str(one.message) for one in notes if "plan" in str(one.message) or "Shannon" in str(one.message)]
    assert len(texts) == len(said)
    assert all(words in text for words, text in zip(said, texts, strict=True))
    assert summary["sum_rate_bps"] > 0
    assert not summary["pu_violation_rate"]
