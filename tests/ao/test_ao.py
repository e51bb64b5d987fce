from pathlib import Path

import numpy as np
import pytest

import netsim
from netsim_agents.optimisers.ao import AlternatingOptimiser, NoIrs

EFFICIENCY = "energy_efficiency_bit_per_j"
SMALL = [
    "spectrum={subchannels: 8, bandwidth_hz: 1.25e6}",
    "surfaces.irs.elements=[4, 4]",
    "time.duration_s=12",
    "uavs.uav.destination_m=[150, 0, 100]",
]
QUICK = {"rounds": 1, "flights": 1, "phase_steps": 3}
ROTARY = ["uavs.uav.airframe={model: rotary-wing}", "uavs.uav.min_speed_mps=0", "uavs.uav.start_velocity_mps=[0, 0, 0]"]
OWN_MODELS = """
class Loss:
    def loss_db(self, link):
        return 70 + 0.1 * link.distance_m

class Glider:
    def power_w(self, velocity_mps, acceleration_mps2):
        return 50 + ((velocity_mps**2).sum(-1) - 200) ** 2 / 1000 + (acceleration_mps2**2).sum(-1)
"""


def planned(scenario, overrides, kind=AlternatingOptimiser, record="none", **options):
    """The result of one episode, and the copy of the controller that ran it."""
    copies = []

    class Kept(kind):
        def reset(self, setup):
            copies.append(self)
            super().reset(setup)

    return netsim.run(scenario, Kept(**options), seed=3, overrides=overrides, record=record), copies[0]


def assert_sound(result, ao, scenario, overrides, gain=1.005):
    summary = result.summary
    figure = EFFICIENCY if summary[EFFICIENCY] else "sum_rate_bps"
    objectives = [objective for _, objective in ao.history]
    assert objectives == sorted(objectives)
    assert summary[figure] == pytest.approx(objectives[-1], rel=1e-5)
    assert not summary["pu_violation_rate"]
    assert (summary["arrival_error_m"] or 0) <= 5
    assert summary["cuts"] == 0
    assert (
        summary[figure]
        >= gain * netsim.run(scenario, "greedy", seed=3, overrides=overrides, record="none").summary[figure]
    )


