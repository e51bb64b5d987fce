"""Protection under imperfect CSI, and arrival on time."""

import numpy as np
import pytest
from support import SMALL, Scripted, network, one_link, play, radio

import netsim
from netsim_agents.guards import Guarded

SHORT = {"time.duration_s": 0.06}


def stale(controller, **csi):
    """Violations and rate, once the first reports have had time to arrive."""
    run = play("irs-uav-stale", controller, SHORT | {"csi": csi}, batch=8)
    return run["primary/violations"][:, 30:].sum() / run["primary/transmissions"][:, 30:].sum(), run["users/rate_bps"][
        :, 30:, :4
    ].sum()


def test_greedy_protects_under_late_reports_and_keeps_most_of_its_rate():
    _, immediate = stale("greedy", delay_s=0, error_db=None)
    for csi, share in (({}, 0.9), ({"delay_s": 0.02, "loss": 0.3}, 0.8)):
        violations, rate = stale("greedy", **csi)
        assert violations <= 0.01
        assert rate >= share * immediate
    assert stale("greedy,margin=false")[0] > 0.25


@pytest.mark.parametrize(
    "settings",
    [
        {"commands.delay_s": 0.003},
        {"commands.loss": 0.3},
        {"control.radio.period_s": 0.005},
        {"surfaces.irs.switching_s": 0.002},
        {"csi.error_db": -5},
        {"users.pu.activity": {"mean_on_s": 0.003, "mean_off_s": 0.003}},
    ],
)
def test_protection_allows_for_every_kind_of_lateness(settings):
    summary = play(
        "irs-uav-stale", "greedy", {"time.duration_s": 0.02, "spectrum.subchannels": 16} | settings, batch=8
    ).summary
    assert summary["pu_violation_rate"].mean() <= 0.01
    assert summary["sum_rate_bps"].mean() > 80e6


@pytest.mark.parametrize("scenario", ["irs-uav", "crn-crowded"])
def test_protection_holds_when_reports_are_whole_seconds_old(scenario):
    settings = {"csi.delay_s": 2, "time.duration_s": 20} | (
        {"uavs.uav.destination_m": None} if scenario == "irs-uav" else {}
    )
    run = play(scenario, "greedy", settings, batch=8)
    assert run.summary["pu_violation_rate"].mean() <= 0.01
    assert run.summary["sum_rate_bps"].min() > 0


@pytest.mark.parametrize("late", [{"csi.delay_s": 0.004}, {"control.radio.period_s": 0.005}])
def test_protection_allows_for_a_doppler_shift_where_nothing_moves(late):
    scenario = one_link(doppler_hz=30) | {"time": {"slot_s": 1e-3, "duration_s": 0.03}}
    scenario["stations"]["tv"] = {
        "role": "primary",
        "position_m": [0, 300, 9],
        "max_power_dbm": 30,
        "policy": "matched",
    }
    scenario["users"]["pu"] = {"station": "tv", "positions_m": [[0, 200]], "protection": {"max_interference_dbm": -90}}
    careful, trusting = (play(scenario, one, late, batch=40).summary for one in ("greedy", "greedy,margin=false"))
    assert careful["pu_violation_rate"].mean() <= 0.01 < 0.2 < trusting["pu_violation_rate"].mean()
    assert careful["sum_rate_bps"].min() > 0


def test_greedy_is_silent_on_the_subchannels_of_a_primary_user_it_has_not_heard():
    watcher = Scripted(("flight",))
    run = play("irs-uav", watcher, SMALL | {"csi.loss": 0.7, "spectrum.subchannels": 8}, batch=8)
    known = np.stack([obs.users.known for obs in watcher.seen], 1)
    sending = abs(run["radio/beams"][:, :, 1]).sum((-1, -2)) > 0
    assert not sending[~known[..., 4:].repeat(2, -1)].any()
    assert sending[known[..., 4:].repeat(2, -1) & known[..., :4].any(-1, keepdims=True)].all()


def reckless(obs):
    return {"acceleration_mps2": 0 * obs.uavs.position_m + [-3, -4, 0]} | radio(0, 1)(obs)


def test_the_guards_wrap_any_controller_and_only_when_asked():
    bare, guarded = (
        play("irs-uav", wrap(Scripted(("flight", "radio"), reckless))).summary for wrap in (lambda x: x, Guarded)
    )
    assert bare["pu_violation_rate"] > 0.3 and bare["arrival_error_m"] > 500
    assert guarded["pu_violation_rate"] == 0 and guarded["arrival_error_m"] < 5
    assert guarded["sum_rate_bps"] > 50e6


def test_the_guard_serves_primary_users_that_a_controller_forgot():
    def selfish(obs):
        schedule = 0 * obs.issued.schedule - 1
        schedule[:, 1, :2, 0], schedule[:, 2, 2:4, 0] = [4, 5], [6, 7]
        return {"schedule": schedule, "beams": 0.2**0.5 * (schedule[..., None] >= 0)}

    summary = play("crn-crowded", Guarded(Scripted(("radio",), selfish)), {"time.duration_s": 1}, batch=200).summary
    assert not summary["pu_violation_rate"].any()
    assert summary["sum_rate_bps"].mean() > 3e6


