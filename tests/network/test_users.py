"""Placement, mobility, movement files, and models from a user's own file."""

import itertools
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import EXAMPLES, ROOT, SMALL, network, one_link, play

import netsim
from netsim.network.crowd import crowds
from netsim.scenario.draws import Seeds


def paths_m(mobility, side_m=100, slots=200, episodes=20, **settings):
    """[T, B, U, 2]"""
    group = {"positions_m": None, "count": 10, "area_m": {"x": [0, side_m], "y": [0, side_m]}, "mobility": mobility}
    laid_out = network(one_link(), {"users.ue": group} | settings)
    return np.array(
        [crowd.position_m[..., :2] for crowd in itertools.islice(crowds(laid_out, Seeds(0, range(episodes))), slots)]
    )


def speeds_mps(path_m):
    return np.linalg.norm(np.diff(path_m, axis=0), axis=-1)


@pytest.mark.parametrize("model", ["random-walk", "random-waypoint", "gauss-markov"])
def test_users_move_stay_in_their_area_and_walk_alike_in_any_batch(model):
    path_m = paths_m({"model": model}, side_m=8)
    assert 0 <= path_m.min() < 0.5 < 7.5 < path_m.max() <= 8
    assert speeds_mps(path_m).mean() > 0.4
    np.testing.assert_array_equal(paths_m({"model": model}, side_m=8, episodes=1)[:, 0], path_m[:, 0])


def test_a_random_walk_diffuses_as_its_steps_predict():
    path_m = paths_m({"model": "random-walk", "max_speed_mps": 3}, side_m=1e6, slots=51, episodes=200)
    assert speeds_mps(path_m).max() <= 3
    assert ((path_m[-1] - path_m[0]) ** 2).sum(-1).mean() == pytest.approx(50 * 3**2 / 3, rel=0.07)


def test_a_random_walk_keeps_its_heading_through_a_leg():
    path_m = paths_m({"model": "random-walk"}, slots=9, time={"slot_s": 0.25, "duration_s": 9})
    turned = abs(np.diff(path_m, 2, axis=0)).max((1, 2, 3)) > 1e-9
    assert turned.tolist() == [False, False, False, True, False, False, False]


def test_random_waypoint_has_the_time_average_speed_of_theory():
    path_m = paths_m({"model": "random-waypoint", "min_speed_mps": 1, "max_speed_mps": 5}, 200, 1500)
    assert speeds_mps(path_m[500:]).mean() == pytest.approx(4 / np.log(5), rel=0.04)


def test_gauss_markov_velocity_has_its_spread_and_memory():
    mobility = {"model": "gauss-markov", "mean_speed_mps": 0, "spread_mps": 2, "memory_s": 4}
    velocity_mps = np.diff(paths_m(mobility, side_m=1e6), axis=0)
    assert velocity_mps.std() == pytest.approx(2, rel=0.03)
    assert np.mean(velocity_mps[4:] * velocity_mps[:-4]) / 4 == pytest.approx(np.exp(-1), abs=0.03)


def test_a_placement_seed_fixes_the_drop():
    fixed, free = (paths_m({}, slots=1, **{"users.ue.placement_seed": seed})[0] for seed in (4, None))
    assert (fixed == fixed[0]).all()
    assert (free[1] != free[0]).all()


def test_absent_users_are_neither_served_nor_counted_and_replay_needs_no_file():
    Path("walk.csv").write_text("time,id,x,y\n0,a,100,0\n10,a,110,0\n2,b,10,0\n3,b,20,0\n50,c,1,1\n51,c,2,2\n")
    settings = {"users.ue.positions_m": None, "users.ue.movement.path": "walk.csv"}
    result = netsim.run(one_link(), "greedy", overrides=settings, episodes=2, batch=2)
    Path("walk.csv").unlink()
    with netsim.open_trace(result.trace) as trace:
        assert trace.names("users") == ["ue.a", "ue.b", "ue.c"]
        assert trace.read("radio/schedule", 1).ravel().tolist() == [0, 0, 1, 1, 0, 0]
        assert trace.read("users/position_m", 1, 4, 0).tolist() == [104, 0, 1.5]
        bits = trace.read("users/rate_bps", 1).sum(0)
    assert result.summary["fairness"] == pytest.approx(bits.sum() ** 2 / (2 * (bits**2).sum()))
    assert netsim.replay(result.trace, verify=True).summary["sum_rate_bps"] == pytest.approx(
        result.summary["sum_rate_bps"]
    )
    assert netsim.replay(result.trace, "random").summary["sum_rate_bps"] < result.summary["sum_rate_bps"]


