"""A key either acts, or every command says that it does not."""

import json

import pytest
from support import one_link, play

from netsim import load_scenario
from netsim.scenario import shipped
from netsim.scenario.idle import idle_notes
from netsim.scenario.vary import parse_vary

WALL = "surfaces.wall={position_m: [0, 50, 3], elements: 4, normal: [0, 1, 0]}"
HOP = "channels.overrides.hop={between: [sbs, irs]}"
IDLE = [
    ("crn", [], "users.pu.noise_figure_db", "3,7"),
    ("crn", [], "stations.pbs.offset_m", "[0,0,1],[0,0,2]"),
    ("crn", [], "channels.ground_ground.rician_k_db", "3,6"),
    ("crn", [], "users.pu.queue.packet_bits", "100,200"),
    ("urban", [], "users.cars.mobility", "random-walk,gauss-markov"),
    ("urban", [], "channels.air_ground.taps.count", "2,4"),
    ("irs-uav", [], "uavs.uav.max_climb_mps", "2,5"),
    ("irs-uav", [HOP], "channels.overrides.hop.taps", "{count: 2},{count: 3}"),
    ("mu-miso", [], "channels.ground_ground.fading", "jakes,fixed"),
    ("mu-miso", [WALL], "surfaces.wall.elements", "16,64"),
    ("irs-uav", ["surfaces.irs.normal=[0, 0, 1]"], "surfaces.irs.elements", "16,64"),
]


@pytest.mark.parametrize(("scenario", "settings", "key", "values"), IDLE)
def test_an_idle_key_is_named_and_cannot_be_varied(cli, scenario, settings, key, values):
    fixed = [f"--set={setting}" for setting in settings]
    first = f"--set={key}={json.dumps(parse_vary(f'{key}={values}')[key][0])}"
    named = key.removesuffix(".packet_bits") + ": has no effect"
    outcome = cli("check", scenario, *fixed, first)
    assert named in outcome.out, outcome.err
    assert named in cli("run", scenario, *fixed, first, "-c", "random", "--record", "none").err
    for command in (["sweep", scenario, "-c", "greedy"], ["train", scenario, "-c", "gnn"]):
        outcome = cli(*command, *fixed, "--vary", f"{key}={values}", "-o", "out")
        assert (outcome.status, f"{key}: has no effect" in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize("name", shipped())
def test_shipped_scenarios_have_none(name):
    assert idle_notes(load_scenario(name)) == []


def test_a_surface_that_someone_can_face_is_not_named():
    assert (
        idle_notes(
            load_scenario("mu-miso", ["surfaces.wall={position_m: [0, 60, 3], elements: 4, normal: [0, -1, 0]}"])
        )
        == []
    )


@pytest.mark.parametrize("change", [{"rician_k_db": 0}, {"taps": {"count": 2}}])
def test_an_override_s_factor_or_taps_turn_fading_on(change):
    rate_bps = play(one_link(fading="none"), None, {"channels.overrides.x": {"between": ["bs", "ue"]} | change})
    assert len(set(rate_bps["users/rate_bps"].ravel())) == 6


def test_run_says_what_acts_late(cli):
    err = cli("run", "crn", "--set=csi.delay_s=0.5", "--set=commands.delay_s=2", "--record=none").err
    assert "reports act 1 slot late" in err
    assert "radio commands act 2 slots late" in err
    assert "late" not in cli("run", "crn", "--set=csi.delay_s=0.05", "--record=none").err


JAMMER = "stations.jam={role: jammer, position_m: [0, 900, 3], max_power_dbm: 0}"
LISTENER = "users.eve={role: listener, positions_m: [[0, -900]]}"
SOUTH = "surfaces.wall={position_m: [0, -500, 3], elements: 4, normal: [0, -1, 0]}"
FAR = "stations.far={position_m: [0, -900, 3], max_power_dbm: 0}", "users.own={station: far, positions_m: [[0, 0]]}"


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ([WALL, "surfaces.wall.mode=star", JAMMER], "faces away from every station but the jammers"),
        ([SOUTH, LISTENER, *FAR], "faces away from every user but the listeners"),
        (["control.backhaul.delay_s=1"], "only with control.view: delayed"),
        (["control.backhaul.loss=0.1", "control.view=local"], "only with control.view: delayed"),
        (["control.backhaul.delay_s=20", "control.view=delayed"], "no message arrives"),
    ],
)
def test_a_likely_slip_is_noted(settings, said):
    (text,) = idle_notes(load_scenario(one_link(), settings))
    assert said in text


def test_a_backhaul_that_carries_news_is_no_slip():
    assert not idle_notes(load_scenario(one_link(), ["control.backhaul.delay_s=1", "control.view=delayed"]))


def test_a_member_in_place_of_its_group_is_explained(cli):
    assert "name the whole group, pu" in cli("check", "crn", "--set=channels.overrides.x.between=[pbs,pu.0]").err