ROTOR = {"min_speed_mps": 0, "airframe": {"model": "rotary-wing"}}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"time.duration_s": 21},
        {"time.slot_s": 0.25, "time.duration_s": 25},
        {"time.slot_s": 0.5, "control.flight.period_s": 1.5},
        {"commands.delay_s": 2},
        {"uavs.uav.destination_m": [0, 0, 100]},
        {"uavs.uav.min_speed_mps": 12},
        {"uavs.uav": ROTOR},
        {"uavs.uav": ROTOR | {"altitude_m": [50, 150], "destination_m": [300, 0, 60]}},
        {"uavs.uav": {"altitude_m": [50, 150], "destination_m": [300, 0, 120]}},
    ],
)
def test_every_flight_arrives_whatever_the_pilot_does(settings):
    rng = np.random.default_rng(0)
    steady, wildness = rng.normal(size=(200, 1, 3)) * 3, rng.choice([0, 5], (200, 1, 1))
    pilot = Scripted(("flight",), lambda obs: {"acceleration_mps2": steady + wildness * rng.normal(size=steady.shape)})
    uav = {"start_m": [0, 0, 100], "start_velocity_mps": [15, 0, 0], "destination_m": [400, 0, 100], "min_speed_mps": 3}
    scenario = one_link() | {"time": {"slot_s": 1, "duration_s": 40}, "uavs": {"uav": uav}}
    assert (
        play(scenario, [Guarded(pilot), Scripted(("radio",))], settings, batch=200).summary["arrival_error_m"].max()
        <= 5
    )


TWO = {"time.duration_s": 4, "uavs.uav.destination_m": None, "uavs.uav2.destination_m": None}
CRN = {"time.duration_s": 3}


@pytest.mark.parametrize("controller", ["greedy", "random"])
@pytest.mark.parametrize(
    ("scenario", "options", "settings"),
    [
        ("irs-uav", "", SMALL | {"control.surface.period_s": 2}),
        ("irs-uav", "", SMALL | {"users.pu.protection.min_sinr_db": -3}),
        ("two-uavs", ",devices=sbs", TWO),
        ("two-uavs", ",devices=sbs2+irs", TWO),
        ("crn", "", CRN | {"stations.pbs.max_power_dbm": 26}),
        ("crn", ",devices=sbs1+sbs2", CRN),
        ("crn", ",devices=pbs", CRN),
    ],
)
def test_protection_holds_however_control_is_divided(scenario, options, settings, controller):
    summary = play(scenario, controller + options, settings, batch=8).summary
    assert not summary["pu_violation_rate"].any()
    assert summary["sum_rate_bps"].mean() > 1e6


def test_the_margin_allows_for_a_line_of_sight_that_appears():
    settings = {"csi.delay_s": 0.2, "time.duration_s": 8, "uavs.uav.destination_m": None, "spectrum.subchannels": 8}
    assert play("urban", None, settings, batch=16).summary["pu_violation_rate"].mean() <= 0.01


@pytest.mark.parametrize(
    ("scenario", "settings"),
    [
        ("mu-miso", {"csi.delay_s": 1e-3, "time.duration_s": 5e-3}),
        ("crn-city", CRN | {"csi.delay_s": 1}),
        ("crn", CRN | {"stations.pbs": {"power_levels_dbm": None, "max_power_dbm": 32}}),
    ],
)
def test_greedy_keeps_up_with_random_where_it_knows_little(scenario, settings):
    secondary = ~network(scenario).users.primary
    greedy, random = (
        play(scenario, name, settings, batch=4)["users/rate_bps"][:, 1:, secondary].sum()
        for name in ("greedy", "random")
    )
    assert greedy > 0.85 * random > 0  # with nothing known they are equal on average, and this is a small sample


def test_a_flight_arrives_when_other_parts_are_decided_more_often():
    settings = SMALL | {"time.duration_s": 30, "control.flight.period_s": 3, "commands.delay_s": 1}
    assert play("irs-uav", "random", settings, batch=16).summary["arrival_error_m"].max() <= 5


@pytest.mark.parametrize(
    "settings", [{"users.pu.protection.max_interference_dbm": -200}, {"stations.sbs.max_power_dbm": 100}]
)
def test_a_null_is_not_trusted_below_rounding(settings):
    assert not play("irs-uav", "greedy", SMALL | settings, batch=8).summary["pu_violation_rate"].any()


@pytest.mark.parametrize("layers", [1, 2])
def test_further_layers_of_a_primary_station_do_not_pass_for_signal(layers):
    def decide(obs):
        schedule = 0 * obs.issued.schedule - 1
        schedule[..., 0, :4, :] = [[0, 3], [1, 2], [2, 1], [3, 0]]
        return {"schedule": schedule, "beams": (schedule >= 0)[..., None] * (0.4 + 0 * obs.issued.beams)}

    sizes = {"stations.sbs1.layers": 2, "stations.sbs1.antennas": 2, "stations.pbs.layers": layers}
    overrides = sizes | {"users.pu.max_subchannels": None, "time.duration_s": 2}
    controller = Guarded(Scripted(("radio",), decide))
    assert (
        netsim.run("crn", controller, overrides=overrides, episodes=8, record="none").summary["pu_violation_rate"] == 0
    )
