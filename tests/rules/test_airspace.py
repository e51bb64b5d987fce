"""No-fly zones and separation: how they are read, measured and kept."""

import itertools
import warnings

import numpy as np
import pytest
from support import Scripted, play

import netsim
from netsim.errors import InputError, Note
from netsim.physics.airspace import closest_m, share_within
from netsim.physics.kinematics import split
from netsim_agents.guards import Guarded
from netsim_agents.optimisers.mpc import Mpc

SMALL = {"spectrum.subchannels": 6, "surfaces.irs.elements": [2, 3]}
ONCOMING = {
    "start_m": [400, 0, 100],
    "start_velocity_mps": [-15, 0, 0],
    "destination_m": [0, 0, 100],
    "min_speed_mps": 3,
}
HEAD_ON = SMALL | {"uavs.other": ONCOMING, "airspace.min_separation_m": 50}
QUICK_AO = "ao,rounds=1,flights=1,phase_steps=0"
WALL = [(200, -60, 45), (200, 0, 45), (200, 60, 45)]  # across the straight way home


def zones(*circles):
    return {"airspace.no_fly": {f"z{n}": {"centre_m": [x, y], "radius_m": r} for n, (x, y, r) in enumerate(circles)}}


def coasting():
    return Scripted(("flight",), lambda obs: {"acceleration_mps2": 0 * obs.uavs.velocity_mps})


def sampled_m(run, slot_s=1.0):
    """[B, T, 200, V, 3]: points all along each step."""
    shares = (np.arange(200)[:, None, None] + 0.5) / 200
    return run["uavs/position_m"][:, :, None] + run["uavs/velocity_mps"][:, :, None] * slot_s * shares


def clearance_m(run, circles, slot_s=1.0):
    points_m = sampled_m(run, slot_s)
    return min(np.hypot(points_m[..., 0] - x, points_m[..., 1] - y).min() - r for x, y, r in circles)


def apart_m(run):
    pairs = itertools.combinations(np.moveaxis(sampled_m(run), -2, 0), 2)
    return min(np.linalg.norm(one - other, axis=-1).min() for one, other in pairs)


def test_the_geometry_agrees_with_dense_sampling():
    rng = np.random.default_rng(0)
    start_m, step_m, radius_m = rng.normal(0, 9, (60, 4, 3)), rng.normal(0, 20, (60, 4, 3)), rng.uniform(4, 14, 4)
    step_m[:10] = 0  # hovering
    shares = (np.arange(4000)[:, None, None, None] + 0.5) / 4000
    distance_m = np.linalg.norm(start_m + shares * step_m, axis=-1)
    inside = distance_m < radius_m
    assert (inside.sum(-1) > 1).any()
    assert share_within(start_m, step_m, radius_m) == pytest.approx(inside.any(-1).mean(0), abs=1e-3)
    (flat_m, above_m), (level_m, rise_m) = split(start_m), split(step_m)
    assert closest_m(flat_m, level_m, above_m, rise_m) == pytest.approx(distance_m.min(0), abs=0.01)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (zones((10, 0, 30)), "uavs.uav.start_m: is 20 m inside the no-fly zone z0"),
        (zones((400, 10, 15)), "uavs.uav.destination_m: is 5 m inside the no-fly zone z0"),
        (HEAD_ON | {"uavs.other.start_m": [30, 0, 100]}, "uavs.other.start_m: is 30 m from uav's"),
        (HEAD_ON | {"uavs.other.destination_m": [400, 40, 100]}, "uavs.other.destination_m: is 40 m from uav's"),
        (zones((200, 0, 0)), "radius_m"),
    ],
)
def test_an_airspace_that_cannot_be_kept_is_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        netsim.load_scenario("irs-uav", overrides)


