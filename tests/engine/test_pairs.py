"""Portable stations, and the users who are paired with them."""

import numpy as np
import pytest
from support import SMALL, Scripted, network, one_link, play

import netsim
from netsim.control.observation import each_array
from netsim.errors import InputError
from netsim.scenario.idle import idle_notes
from netsim.trace import Trace

FIELD = {"x": [0, 400], "y": [0, 400]}
WALK = {"model": "random-walk", "max_speed_mps": 9}
SHORT = {"time.duration_s": 0.15}


def pairs(tx=(), rx=(), **channel):
    return one_link(**channel) | {
        "stations": {"tx": {"count": 3, "area_m": FIELD, "mobility": WALK, "max_power_dbm": 20} | dict(tx)},
        "users": {"rx": {"station": "tx", "association": "paired", "ring": {"radius_m": [10, 20]}} | dict(rx)},
    }


def test_pairs_are_dropped_afresh_travel_together_and_have_the_channel_of_where_they_are():
    watcher = Scripted(("radio",))
    run = play(pairs(), watcher, batch=4)
    tx_m, rx_m = run["stations/position_m"], run["users/position_m"]
    assert len(np.unique(tx_m[..., 0])) > 4 * 6 * 3 * 0.9
    np.testing.assert_allclose(rx_m - tx_m, (rx_m - tx_m)[:, :1].repeat(6, 1), atol=1e-9)
    assert (abs(np.linalg.norm(rx_m - tx_m, axis=-1) - 15) <= 5).all()
    assert (run["users/serving"] == [0, 1, 2]).all()
    np.testing.assert_array_equal(play(pairs(), watcher)["stations/position_m"][0], tx_m[0])
    for obs in watcher.seen[:5]:
        np.testing.assert_array_equal(obs.station_positions_m, tx_m[:, obs.slot])
        np.testing.assert_allclose(obs.users.position_m + obs.users.velocity_mps, rx_m[:, obs.slot + 1])
        apart_m = np.linalg.norm(rx_m[:, obs.slot, :, None] - tx_m[:, obs.slot, None], axis=-1)
        np.testing.assert_allclose(obs.users.gain, (299_792_458 / 2.5e9 / (4 * np.pi * apart_m)) ** 2)


def test_a_receiver_with_its_own_mobility_wanders_in_its_ring():
    run = play(pairs(rx={"mobility": WALK}), batch=4)
    apart_m = np.linalg.norm(run["users/position_m"] - run["stations/position_m"], axis=-1)
    assert (abs(apart_m - 15) <= 5).all() and np.ptp(apart_m, axis=1).min() > 0.1


def test_pairs_follow_a_movement_file_and_replay_without_it(tmp_path):
    path = tmp_path / "cars.csv"
    path.write_text("id,time_s,x_m,y_m\na,0,0,0\na,10,100,0\nb,2,0,300\nb,4,0,340\n")
    tx = {"count": 2, "movement": str(path), "area_m": None, "mobility": None}
    with pytest.raises(InputError, match="is 3, but 2 stations are recorded"):
        network(pairs(tx | {"count": 3}))
    result = netsim.run(pairs(tx, path_loss={"exponent": 4}))
    path.unlink()
    netsim.replay(result.trace, verify=True)
    with Trace(result.trace) as trace:
        assert trace.read("stations/position_m", 0)[3].tolist() == [[30, 0, 1.5], [0, 320, 1.5]]
        for name in ("stations/on", "users/present", "users/rate_bps"):
            assert (trace.read(name, 0)[:, 1] > 0).tolist() == [False, False, True, True, True, False]


def test_an_oracle_foresees_the_pairs_and_torch_agrees():
    class Oracle(Scripted):
        oracle = True

    oracle, scenario = Oracle(("radio",)), pairs(fading="jakes", shadowing_db=6)
    play(scenario, oracle, batch=2)
    foreseen = oracle.setup.future.channels(np.zeros((6, 0, 3)), None)
    np.testing.assert_allclose(foreseen, np.stack([obs.channels() for obs in oracle.seen], 1), rtol=1e-5)
    rates = [np.asarray(play(scenario, None, {"csi.delay_s": 1}, 2, device=x)["users/rate_bps"]) for x in (None, "cpu")]
    np.testing.assert_allclose(*rates, rtol=1e-3)


