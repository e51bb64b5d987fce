import numpy as np
import pytest
from support import Scripted, network, play

import netsim
from netsim.errors import InputError, RunError
from netsim.trace import Trace


class Eastwards:
    """10 m a slot."""

    def positions_m(self, users):
        position_m = users.start_m
        while True:
            yield (position_m := position_m + np.array([10, 0]))


def corridor(**users):
    """A user walks from 5 m east of one station towards another, 200 m away. Power falls with distance squared."""
    return {
        "time": {"slot_s": 1, "duration_s": 19},
        "spectrum": {"carrier_hz": 2e9, "bandwidth_hz": 1e6, "subchannels": 2},
        "stations": {
            "west": {"position_m": [0, 1, 1.5], "max_power_dbm": 30},
            "east": {"position_m": [200, 1, 1.5], "max_power_dbm": 30},
        },
        "users": {
            "ue": {"station": ["west", "east"], "positions_m": [[5, 0]], "mobility": {"model": Eastwards}} | users
        },
    }


def traced(scenario, controller=None, **options):
    result = netsim.run(scenario, controller, **options)
    with Trace(result.trace) as trace:
        names = "users/serving", "users/rate_bps", "radio/schedule"
        return result, *(trace.read(name, 0) for name in names)


@pytest.mark.parametrize(
    ("keys", "first_slot"),
    [
        ({}, 10),  # the first place past halfway is 105 m
        ({"handover": {"time_to_trigger_s": 2.5}}, 13),
        ({"association": "strongest"}, 10),
        # 6.02 dB is twice the distance, which is passed at 133 m
        ({"association": "strongest", "handover": {"hysteresis_db": 6.02}}, 13),
        ({"association": "strongest", "handover": {"hysteresis_db": 6.02, "time_to_trigger_s": 2}}, 15),
    ],
)
def test_a_user_changes_station_where_the_geometry_says(keys, first_slot):
    result, serving, rate_bps, schedule = traced(corridor(**keys))
    assert serving[:, 0].tolist() == [0] * first_slot + [1] * (19 - first_slot)
    assert result.summary["handovers"] == 1 and result.summary["cuts"] == 0 and (rate_bps > 0).all()
    assert (schedule[:first_slot, 1] == -1).all() and (schedule[first_slot:, 0] == -1).all()


def test_the_strongest_station_counts_its_power():
    overrides = {"stations.east.max_power_dbm": 36.02}  # it matches the other at twice the distance, from 67 m on
    serving = traced(corridor(association="strongest"), overrides=overrides)[1]
    assert serving[:, 0].argmax() == 7


def test_an_interruption_costs_whole_slots_and_the_queue_follows():
    keys = {"handover": {"interruption_s": 1.5}, "traffic": {"model": "constant", "rate_bps": 12_000}}
    result, _, rate_bps, _ = traced(corridor(**keys))
    assert np.flatnonzero(rate_bps[:, 0] == 0).tolist() == [10, 11]
    assert result.summary["throughput_bps"] == 12_000 and result.summary["delay_p99_s"] == 3


def test_a_standing_command_does_not_reach_a_user_who_has_left():
    _, _, rate_bps, _ = traced(corridor(), overrides={"control.radio.period_s": 4})
    assert np.flatnonzero(rate_bps[:, 0] == 0).tolist() == [10, 11]


class Outage(netsim.Node):
    def run(self):
        yield self.env.timeout(2_500_000_000)
        self.switch("west", False)


def test_users_leave_a_station_that_is_switched_off():
    serving = traced(corridor() | {"nodes": {"outage": Outage}})[1]
    assert serving[:, 0].argmax() == 3


def ordering(slot, station):
    return Scripted(("radio",), lambda obs: {"serving": 0 * obs.serving + (station if obs.slot == slot else -1)})


@pytest.mark.parametrize(("delay_s", "first_slot"), [(0, 4), (2.5, 6)])
def test_a_commanded_handover_travels_like_a_radio_command_and_replays(delay_s, first_slot):
    overrides = {"commands.delay_s": delay_s}
    result, serving, *_ = traced(corridor(association="commanded"), ordering(3, 1), overrides=overrides)
    assert serving[:, 0].tolist() == [0] * first_slot + [1] * (19 - first_slot)
    assert netsim.replay(result.trace, verify=True, models=[__name__]).summary["handovers"] == 1


def test_only_the_serving_stations_controller_can_hand_a_user_over():
    grasping = ordering(3, 1)
    grasping.devices = ("east",)
    assert traced(corridor(association="commanded"), grasping)[0].summary["handovers"] == 0


