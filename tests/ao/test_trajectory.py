"""The trajectory step alone, on the mission of "Energy-Efficient UAV Communication With Trajectory Optimization"."""

import dataclasses

import numpy as np
import pytest
import torch
from scipy.optimize import approx_fprime

import netsim
from netsim.physics.kinematics import FlightLimits
from netsim.scenario.models.airframe import FixedWing, RotaryWing
from netsim_agents.optimisers.coverage import Coverage
from netsim_agents.optimisers.routes import tours
from netsim_agents.optimisers.trajectory import Descent, Mission, best_flights

CHORD_MPS = np.array([1.0, -1.0, 0.0]) * 30 / np.sqrt(2)
PAPER = Mission(
    start_m=np.array([0.0, 1000, 100]),
    start_mps=CHORD_MPS,
    slots=2000,
    slot_s=0.2,
    limits=FlightLimits(3, 100, 5),
    power_w=FixedWing(c1=9.26e-4, c2=2250).power_w,
    destination_m=np.array([1000.0, 0, 100]),
    tolerance_m=1,
    end_mps=CHORD_MPS,
)
USER_M = np.zeros((1, 3))


def rate_bps(position_m):
    """1 MHz, -170 dBm/Hz, 10 dBm and -50 dB at 1 m: an SNR of 70 dB at 1 m."""
    return 1e6 * np.log2(1 + 1e7 / (position_m**2).sum(-1))


def flown(mission, velocity_mps):
    position_m, acceleration_mps2 = [mission.start_m], np.diff(velocity_mps, axis=0) / mission.slot_s
    for now_mps in velocity_mps[:-1]:
        position_m.append(position_m[-1] + now_mps * mission.slot_s)
    power_w = mission.power_w(velocity_mps[:-1], acceleration_mps2)
    return np.array(position_m), acceleration_mps2, rate_bps(np.array(position_m[:-1])).mean(), power_w.mean()


def test_it_reaches_the_published_efficiency_within_every_limit():
    (velocity_mps,) = best_flights(PAPER, rate_bps, tours(PAPER, USER_M))
    position_m, acceleration_mps2, mean_bps, mean_w = flown(PAPER, velocity_mps)
    print(f"{mean_bps / 1e6:.2f} Mbit/s, {mean_w:.2f} W, {mean_bps / mean_w / 1e3:.2f} kbit/J")
    assert 0.98 * 62.86e3 <= mean_bps / mean_w < 68.56e3  # the paper's best circle has no way there and back to pay for
    assert np.linalg.norm(position_m[-1] - PAPER.destination_m) <= 1
    assert velocity_mps[[0, -1]] == pytest.approx(np.array([CHORD_MPS, CHORD_MPS]))
    assert np.linalg.norm(acceleration_mps2, axis=-1).max() <= 5
    assert np.linalg.norm(velocity_mps, axis=-1).min() >= 3


def test_a_rotary_wing_with_a_fixed_rate_flies_at_its_speed_of_least_power():
    mission = Mission(np.array([0.0, 0, 100]), np.zeros(3), 30, 1.0, FlightLimits(0, 30, 5), RotaryWing().power_w)
    (velocity_mps,) = best_flights(mission, lambda position_m: 1 + 0 * position_m[..., 0], tours(mission, USER_M))
    assert np.linalg.norm(velocity_mps[5:-1], axis=-1) == pytest.approx(10.21, abs=0.1)


def test_the_gradient_is_that_of_the_cost_with_every_kind_of_limit_broken():
    limits = FlightLimits(3, 20, 2, max_climb_mps=2, floor_m=99, ceiling_m=101)
    mission = dataclasses.replace(
        PAPER, slots=24, slot_s=0.5, start_mps=CHORD_MPS / 2, end_mps=None, limits=limits, battery_j=1000, others_j=500
    )
    guess_mps = CHORD_MPS / 1.6 + np.random.default_rng(0).normal(size=(25, 3))
    descent = Descent(mission, rate_bps, guess_mps)
    point = descent._x + 0.01
    expected = approx_fprime(point, lambda x: descent._cost(x)[0], 1e-7)
    assert descent._cost(point)[1] == pytest.approx(expected, abs=1e-5 * abs(expected).max())


@pytest.mark.parametrize("antennas", [1, [2, 3]])
def test_the_smooth_rate_is_the_same_on_numpy_and_on_torch(antennas):
    network = netsim.Network(netsim.load_scenario("irs-uav", {"stations.sbs.antennas": antennas}))
    rng = np.random.default_rng(0)
    users_m, uavs_m = rng.uniform(-300, 300, (5, 8, 3)) * [1, 1, 0], rng.uniform(50, 200, (2, 5, 1, 3))
    given = users_m, rng.random((5, 8)) < 0.8
    expected = Coverage(network, *map(torch.tensor, given))(torch.tensor(uavs_m)).numpy()
    assert expected.max() > 1e7
    assert Coverage(network, *given)(uavs_m) == pytest.approx(expected, rel=1e-8)
