"""Protection where primary stations share subchannels, and where stations hold commands of different ages."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from support import EXAMPLES, network, play

import netsim

TWO_PRIMARIES = str(Path(__file__).parent / "two-primaries.yaml")
ROUND_ROBIN = f"guarded,inner={EXAMPLES}/radio.py:RoundRobin"
FADING = "channels.ground_ground.fading=redrawn"
RISK = 0.004


@cache
def violations(controller, *overrides):
    return play(TWO_PRIMARIES, controller, overrides, batch=100)["primary/violations"]


@pytest.mark.parametrize("controller", ["greedy", "gnn", "random", "gcn-pg", ROUND_ROBIN])
@pytest.mark.parametrize(
    "overrides", [(), (FADING,), ("spectrum.subchannels=4", "users.pu2.protection.min_sinr_db=15")]
)
def test_two_primary_stations_violate_nothing_where_optimum_does_not(controller, overrides):
    if controller == "gcn-pg" and FADING in overrides:
        pytest.skip("it knows positions, and no channels")
    possible = violations("optimum", *overrides) == 0
    assert possible.mean() > 0.3
    assert not violations(controller, *overrides)[possible].any()


@pytest.mark.parametrize("controller", ["greedy", "random"])
def test_two_primary_stations_of_any_power_do_so_too(controller):
    any_power = [f"stations.{name}={{power_levels_dbm: null, max_power_dbm: 29.1}}" for name in ("pbs", "pbs2")]
    assert not violations(controller, *any_power)[violations("optimum") == 0].any()


def once_begun(scenario, controller, overrides, episodes):
    """The violation rate from each primary station's first command on, and the secondary rate."""
    laid_out = network(scenario, overrides)
    batches = [range(episodes)] if laid_out.scenario.in_step else [[episode] for episode in range(episodes)]
    runs = [netsim.rollout(laid_out, controller, episodes=one, device=None, training=False) for one in batches]
    broken, sent, schedule = (
        np.concatenate([run[name] for run in runs])
        for name in ("primary/violations", "primary/transmissions", "radio/schedule")
    )
    serving = (schedule[:, :, laid_out.stations.primary] >= 0).any((-2, -1))
    begun = np.maximum.accumulate(serving, 1).all(-1)
    assert begun.mean() > 0.8
    return broken[begun].sum() / sent[begun].sum(), np.mean([run.summary["sum_rate_bps"] for run in runs])


@pytest.mark.parametrize(
    ("controller", "share"),
    [("greedy", 0.85), ("gnn,samples=2", 0.85), ("optimum", 0.8), ("random", 0.6), ("gcn-pg", 0.6)],
)
@pytest.mark.parametrize(
    ("scenario", "overrides"),
    [
        ("crn-crowded", {"commands.loss": 0.2}),
        ("crn-crowded", {"commands.loss": 0.3, "csi.loss": 0.2}),
        ("crn-crowded", {"commands.jitter_s": 1.5}),
        (TWO_PRIMARIES, {"commands.loss": 0.2}),
    ],
)
def test_the_risk_is_kept_when_commands_are_out_of_step(scenario, overrides, controller, share):
    brief = {"time.duration_s": 25}
    risk, rate_bps = once_begun(scenario, controller, brief | overrides, 4)
    assert risk <= RISK
    assert rate_bps > share * once_begun(scenario, controller, brief, 4)[1]


@pytest.mark.parametrize("controller", ["greedy", "rzf", "wmmse", "random", ROUND_ROBIN])
def test_stations_of_any_power_keep_a_shared_limit_when_commands_are_lost(controller):
    overrides = {
        f"stations.{name}": {"power_levels_dbm": None, "max_power_dbm": 30} for name in ("pbs", "sbs1", "sbs2")
    }
    overrides |= {"time.duration_s": 25, "users.pu.protection.max_interference_dbm": -110}
    risk, rate_bps = once_begun("crn-crowded", controller, overrides | {"commands.loss": 0.3}, 8)
    assert risk <= RISK
    assert rate_bps > 0.5 * once_begun("crn-crowded", controller, overrides, 8)[1]


def test_the_guard_decides_alike_on_torch():
    overrides = {"commands.loss": 0.3, "time.duration_s": 8}
    plain, tensors = (play(TWO_PRIMARIES, "random", overrides, batch=3, device=device) for device in (None, "cpu"))
    np.testing.assert_array_equal(plain["radio/schedule"], tensors["radio/schedule"])