def test_the_papers_scenario_is_flown_as_planned_within_every_limit():
    result, ao = planned("irs-uav", [], record="channels", rounds=1)
    assert_sound(result, ao, "irs-uav", [], gain=1.03)
    assert result.oracle
    steps, objectives = zip(*ao.history, strict=True)
    assert steps == ("greedy", "trajectory", "radio", "surface")
    assert (np.diff(objectives) > 0).all()
    with netsim.open_trace(result.trace) as trace:
        read = {name: trace.read(name, 0) for name in ("uavs/velocity_mps", "uavs/acceleration_mps2", "radio/beams")}
        channels, coefficients = trace.read("channels/effective", 0), trace.read("surfaces/coefficients", 0)
    assert read["uavs/acceleration_mps2"] == pytest.approx(ao.plan.commands.acceleration_mps2, abs=1e-9)
    assert coefficients == pytest.approx(ao.plan.commands.coefficients, abs=1e-6)
    speed_mps, beams = np.linalg.norm(read["uavs/velocity_mps"], axis=-1), read["radio/beams"][:, 1, :, 0]
    assert ((speed_mps >= 3) & (speed_mps <= 20 + 1e-9)).all()
    assert np.linalg.norm(read["uavs/acceleration_mps2"], axis=-1).max() <= 5
    assert (abs(beams) ** 2).sum((1, 2)).max() <= 1 + 1e-4
    to_primaries = channels[:, 1, 4 + np.arange(64) // 16, np.arange(64)]
    assert (abs((to_primaries * beams).sum(-1)) ** 2).max() <= 1e-12


def test_no_irs_keeps_every_coefficient_at_zero_and_loses_by_it():
    dark, no_irs = planned("irs-uav", SMALL, NoIrs, record="standard", **QUICK)
    with netsim.open_trace(dark.trace) as trace:
        assert not trace.read("surfaces/coefficients").any()
    assert no_irs.history[0][1] < dark.summary[EFFICIENCY] < planned("irs-uav", SMALL, **QUICK)[0].summary[EFFICIENCY]
    removed = planned("irs-uav", [*SMALL, "surfaces.irs=null"], **QUICK)[0]
    assert dark.summary[EFFICIENCY] == pytest.approx(removed.summary[EFFICIENCY], rel=0.03)  # the fading draws differ


WORLDS = {
    "relay": ["stations.sbs={mount: null, position_m: [100, 50, 25]}"],
    "0 dBm": ["stations.sbs.max_power_dbm=0"],
    "40 dBm, one antenna": ["stations.sbs={max_power_dbm: 40, antennas: 1}"],
    "rotary wing in three dimensions": [*ROTARY, "uavs.uav={altitude_m: [80, 120], destination_m: [100, 0, 90]}"],
    "recorded flight": [
        "uavs.uav={movement: {path: flight.csv}, start_m: null, start_velocity_mps: null, destination_m: null}"
    ],
    "users who come and go": [f"users.{group}.activity={{mean_on_s: 3, mean_off_s: 3}}" for group in ("su", "pu")],
    "wall surface, no UAV": [
        "uavs=null",
        "stations.sbs={mount: null, position_m: [200, 50, 10]}",
        "surfaces.irs={mount: null, offset_m: null, position_m: [200, 49.5, 10], normal: [0, 1, 0]}",
    ],
    "coarse and lossy phases": ["surfaces.irs={phase_bits: 2, amplitude: {minimum: 0.2}}"],
    "urban channel": ["channels.air_ground.path_loss={model: al-hourani, state: random}"],
    "own models": ["channels.air_ground.path_loss={model: own.py:Loss}", "uavs.uav.airframe={model: own.py:Glider}"],
    "traffic": ["users.su.traffic={model: poisson, rate_bps: 1e6}"],
    "late and lost reports": ["csi={delay_s: 1, loss: 0.3, error_db: -20}"],
    "commanded primary with a least SINR": ["stations.pbs.policy=commanded", "users.pu.protection.min_sinr_db=0"],
    "power levels": ["stations.sbs.power_levels_dbm=[-10, 0, 10]"],
}


@pytest.mark.parametrize("world", WORLDS)
def test_it_beats_greedy_in_other_worlds(world):
    Path("own.py").write_text(OWN_MODELS)
    Path("flight.csv").write_text("time,id,x,y,z\n0,0,0,0,100\n20,0,200,200,100\n")
    overrides = SMALL + WORLDS[world]
    assert_sound(*planned("irs-uav", overrides, **QUICK), "irs-uav", overrides)


def test_it_plans_several_uavs_and_stations():
    overrides = [*SMALL, "uavs.uav2.destination_m=[250, -800, 120]"]
    result, ao = planned("two-uavs", overrides, **QUICK)
    assert_sound(result, ao, "two-uavs", overrides)


def test_it_gives_up_efficiency_to_arrive_on_a_small_battery():
    overrides = [*SMALL, *ROTARY, "stations.sbs.max_power_dbm=-20"]
    free = planned("irs-uav", overrides, **QUICK)[0].summary
    battery_j = 0.98 * free["energy_j"]
    held = planned("irs-uav", [*overrides, f"uavs.uav.battery_j={battery_j}"], **QUICK)[0].summary
    assert held["duration_s"] == 12
    assert held["arrival_error_m"] <= 5
    assert held["energy_j"] <= battery_j
    assert held[EFFICIENCY] < free[EFFICIENCY]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("irs-uav -c ao --set commands.delay_s=1", "flight commands arrive late"),
        ("irs-uav -c ao --set control.radio.commands.loss=0.1", "radio commands can be lost"),
        ("irs-uav -c ao --set control.surface.period_s=2", "surface commands are held"),
        ("irs-uav -c ao --set surfaces.irs.switching_s=0.2", "surface commands arrive late"),
        ("irs-uav -c ao,rounds=1 --set uavs.uav.battery_j=500 --set spectrum.subchannels=4", "on the battery"),
        ("irs-uav -c ao --set time.duration_s=1e5", "past its limit"),
        ("irs-uav -c ao,rounds=0", "rounds must be"),
        ("crn -c ao", "power levels"),
    ],
)
def test_it_says_what_it_cannot_handle(cli, arguments, cause):
    outcome = cli("run", *arguments.split(), "--record", "none")
    assert outcome.status == 2
    assert cause in outcome.err


def test_it_does_not_share_a_network():
    class Straight(netsim.Controller):
        controls = ("flight",)

    with pytest.raises(netsim.InputError, match="another controller has some of the flight"):
        netsim.run("irs-uav", [Straight(), "ao"], record="none")
