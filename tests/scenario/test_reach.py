"""A mission is refused if no flight can complete it, and only then."""

import numpy as np
import pytest

import netsim
from netsim.physics.kinematics import feasible_acceleration
from netsim.scenario.nodes import Uav
from netsim.scenario.reach import out_of_reach

ROTOR = {"min_speed_mps": 0, "airframe": {"model": "rotary-wing"}}


@pytest.mark.parametrize(
    ("uav", "time"),
    [
        ({"min_speed_mps": 15, "destination_m": [100, 0, 100]}, {"duration_s": 15}),  # too near, with no time to loop
        ({"min_speed_mps": 15, "destination_m": [100, 0, 100]}, {"duration_s": 15, "slot_s": 0.01}),
        ({"min_speed_mps": 15, "destination_m": [0, 40, 100]}, {"duration_s": 6}),  # inside the turning circle
        ({"min_speed_mps": 15, "destination_m": [-650, 0, 100]}, {}),  # the turn takes too long
        (ROTOR | {"destination_m": [5, 0, 100]}, {"duration_s": 3}),  # it cannot stop
        (ROTOR | {"altitude_m": [50, 150], "destination_m": [50, 0, 128]}, {"duration_s": 6}),  # nor climb at once
    ],
)
def test_an_impossible_mission_is_refused(uav, time):
    with pytest.raises(netsim.InputError, match=r"uavs\.uav\.destination_m: out of reach: .* ends at least"):
        netsim.load_scenario("irs-uav", {"uavs.uav": uav, "time": time})


@pytest.mark.parametrize("seed", range(40))
def test_the_end_of_a_flight_at_the_limits_is_within_reach(seed):
    rng = np.random.default_rng(seed)
    slowest_mps, slot_s = rng.choice([0, 3, 15, 20]), rng.choice([0.1, 1, 2])
    slots, position_m = int(rng.choice([4, 9, 15, 40]) / slot_s), np.array([0.0, 0, 100])
    velocity_mps = np.array([rng.uniform(slowest_mps, 20), 0, 0])
    uav = Uav(
        start_m=position_m.tolist(),
        start_velocity_mps=velocity_mps.tolist(),
        min_speed_mps=slowest_mps,
        altitude_m=(50, 150) if seed % 4 == 0 else None,
        arrival_tolerance_m=0.1,
    )
    switch, pushes_rad, up_mps2 = rng.integers(slots), rng.choice([-2, -1.6, 0, 1.6, 2], 2), rng.normal()
    for slot in range(slots):
        angle_rad = np.arctan2(velocity_mps[1], velocity_mps[0]) + pushes_rad[int(slot >= switch)]
        wanted_mps2 = np.array([5 * np.cos(angle_rad), 5 * np.sin(angle_rad), up_mps2])
        applied_mps2 = feasible_acceleration(wanted_mps2, position_m, velocity_mps, uav.limits, slot_s)
        position_m, velocity_mps = position_m + velocity_mps * slot_s, velocity_mps + applied_mps2 * slot_s
    assert out_of_reach(uav.model_copy(update={"destination_m": tuple(position_m)}), slots, slot_s) is None