HOVERING = "time,x,y,z\n0,0,0,50\n2,20,0,50\n4,20,0,50\n6,20,30,60\n"


def test_a_rotary_wing_follows_a_log_and_a_fixed_wing_refuses_to_hover():
    Path("log.csv").write_text(HOVERING)
    settings = SMALL | {"uavs.uav.movement.path": "log.csv"}
    with pytest.raises(netsim.InputError, match=r"a fixed wing cannot hover.* in 2 of 6 slots, first at 2 s"):
        network("irs-uav", settings)
    run = play("irs-uav", None, settings | {"uavs.uav.airframe.model": "rotary-wing"}, batch=2)
    assert run["uavs/position_m"][1, :, 0, 0].tolist() == [0, 10, 20, 20, 20, 20]
    assert run["uavs/power_w"][1, 2, 0] == pytest.approx(168.49)
    assert run.summary["arrival_error_m"] == pytest.approx(np.linalg.norm([60, 10, 40]))
    with pytest.raises(netsim.InputError, match="no position at 7 s"):
        network("irs-uav", settings | {"time.duration_s": 8})


def test_own_models_run_and_their_trace_runs_no_code_unless_it_is_supplied(cli):
    shutil.copy(EXAMPLES / "models.py", "mine.py")
    settings = SMALL | {
        "channels.air_ground.path_loss": {"model": "mine.py:TwoSlopes", "knee_m": 150},
        "users.su.mobility": {"model": "mine.py:Convoy"},
        "users.su.traffic": {"model": "mine.py:Bursts"},
        "uavs.uav.airframe": {"model": "mine.py:Airship"},
    }
    result = netsim.run("irs-uav", overrides=settings, episodes=3, batch=3)
    alone = netsim.run("irs-uav", overrides=settings, episodes=3, record="none")
    np.testing.assert_allclose(alone.figures["throughput_bps"], result.figures["throughput_bps"])
    Path("elsewhere").mkdir()
    shutil.move("mine.py", "elsewhere")
    Path("mine.py").write_text("open('ran', 'w').close()")
    with netsim.open_trace(result.trace) as trace:
        assert trace.read("uavs/power_w", 0, 0, 0) == pytest.approx(20 + 0.05 * 15**3)
        assert np.diff(trace.read("users/position_m", 0)[:, 0, 0]) == pytest.approx(5)
        assert "mine.py" in trace.attrs["hashes"]
    refused = cli("replay", result.trace, "--verify")
    assert (refused.status, "--model mine.py" in refused.err) == (2, True)
    assert cli("replay", result.trace, "--verify", "--model", "elsewhere/mine.py").status == 0
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", "Bad raised ZeroDivisionError"),
        ("5.0", "must give an array of shape"),
        ("link.distance_m * float('nan')", "NaN"),
    ],
)
def test_a_faulty_own_model_is_named(body, message):
    Path("bad.py").write_text(f"class Bad:\n    def loss_db(self, link):\n        return {body}\n")
    with pytest.raises(netsim.RunError, match=message):
        play(one_link(path_loss={"model": "bad.py:Bad"}))


def test_the_shipped_movement_file_is_what_its_script_makes():
    subprocess.run([sys.executable, EXAMPLES / "make_vehicles.py", "cars.csv"], check=True)
    assert Path("cars.csv").read_text() == (ROOT / "scenarios/movement/vehicles.csv").read_text()


def test_a_model_that_returns_where_it_should_yield_is_told_so():
    Path("bad.py").write_text("class Bad:\n    def positions_m(self, users):\n        return users.start_m\n")
    with pytest.raises(netsim.RunError, match="positions_m must yield"):
        play(one_link(), None, {"users.ue.mobility": "bad.py:Bad"})


def test_a_model_may_yield_one_array_again_and_again():
    steps = "        while True:\n            users.start_m[..., 0] += 1\n            yield users.start_m\n"
    Path("east.py").write_text(f"class East:\n    def positions_m(self, users):\n{steps}")
    run = play(one_link(), None, {"users.ue.mobility": "east.py:East"})
    assert run["users/position_m"][0, :, 0, 0].tolist() == [100, 101, 102, 103, 104, 105]


def test_users_who_stand_have_the_channel_of_users_who_walk_at_no_speed():
    standing, walking = (
        play("mu-miso", None, {"time.duration_s": 0.03, "users.ue.mobility": mobility}, batch=2)["radio/sinr"]
        for mobility in ({"model": "static"}, {"model": "random-walk", "max_speed_mps": 0})
    )
    np.testing.assert_array_equal(standing, walking)