def test_orders_that_nobody_obeys_are_refused():
    with pytest.raises(RunError, match="serving, which needs users with several stations and association: commanded"):
        netsim.run(corridor(), ordering(3, 1), record="none")
    with pytest.raises(RunError, match="serving holds an index outside -1 to 1"):
        netsim.run(corridor(association="commanded"), ordering(3, 2), record="none")


CELLS = {
    "time": {"slot_s": 1, "duration_s": 8},
    "spectrum": {"carrier_hz": 2e9, "bandwidth_hz": 1e6, "subchannels": 3},
    "stations": {"cell": {"layout": {"hex": 7, "spacing_m": 100}, "antennas": 2, "layers": 2, "max_power_dbm": 20}},
    "users": {
        "ue": {
            "station": "cell",
            "count": 9,
            "area_m": {"x": [-120, 120], "y": [-120, 120]},
            "mobility": {"model": "random-walk", "max_speed_mps": 30},
        }
    },
    "channels": {"ground_ground": {"fading": "redrawn", "path_loss": {"exponent": 4}}},
}


def test_a_grid_has_rings_of_sites_at_its_spacing():
    laid_out = network(CELLS, {"stations.cell.layout.hex": 19})
    sites_m = laid_out.propagation.ends_m(np.zeros((0, 3)))[:, :2]
    assert laid_out.stations.names[:2] == ["cell.0", "cell.1"]
    assert np.allclose(np.sort(np.hypot(*sites_m.T)), [0] + [100] * 6 + [100 * 3**0.5] * 6 + [200] * 6)
    assert np.allclose(np.sort(np.linalg.norm(sites_m[:, None] - sites_m, axis=-1))[:, 1], 100)


@pytest.mark.parametrize("controller", ["greedy", "rzf", "wmmse"])
def test_controllers_follow_handovers_alike_in_any_batch(controller):
    together = netsim.run(CELLS, controller, episodes=3, batch=3)
    alone = netsim.run(CELLS, controller, episodes=3, record="none")
    assert together.summary["handovers"] > 3 and together.summary["cuts"] == 0
    assert together.figures["sum_rate_bps"] == pytest.approx(alone.figures["sum_rate_bps"], 1e-3)
    with Trace(together.trace) as trace:
        apart_m = trace.read("users/position_m")[..., None, :] - trace.read("stations/position_m")[:, :, None]
        assert (trace.read("users/serving") == np.linalg.norm(apart_m, axis=-1).argmin(-1)).all()
    netsim.replay(together.trace, verify=True)


def test_a_choice_of_stations_that_never_changes_gives_the_result_of_fixed_ones():
    fixed = network("two-uavs", {"time.duration_s": 30})
    roaming = network("two-uavs", {"time.duration_s": 30, "users.su2.station": ["sbs2", "sbs"]})
    rates = [netsim.run(one, record="none").summary["sum_rate_bps"] for one in (fixed, roaming)]
    assert rates[1] == pytest.approx(rates[0], 1e-5)


def test_handovers_are_the_same_on_torch():
    assert float(play(CELLS, "greedy", device="cpu").summary["sum_rate_bps"].sum()) == pytest.approx(
        float(play(CELLS, "greedy").summary["sum_rate_bps"].sum()), 1e-3
    )


@pytest.mark.parametrize("controller", ["optimum", "gnn", "gcn-pg", "greedy"])
def test_controllers_that_cannot_follow_say_why(controller):
    with pytest.raises(InputError, match="keep one station, but those of su1 are handed over"):
        netsim.run("crn", controller, overrides={"users.su1.station": ["sbs1", "sbs2"]}, record="none")


@pytest.mark.parametrize(
    ("scenario", "setting", "reason"),
    [
        ("crn", {"users.su1.station": ["sbs1", "pbs"]}, "must all have one role"),
        ("crn", {"users.su1.station": ["sbs1", "sbs3"]}, "no station named 'sbs3'"),
        (CELLS, {"stations.cell.policy": "matched"}, "cannot take part in handovers"),
        (CELLS, {"stations.cell.position_m": [0, 0, 9]}, "remove position_m"),
        (CELLS, {"users.ue.station": "cell.7"}, "no station named 'cell.7'"),
    ],
)
def test_impossible_choices_of_station_are_refused(scenario, setting, reason):
    with pytest.raises(InputError, match=reason):
        netsim.load_scenario(scenario, setting)


def test_the_users_table_names_the_station_of_each_slot():
    with Trace(netsim.run(corridor()).trace) as trace:
        users = trace.frame("users")
    assert users["station"].tolist() == ["west"] * 10 + ["east"] * 9 and users["handover"].idxmax() == 10
