from typing import ClassVar

import numpy as np
import pytest
from support import SMALL, Scripted, network, radio

import netsim
from netsim.control.observation import each_array

PAIR = {
    "time": {"slot_s": 1, "duration_s": 8},
    "spectrum": {"carrier_hz": 2e9, "bandwidth_hz": 1e6, "subchannels": 1},
    "stations": {
        "west": {"position_m": [0, 0, 9], "max_power_dbm": 30},
        "east": {"position_m": [900, 0, 9], "max_power_dbm": 30},
    },
    "users": {
        "near": {"station": "west", "positions_m": [[50, 0]]},
        "far": {"station": "east", "positions_m": [[850, 0]]},
    },
}


def spy(*devices, controls=("radio",), decide=lambda obs: {}):
    controller = Scripted(controls, decide)
    controller.devices = devices
    return controller


def watched(view, episodes=1, **settings):
    """What the east sees, while the west, which decides first, sends an amplitude that tells the slot."""
    west, east = spy("west", decide=lambda obs: radio(0, (obs.slot + 1) / 100)(obs)), spy("east")
    overrides = {"control.view": view} | {key.replace("__", "."): value for key, value in settings.items()}
    result = netsim.run(PAIR, [west, east], overrides=overrides, episodes=episodes, batch=episodes)
    command_slots = np.array([(obs.issued.beams[..., 0, 0, 0, 0].real * 100).round() - 1 for obs in east.seen])
    return command_slots, np.array([obs.users.slot for obs in east.seen]), result


@pytest.mark.parametrize(
    ("view", "delay_s", "command_lag", "report_lag"),
    [("shared", 3, 0, 0), ("delayed", 0, 1, 0), ("delayed", 0.5, 1, 1), ("delayed", 3, 3, 3), ("local", 0, 99, 99)],
)
def test_another_cells_news_is_as_old_as_the_view_says(view, delay_s, command_lag, report_lag):
    commands, reports, result = watched(view, control__backhaul__delay_s=delay_s)
    slots = np.arange(8)
    assert (commands == np.maximum(slots - command_lag, -1)).all()
    assert (reports[:, 0] == np.maximum(slots - report_lag, -1)).all() and (reports[:, 1] == slots).all()
    netsim.replay(result.trace, verify=True)


def test_relayed_reports_are_lost_on_either_leg():
    commands, reports, _ = watched("delayed", 400, csi__loss=0.3, control__backhaul__loss=0.5)
    fresh = (reports == np.arange(8)[:, None, None]).mean((0, 1))
    assert fresh == pytest.approx([0.7 * 0.5, 0.7], abs=0.03)
    assert (commands[1:] == np.arange(7)[:, None]).mean() == pytest.approx(0.5, abs=0.03)


def test_jitter_never_brings_back_older_news():
    commands, reports, _ = watched("delayed", control__backhaul__jitter_s=4, time__duration_s=60)
    for slots in (commands, reports[:, 0]):
        assert (np.diff(slots) >= 0).all() and {1, 2, 3} <= set(np.arange(60) - slots)


def arrays(obs):
    found = []
    each_array(lambda values: found.append(np.array(values)), obs)
    return found


@pytest.mark.parametrize(("view", "secret_for"), [("local", 99), ("delayed", 4)])
def test_nothing_of_another_cell_leaks_through_any_field(view, secret_for):
    """Two worlds differ in all but the spy's cell. Apart from its users' measurements, it must see the same."""
    base = {"time.duration_s": 30, "control.view": view, "control.backhaul.delay_s": 4}
    other = {"users.su2.mobility.max_speed_mps": 9, "users.su-west.area_m.x": [-470, -330]}
    seen = []
    for changes, rest in (({}, "greedy"), (other, "random")):
        watcher = spy("sbs", "irs", "uav", controls=("flight", "surface", "radio"))
        netsim.run("two-uavs", [watcher, rest], overrides=base | changes, record="none")
        seen.append(watcher.seen)
    laid_out = network("two-uavs")
    own, span = laid_out.stations.names.index("sbs"), laid_out.users.groups["su"]
    for slot, (first, second) in enumerate(zip(*seen, strict=True)):
        assert (first.users.slot[span] == slot).all()
        for obs in (first, second):  # what its own users measure of the others is theirs to report
            channel, ports = obs.users.channel, laid_out.propagation.end_of_port
            measured = {"taps": channel.taps[..., ports == own], "incident": None, "delay_s": None}
            vars(channel).update(measured)
            vars(obs.users).update(gain=obs.users.gain[:, own], signal_w=None, interference_w=None)
        same = all(np.array_equal(*pair) for pair in zip(arrays(first), arrays(second), strict=True))
        assert same == (slot < secret_for)


class Census(netsim.Controller):
    controls, batched = ("flight", "surface", "radio"), True
    taken: ClassVar = []

    def reset(self, setup):
        self.taken.append([setup.uavs.tolist(), setup.surfaces.tolist(), setup.stations.tolist()])

    def act(self, obs):
        return netsim.Action()


def test_each_cell_gets_a_copy_of_a_controller_that_names_no_devices():
    result = netsim.run("two-uavs", Census(), overrides={"control.view": "local"}, record="none")
    assert sorted(Census.taken) == [[[], [], [3]], [[], [], [4]], [[0], [0], [1]], [[1], [1], [2]]]
    assert result.controller == "Census"


def test_a_lone_cell_loses_nothing_to_an_immediate_backhaul():
    shared, delayed = (
        netsim.run("irs-uav", overrides=SMALL | {"control.view": view}, record="none").summary["sum_rate_bps"]
        for view in ("shared", "delayed")
    )
    assert delayed == pytest.approx(shared, 1e-5)


@pytest.mark.parametrize("view", ["local", "delayed"])
def test_greedy_protects_primary_users_that_it_hears_late_or_never(view):
    overrides = {"control.view": view, "control.backhaul.delay_s": 2, "time.duration_s": 30}
    result = netsim.run("two-uavs", overrides=overrides, episodes=2, batch=2, record="none")
    assert result.summary["pu_violation_rate"] < 0.01 and (result.summary["sum_rate_bps"] > 0) == (view == "delayed")


def test_views_are_the_same_on_torch():
    overrides = SMALL | {"control.view": "delayed", "control.backhaul.delay_s": 1}
    rates = [
        float(netsim.rollout("irs-uav", overrides=overrides, batch=2, device=device).summary["sum_rate_bps"].sum())
        for device in (None, "cpu")
    ]
    assert rates[1] == pytest.approx(rates[0], 1e-3)


def test_optimisers_run_cell_by_cell_or_name_the_view():
    overrides = SMALL | {"control.view": "delayed", "stations.pbs.policy": "commanded"}
    summary = netsim.run("irs-uav", "wmmse,iterations=2,surface_steps=0", overrides=overrides, record="none").summary
    assert summary["sum_rate_bps"] > 0 and summary["primary_rate_bps"] > 0
    with pytest.raises(netsim.InputError, match=r"control\.view: delayed"):
        netsim.run("crn", "optimum", overrides={"control.view": "delayed"}, record="none")
