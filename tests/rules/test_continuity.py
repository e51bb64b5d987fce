"""A delay, jitter, loss or error that is next to nothing changes next to nothing."""

from functools import cache

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import EXAMPLES, SMALL, play

import netsim
from netsim.scenario import PARTS

ON_AND_OFF = {"mean_on_s": 2, "mean_off_s": 2}
AIR = SMALL | {"time.duration_s": 4, "uavs.uav.destination_m": None, "spectrum.subchannels": 8}
CELLS = {"time.duration_s": 4}
WORLDS = {
    "air": ("irs-uav", AIR),
    "air, on and off": ("irs-uav", AIR | {"users.pu.activity": ON_AND_OFF, "users.su.activity": ON_AND_OFF}),
    "air, traffic": ("irs-uav", AIR | {"users.pu.traffic": {"model": "poisson", "rate_bps": 1e4}}),
    "air, SINR": ("irs-uav", AIR | {"users.pu.protection": {"min_sinr_db": 10, "max_interference_dbm": None}}),
    "air, fading hop": (
        "irs-uav-relay",
        {"time.duration_s": 4, "uavs.uav.destination_m": None, "spectrum.subchannels": 8}
        | {"channels.overrides.hop": {"between": ["sbs", "irs"], "rician_k_db": 0}},
    ),
    "cells": ("crn-crowded", CELLS),
    "cells, on and off": ("crn-crowded", CELLS | {"users.pu.activity": ON_AND_OFF}),
    "cells, fading": ("crn-crowded", CELLS | {"channels.ground_ground.fading": "redrawn"}),
}
CONTROLLERS = {
    "air": [
        "greedy",
        "random",
        "rzf",
        "wmmse",
        "neural-planner",
        "d3qn-sac",
        f"guarded,inner={EXAMPLES}/radio.py:RoundRobin",
    ],
    "cells": ["greedy", "random", "optimum", "gnn", "gcn-pg"],
}
CASES = [(world, controller) for world in WORLDS for controller in CONTROLLERS[world.split(",")[0]]]

LINKS = ["csi", "commands", *(f"control.{part}.commands" for part in PARTS)]
KEYS = [f"{link}.{key}" for link in LINKS for key in ("delay_s", "jitter_s", "loss")]
KEYS += [f"control.{part}.latency_s" for part in PARTS] + ["surfaces.irs.switching_s"]
FLAWS = st.fixed_dictionaries(
    {}, optional={key: st.floats(1e-9, 1e-6) for key in KEYS} | {"csi.error_db": st.floats(-200, -160)}
)


def figures(world, controller, flaws=()):
    scenario, overrides = WORLDS[world]
    flaws = {key: value for key, value in dict(flaws).items() if "air" in world or not key.startswith("surfaces")}
    summary = netsim.run(scenario, controller, overrides=overrides | flaws, seed=1).summary
    return [summary[name] for name in ("sum_rate_bps", "primary_rate_bps", "pu_violation_rate")]


flawless = cache(figures)


@settings(max_examples=40, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(CASES), FLAWS)
def test_results_are_continuous_at_zero(case, flaws):
    assert figures(*case, flaws) == pytest.approx(flawless(*case), rel=2e-3)


@pytest.mark.parametrize(("world", "controller"), CASES)
def test_the_least_loss_and_error_cost_nothing(world, controller):
    flaws = {"csi.error_db": -200, "csi.loss": 1e-9, "commands.loss": 1e-9}
    assert figures(world, controller, flaws) == pytest.approx(flawless(world, controller), rel=2e-3)


def test_ao_accepts_flaws_that_are_next_to_nothing():
    flaws = {"commands.loss": 1e-9, "commands.jitter_s": 1e-9, "csi.delay_s": 1e-9, "csi.error_db": -200}
    assert figures("air", "ao,rounds=1", flaws) == pytest.approx(figures("air", "ao,rounds=1"), rel=2e-3)


@pytest.mark.parametrize("world", ["air, on and off", "air, SINR", "air, fading hop"])
def test_a_lost_report_costs_only_the_slot_that_lacks_it(world):
    scenario, overrides = WORLDS[world]
    whole, lossy = (play(scenario, "rzf", overrides | {"csi.loss": loss}, batch=32) for loss in (0, 0.02))
    same = np.isclose(lossy["users/rate_bps"].sum(-1), whole["users/rate_bps"].sum(-1), rtol=2e-3)
    assert 0.6 < same.mean() < 1  # all eight reports arrive in 85% of slots