@pytest.mark.parametrize(("view", "secret_for"), [("local", 99), ("delayed", 3)])
def test_a_foreign_station_s_position_does_not_leak(view, secret_for):
    seen = []
    for seed in (1, 2):
        scenario, spy = pairs(), Scripted(("radio",))
        scenario["stations"]["far"] = scenario["stations"]["tx"] | {"placement_seed": seed}
        scenario["users"]["theirs"] = scenario["users"]["rx"] | {"station": "far"}
        spy.devices = ("tx",)
        run = play(scenario, spy, {"control.view": view, "control.backhaul.delay_s": 3})
        for obs in spy.seen:
            heard = obs.slot >= secret_for
            assert (obs.portable.slot[0] == [obs.slot] * 3 + [obs.slot - 3 if heard else -1] * 3).all()
            expected_m = run["stations/position_m"][0, obs.slot - 3, 3:] * heard
            np.testing.assert_array_equal(obs.station_positions_m[0, 3:], expected_m)
            vars(obs.users).update(gain=None, channel=None, rate_bps=None)  # what its own users measure
            seen.append([])
            each_array(seen[-1].append, obs)
    same = [all(map(np.array_equal, *both)) for both in zip(seen[:6], seen[6:], strict=True)]
    assert same == [slot < secret_for for slot in range(6)]


@pytest.mark.parametrize("controller", ["greedy", "random"])
@pytest.mark.parametrize("late", [{}, {"csi.delay_s": 0.02}, {"commands.delay_s": 0.01, "csi.loss": 0.2}])
def test_d2d_protects_the_cell(controller, late):
    summary = play("d2d", controller, SHORT | late, batch=4).summary
    assert summary["pu_violation_rate"].mean() <= (0.004 if late else 0)
    assert summary["sum_rate_bps"].min() > 1e5


def test_the_guard_allows_for_a_transmitter_that_turns_while_the_primary_user_stands():
    scenario = pairs({"count": 1, "mobility": WALK | {"leg_s": 0.002}}, fading="jakes")
    scenario["time"] = {"slot_s": 0.002, "duration_s": 0.1}
    scenario["stations"]["tv"] = {"role": "primary", "position_m": [0, 0, 9], "max_power_dbm": 9, "policy": "matched"}
    scenario["users"]["pu"] = {"station": "tv", "positions_m": [[0, 9]], "protection": {"max_interference_dbm": -90}}
    careful, trusting = (
        play(scenario, one, {"csi.delay_s": 0.006}, 20).summary for one in ("greedy", "greedy,margin=false")
    )
    assert careful["pu_violation_rate"].mean() <= 0.004 < 0.2 < trusting["pu_violation_rate"].mean()
    assert careful["sum_rate_bps"].min() > 0


@pytest.mark.parametrize("controller", ["ao,rounds=1,flights=1,phase_steps=1", "mpc,objective=fair"])
def test_planners_fly_among_pairs(controller):
    settings = SMALL | {"stations.tx": pairs()["stations"]["tx"], "users.rx": pairs()["users"]["rx"]}
    summary = netsim.run("irs-uav", controller, overrides=settings, record="none").summary
    assert summary["completed"] == 1 and summary["pu_violation_rate"] == 0 and summary["sum_rate_bps"] > 0


def test_jakes_is_not_called_idle_where_only_stations_move():
    notes = [idle_notes(netsim.load_scenario(pairs(tx, fading="jakes"))) for tx in ({}, {"mobility": "static"})]
    assert not notes[0] and "none does" in notes[1][0]
    assert not idle_notes(netsim.load_scenario(pairs({"mobility": "static"}, doppler_hz=5)))


@pytest.mark.parametrize(
    ("tx", "rx", "reason"),
    [
        ({}, {"count": 4}, "each of its 3 stations, not 4"),
        ({}, {"ring": None}, "paired users need a ring"),
        ({"count": 0}, {}, "at least one station"),
        ({"area_m": None}, {}, "give count and area_m"),
        ({"area_m": None, "ring": {"radius_m": [0, 9]}}, {}, "centre_m: this key is required"),
        ({"position_m": [0, 0, 9]}, {}, "remove position_m"),
        ({"count": None, "area_m": None, "position_m": [0, 0, 9]}, {}, "mobility: this key is for a group"),
        ({"layout": {"hex": 7, "spacing_m": 9}}, {}, "remove count"),
        ({"count": None, "movement": "cars.csv"}, {}, "number of nodes"),
    ],
)
def test_pairs_that_cannot_work_are_refused(tx, rx, reason):
    with pytest.raises(InputError, match=reason):
        network(pairs(tx, rx))
