"""Arrival when commands are lost or late, and when the battery is short."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from support import Scripted, play

import netsim
from netsim_agents.guards import Guarded

QUIET = {"spectrum.subchannels": 4, "surfaces.irs.elements": [1, 1]}
WING = QUIET
ROTOR = QUIET | {"uavs.uav.min_speed_mps": 0, "uavs.uav.airframe": {"model": "rotary-wing"}}


def fly(pilot, settings, batch, scenario="irs-uav"):
    """Episodes' figures. The pilot "wild" pushes steadily or at random, under the guard."""
    if pilot == "wild":
        rng = np.random.default_rng(0)
        steady, wildness = rng.normal(size=(batch, 1, 3)) * 3, rng.choice([0, 5], (batch, 1, 1))

        def push(obs):
            return {"acceleration_mps2": steady + wildness * rng.normal(size=obs.uavs.position_m.shape)}

        pilot = Guarded(Scripted(("flight",), push))
    return play(scenario, pilot, settings, batch=batch).summary


@pytest.mark.parametrize("airframe", [WING, ROTOR], ids=["wing", "rotor"])
@pytest.mark.parametrize("pilot", ["greedy", "random", "wild"])
def test_nearly_every_mission_arrives_when_a_tenth_of_commands_are_lost(pilot, airframe):
    assert fly(pilot, airframe | {"commands.loss": 0.1}, 500)["completed"].mean() >= 0.99


def test_lost_commands_cost_greedy_little_energy():
    sure, lossy = (fly("greedy", WING | {"commands.loss": loss}, 50)["energy_j"].mean() for loss in (0, 0.1))
    assert lossy < 1.01 * sure


@pytest.mark.parametrize("key", ["loss", "jitter_s", "delay_s"])
@pytest.mark.parametrize("pilot", ["greedy", "random"])
def test_a_flight_is_continuous_at_a_perfect_link(pilot, key):
    perfect, nearly = (
        netsim.run("irs-uav", pilot, overrides=WING | {f"commands.{key}": value}, record="none").summary
        for value in (0, 1e-9)
    )
    for figure in ("energy_j", "arrival_error_m"):
        assert nearly[figure] == pytest.approx(perfect[figure], rel=1e-6, abs=1e-6)


def test_missions_arrive_when_jitter_makes_some_commands_late():
    result = netsim.run("irs-uav", "random", overrides=WING | {"commands.jitter_s": 0.15}, episodes=20, record="none")
    assert result.summary["completed"] == 1


@pytest.mark.parametrize("pilot", ["greedy", "wild"])
@pytest.mark.parametrize(
    ("settings", "battery_j", "finishes"),
    [
        (WING, 2900, False),
        (WING, 4100, False),
        (WING, 5400, True),
        (WING | {"commands.delay_s": 2}, 4500, False),
        (WING | {"time.slot_s": 0.5, "control.flight.period_s": 1.5}, 3900, False),
        (WING | {"stations.sbs.amplifier_efficiency": 0.1, "stations.sbs.circuit_power_w": 3}, 5400, False),
        (ROTOR, 3700, False),
        (ROTOR, 4750, False),
        (ROTOR, 5200, True),
        (ROTOR | {"time.slot_s": 0.25}, 5600, True),
        (ROTOR | {"uavs.uav.altitude_m": [50, 150], "uavs.uav.destination_m": [300, 0, 120]}, 4500, False),
    ],
)
def test_a_uav_is_home_when_its_battery_or_its_mission_ends(pilot, settings, battery_j, finishes):
    summary = fly(pilot, settings | {"uavs.uav.battery_j": battery_j}, 10)
    assert summary["arrival_error_m"].max() <= 5
    assert (summary["completed"] == finishes).all()


def test_every_uav_is_home_when_the_first_battery_runs_flat():
    summary = fly("greedy", QUIET | {"uavs.uav.battery_j": 3900}, 10, "two-uavs")
    assert summary["duration_s"].max() < 35
    assert summary["arrival_error_m"].max() <= 5


def test_a_battery_that_lasts_changes_no_flight():
    free, limited = (play("irs-uav", "greedy", WING | {"uavs.uav.battery_j": j}, batch=4) for j in (None, 7000))
    np.testing.assert_array_equal(free["uavs/position_m"], limited["uavs/position_m"])


def test_an_episode_on_a_short_battery_is_the_same_alone_and_in_a_batch():
    settings = WING | {"uavs.uav.battery_j": 4100}
    alone = netsim.run("irs-uav", "random", overrides=settings, episodes=3, batch=1, record="none")
    assert alone.figures["energy_j"] == pytest.approx(fly("random", settings, 3)["energy_j"], rel=1e-6)


def test_on_torch_only_a_command_that_passes_keeps_its_gradient():
    pushes = torch.tensor([-1.0, 2, 0], dtype=torch.float64).repeat(40, 2, 1, 1).requires_grad_()
    pilot = Scripted(("flight",), lambda obs: {"acceleration_mps2": pushes[obs.slot]})
    run = netsim.rollout("irs-uav", Guarded(pilot), overrides=WING, batch=2)
    run.summary["energy_j"].sum().backward()
    assert run.summary["arrival_error_m"].max() <= 5
    assert pushes.grad[0, :, 0, :2].all()
    assert not pushes.grad[30].any()  # by now the guard flies it home


def test_checking_a_mission_loads_no_compiler():
    script = (
        "import sys, netsim, netsim_agents.guards, netsim_agents.rules.flying\n"
        "netsim.load_scenario('irs-uav', {'uavs.uav.min_speed_mps': 15, 'uavs.uav.destination_m': [0, 0, 100]})\n"
        "sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
