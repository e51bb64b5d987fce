from functools import cache

import pytest

import netsim
from netsim_agents.optimisers.mpc import Mpc

EFFICIENCY = "energy_efficiency_bit_per_j"
SMALL = (
    "spectrum={subchannels: 8, bandwidth_hz: 1.25e6}",
    "surfaces.irs.elements=[4, 4]",
    "time.duration_s=16",
    "uavs.uav.destination_m=[150, 0, 100]",
)
ROTARY = ("uavs.uav.airframe={model: rotary-wing}", "uavs.uav.min_speed_mps=0")
RELAY = ("stations.sbs={mount: null, position_m: [100, 50, 25], max_power_dbm: 0}",)
WORLDS = {
    "as shipped": (),
    "relay": RELAY,
    "rotary wing": ROTARY,
    "late and lost reports": ("csi={delay_s: 1, loss: 0.3}",),
    "late commands": ("control.flight.commands.delay_s=2",),
    "lost commands": ("control.flight.commands.loss=0.1",),
    "held commands": ("control.flight.period_s=2",),
    "traffic": ("users.su.traffic={model: poisson, rate_bps: 3e6}",),
    "users who come and go": ("users.su.activity={mean_on_s: 5, mean_off_s: 5}",),
    "more slots than steps in a plan": ("time.slot_s=0.032", "surfaces.irs=null"),
}


@cache
def summary(controller, *overrides, scenario="irs-uav"):
    return netsim.run(scenario, controller, seed=3, overrides=[*SMALL, *overrides], record="none").summary


def plans_made(*overrides, **options):
    copies = []

    class Kept(Mpc):
        def reset(self, setup):
            copies.append(self)
            super().reset(setup)

    netsim.run("irs-uav", Kept(**options), seed=3, overrides=[*SMALL, *overrides], record="none")
    return copies[0].replanning.plans


@pytest.mark.parametrize("world", WORLDS)
def test_it_arrives_safely_and_ahead_of_greedy(world):
    own, greedy = (summary(name, *WORLDS[world]) for name in ("mpc", "greedy"))
    assert own["completed"] == 1
    assert own["pu_violation_rate"] <= 0.01 * ("reports" in world)
    assert own[EFFICIENCY] > 1.005 * greedy[EFFICIENCY]


@pytest.mark.parametrize(("world", "share"), [("as shipped", 0.985), ("relay", 0.94), ("rotary wing", 0.985)])
def test_it_comes_near_the_oracle(world, share):
    own = summary("mpc", *WORLDS[world])
    assert own[EFFICIENCY] >= share * summary("ao,rounds=1", *WORLDS[world])[EFFICIENCY]
    assert own["cuts"] == 0


def test_it_flies_several_uavs():
    far = "uavs.uav2.destination_m=[250, -800, 120]"
    own, greedy = (summary(name, far, scenario="two-uavs") for name in ("mpc", "greedy"))
    assert (own["completed"], own["pu_violation_rate"]) == (1, 0)
    assert own[EFFICIENCY] > 1.005 * greedy[EFFICIENCY]


def test_it_plans_for_a_battery_that_its_free_flight_would_empty():
    faint = (*ROTARY, "stations.sbs.max_power_dbm=-20")
    free = summary("mpc", *faint)
    battery = f"uavs.uav.battery_j={0.98 * free['energy_j']}"
    held = summary("mpc", *faint, battery)
    assert held["completed"] == 1
    assert held[EFFICIENCY] > 1.2 * summary("greedy", *faint, battery)[EFFICIENCY]


def test_it_is_home_when_a_battery_that_cannot_last_runs_flat():
    own = summary("mpc", "uavs.uav.battery_j=1500")
    assert own["duration_s"] < 16
    assert own["arrival_error_m"] <= 5


def test_it_plans_again_only_when_something_has_changed():
    assert plans_made("users.su.mobility=static") == 1
    assert plans_made(moved_m=0, replan_s=4) == 4


def test_flaws_that_are_next_to_nothing_change_next_to_nothing():
    flawed = summary("mpc", "csi={error_db: -200, loss: 1e-9}", "commands={loss: 1e-9, delay_s: 1e-9}")
    assert flawed[EFFICIENCY] == pytest.approx(summary("mpc")[EFFICIENCY], rel=2e-3)


def test_it_is_no_oracle_and_its_trace_replays(cli):
    result = netsim.run("irs-uav", "mpc", overrides=SMALL, output="run.h5")
    assert not result.oracle
    assert cli("replay", "run.h5", "--verify").status == 0


@pytest.mark.parametrize("option", ["replan_s=-1", "moved_m=.nan", "phase_steps=1.5"])
def test_bad_options_are_named(cli, option):
    outcome = cli("run", "irs-uav", "-c", f"mpc,{option}", "--record", "none")
    assert outcome.status == 2
    assert option.partition("=")[0] in outcome.err