def test_a_breach_between_two_slots_is_measured_and_said(tmp_path):
    # At 15 m/s, no slot starts within x = 47 to 57 m. The other two zones cover 100 to 160 m between them.
    rules = zones((52, 12, 13), (120, 0, 20), (140, 0, 20))
    passing = {"uavs.other.start_m": [400, 24, 118], "uavs.other.destination_m": None, "time.duration_s": 25}
    with pytest.warns(Note, match="did not keep the airspace"):
        result = netsim.run("irs-uav", coasting(), overrides=HEAD_ON | rules | passing, output=tmp_path / "run.h5")
    expected = {"no_fly_s": (10 + 60 + 10) / 15, "min_separation_m": 30, "too_close_s": 2 * 40 / 30}
    for summary in (result.summary, netsim.replay(result.trace, verify=True).summary):
        assert {name: summary[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_without_an_airspace_nothing_is_measured():
    summary = netsim.run("irs-uav", overrides=SMALL | {"uavs.other": ONCOMING}, record="none").summary
    assert [summary[name] for name in ("no_fly_s", "min_separation_m", "too_close_s")] == [None] * 3


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"uavs.uav.min_speed_mps": 15, "time.duration_s": 28},
        {"uavs.uav.airframe": {"model": "rotary-wing"}, "uavs.uav.min_speed_mps": 0},
        {"uavs.uav.destination_m": None},
        {"control.flight.commands.delay_s": 1},
        {"control.flight.period_s": 2},
        {"time.slot_s": 0.2},
    ],
    ids=str,
)
def test_the_guard_takes_a_blind_flight_round_a_wall_and_home(overrides):
    slot_s = overrides.get("time.slot_s", 1.0)
    assert clearance_m(play("irs-uav", Guarded(coasting()), SMALL | overrides), WALL, slot_s) < -10
    run = play("irs-uav", Guarded(coasting()), SMALL | overrides | zones(*WALL))
    assert clearance_m(run, WALL, slot_s) > 0
    assert run.summary["completed"].all()


@pytest.mark.parametrize("controller", ["greedy", "random"])
def test_the_rules_keep_zones_and_separation_together(controller):
    run = play("irs-uav", controller, HEAD_ON | zones(*WALL), batch=6)
    assert clearance_m(run, WALL) > 0
    assert apart_m(run) > 50
    assert run.summary["completed"].all()
    alone = play("irs-uav", controller, HEAD_ON | zones(*WALL))
    assert alone["uavs/position_m"][0] == pytest.approx(run["uavs/position_m"][0])


def test_a_guard_gives_way_to_a_uav_that_it_does_not_fly():
    blind, careful = coasting(), Guarded(coasting())
    blind.devices, careful.devices = ("other",), ("uav",)
    run = play("irs-uav", [blind, careful], HEAD_ON | {"uavs.other.destination_m": None})
    assert apart_m(run) > 50
    assert run.summary["completed"].all()


def test_a_far_zone_changes_no_flight():
    free, bound = (play("irs-uav", "greedy", SMALL | rules) for rules in ({}, zones((200, -900, 50))))
    assert bound["uavs/position_m"] == pytest.approx(free["uavs/position_m"])


def test_the_guard_gives_up_the_arrival_before_it_enters_a_zone():
    ring = [(400 + 80 * np.cos(angle), 80 * np.sin(angle), 45) for angle in np.arange(8) * np.pi / 4]
    run = play("irs-uav", "greedy", SMALL | zones(*np.array(ring).tolist()))
    assert clearance_m(run, ring) > 0
    assert not run.summary["completed"].any()


def test_a_zone_too_near_to_turn_from_is_said():
    with pytest.warns(Note, match="greedy did not keep the airspace"):
        netsim.run("irs-uav", "greedy", overrides=SMALL | zones((55, 0, 45)), record="none")
    with warnings.catch_warnings():
        warnings.simplefilter("error", Note)
        netsim.run("irs-uav", "greedy", overrides=SMALL | zones((95, 0, 45)), record="none")


@pytest.mark.parametrize("controller", [QUICK_AO, Mpc(phase_steps=0)], ids=["ao", "mpc"])
def test_the_optimisers_plan_round_zones_and_each_other(controller):
    overrides = HEAD_ON | zones((200, 120, 60)) | {"time.duration_s": 32}
    assert clearance_m(play("irs-uav", controller, SMALL | {"time.duration_s": 32}), [(200, 120, 60)]) < 0
    run, greedy = (play("irs-uav", one, overrides) for one in (controller, "greedy"))
    assert clearance_m(run, [(200, 120, 60)]) > 0
    assert apart_m(run) > 50
    assert run.summary["completed"].all()
    assert run.summary["energy_efficiency_bit_per_j"] > greedy.summary["energy_efficiency_bit_per_j"]


def test_ao_refuses_an_airspace_that_it_cannot_keep():
    with pytest.raises(InputError, match="within the airspace"):
        play("irs-uav", QUICK_AO, SMALL | zones((55, 0, 45)))
