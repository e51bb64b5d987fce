"""The figure `completed`."""

import pytest
from support import SMALL, Scripted, one_link, play

import netsim

STRAIGHT = SMALL | {"uavs.uav.destination_m": [90, 8, 100]}  # coasting ends 8 m from it


@pytest.mark.parametrize("device", [None, "cpu"])
@pytest.mark.parametrize(
    ("settings", "completed"),
    [
        ({"uavs.uav.arrival_tolerance_m": 8.1}, 1),
        ({"uavs.uav.arrival_tolerance_m": 7.9}, 0),
        ({"uavs.uav.destination_m": None}, 1),
        ({"uavs.uav.destination_m": None, "uavs.uav.battery_j": 900}, 0),
        ({"uavs.uav.arrival_tolerance_m": 50, "uavs.uav.battery_j": 900}, 0),
    ],
)
def test_a_mission_is_completed_by_lasting_and_arriving(settings, completed, device):
    run = play("irs-uav", Scripted(("flight", "radio", "surface")), STRAIGHT | settings, batch=2, device=device)
    assert run.summary["completed"].tolist() == [completed] * 2


def test_a_mission_without_uavs_is_completed():
    assert netsim.run(one_link(), "greedy", record="none").summary["completed"] == 1
