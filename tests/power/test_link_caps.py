"""A cap on each link's power, and a layer for every user."""

import h5py
import numpy as np
import pytest
from support import SMALL, Scripted, network, one_link, play, radio

import netsim
from netsim.physics.arrays import to_numpy
from netsim.trace.reader import Trace


def cells(users=6, **station):
    """Three cells, whose users join the nearest."""
    scenario = one_link(fading="redrawn")
    scenario["stations"]["bs"] = {"layout": {"hex": 3, "spacing_m": 200}, "layers": "all"} | station
    scenario["users"]["ue"] = {"station": "bs", "count": users, "area_m": {"x": [-100, 300], "y": [-100, 250]}}
    return scenario


def on_its_own_layer(obs):
    """User u gets layer u of its station, and u + 1 mW."""
    users = np.arange(len(obs.network.users))
    served = (to_numpy(obs.serving)[..., None, :] == np.arange(3)[:, None])[..., None, :]
    return {"schedule": np.where(served, users, -1), "beams": (served * np.sqrt(1e-3 * (users + 1)))[..., None] + 0j}


def power_w(run):
    return (abs(to_numpy(run["radio/beams"])) ** 2).sum(-1)


@pytest.mark.parametrize("device", [None, "cpu"])
@pytest.mark.parametrize(("total_dbm", "expected_w"), [(None, [1, 0.25, 1]), (30, [4 / 9, 1 / 9, 4 / 9])])
def test_each_link_is_cut_to_its_cap_and_then_all_to_the_total(device, total_dbm, expected_w):
    scenario = one_link()
    scenario["stations"]["bs"] |= {"layers": "all", "max_link_power_dbm": 30, "max_power_dbm": total_dbm}
    scenario["users"]["ue"]["positions_m"] = [[100, 0], [0, 100], [50, 50]]

    def decide(obs):
        return {"schedule": np.arange(3).reshape(1, 1, 1, 3), "beams": np.array([3j, 0.5, 1]).reshape(1, 1, 1, 3, 1)}

    run = play(scenario, Scripted(("radio",), decide), device=device)
    assert np.allclose(power_w(run)[0, :, 0, 0], expected_w, 1e-5)
    assert run.summary["cuts"] == 6


def test_a_link_at_its_cap_is_no_cut():
    run = play(one_link(), Scripted(("radio",), radio(0, 0.1**0.5)), {"stations.bs.max_link_power_dbm": 20})
    assert run.summary["cuts"] == 0


@pytest.mark.parametrize("device", [None, "cpu"])
def test_links_among_idle_layers_hear_every_other_link(device):
    controller = Scripted(("radio",), on_its_own_layer)
    run = play(cells(max_link_power_dbm=20), controller, {"csi.interference": True}, batch=2, device=device)
    obs, sent_w = controller.seen[2], 1e-3 * np.arange(1, 7)
    for episode in range(2):
        gain = abs(to_numpy(obs.channels())[episode, :, :, 0, 0].astype(complex)) ** 2
        heard_w = gain[to_numpy(obs.serving)[episode]] * sent_w[:, None]  # [link, user]
        others_w = heard_w.sum(0) - heard_w.diagonal()
        expected_bps = 1e6 * np.log2(1 + heard_w.diagonal() / (others_w + obs.network.users.noise_w))
        assert np.allclose(to_numpy(run["users/rate_bps"])[episode, 2], expected_bps, 1e-4)
        reported_w = to_numpy(controller.seen[3].users.interference_by_station_w)[episode].sum((1, 2))
        assert np.allclose(reported_w, others_w, 1e-4, 0)


def test_all_layers_follow_the_number_of_users():
    stations = network(cells(100, max_link_power_dbm=30)).stations
    assert stations.layers.tolist() == [100] * 3 and np.allclose(stations.max_power_w, 100)


def test_idle_layers_take_no_space_in_a_trace(tmp_path):
    scenario, path = cells(60, max_link_power_dbm=30), tmp_path / "run.h5"
    netsim.run(scenario, "greedy", output=path)
    with h5py.File(path) as file, Trace(path) as trace:
        for name in ("radio/schedule", "radio/beams", "radio/sinr"):
            assert file[name].id.get_storage_size() < file[name].nbytes / 10
        assert (trace.read("radio/schedule") == play(scenario, "greedy")["radio/schedule"]).all()


@pytest.mark.parametrize("controller", ["random", "greedy", "rzf", "wmmse", "neural-planner"])
def test_built_in_controllers_keep_to_the_cap(controller):
    caps = {"stations.sbs.max_link_power_dbm": 10, "stations.pbs.max_link_power_dbm": 20}
    run = play("irs-uav", controller, SMALL | caps | {"stations.sbs.layers": 2, "stations.pbs.policy": "commanded"})
    assert run.summary["cuts"] == 0 and run.summary["pu_violation_rate"] == 0
    assert np.allclose(sorted(power_w(run).max((0, 1, 3, 4))), [0.01, 0.1], 0.1)


@pytest.mark.parametrize("controller", ["ao", "mpc", "d3qn-sac"])
def test_the_others_say_why_they_cannot(controller):
    with pytest.raises(netsim.InputError, match="sbs has max_link_power_dbm"):
        play("irs-uav", controller, SMALL | {"stations.sbs.max_link_power_dbm": 10})


@pytest.mark.parametrize(
    ("station", "reason"),
    [
        ({}, "give max_power_dbm, max_link_power_dbm or"),
        ({"max_link_power_dbm": 3, "power_levels_dbm": [3]}, "already each link's cap"),
        ({"max_power_dbm": 3, "layers": "every"}, "a whole number, or all"),
    ],
)
def test_limits_that_do_not_fit_are_refused(station, reason):
    with pytest.raises(netsim.InputError, match=reason):
        network(cells(**station))
