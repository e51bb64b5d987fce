import numpy as np
import pytest
from environment_support import SHORT, SMALL, make
from gymnasium import spaces
from support import ROOT

import netsim
from netsim.learning.coding import PolicyController
from netsim.learning.offline import transitions

STORED = ROOT / "traces" / "v1" / "traces"
LOSSY = SMALL | {"csi.loss": 0.3, "commands.loss": 0.3}


@pytest.mark.parametrize(
    ("scenario", "overrides", "options"),
    [
        ("irs-uav", LOSSY, {}),
        ("irs-uav", SMALL | {"control.flight.period_s": 2}, {"controls": "flight"}),
        ("irs-uav", SMALL, {"action": "multi-discrete", "observation": "graph"}),
        ("irs-uav", SMALL, {"controls": "radio", "structured": True, "power_range_db": 30}),
        ("crn-crowded", SHORT, {"devices": "sbs1", "action": "discrete", "reward": "sum_rate_bps"}),
        ("crn-crowded", SHORT, {}),
    ],
)
def test_the_recorded_actions_bring_about_the_same_steps_in_the_environment(scenario, overrides, options):
    env = make(scenario, overrides, training=False, **options)
    env.action_space.seed(0)
    policy_options = {name: value for name, value in options.items() if name != "reward"}
    policy = PolicyController(lambda seen: env.action_space.sample(), **policy_options)
    data = transitions(netsim.run(scenario, policy, seed=4, episodes=2, overrides=overrides).trace, **options)
    assert (data.observation_space, data.action_space) == (env.observation_space, env.action_space)
    assert not data.timeouts.any() and data.terminals.sum() == 2

    def flat(seen, index=()):
        seen = {name: x[index] for name, x in seen.items()} if isinstance(seen, dict) else seen[index]
        return spaces.flatten(env.observation_space, seen)

    seen = env.reset(seed=4)[0]
    for step, reward in enumerate(data.rewards):
        np.testing.assert_allclose(flat(data.observations, step), flat(seen), atol=2e-3)
        structured = isinstance(data.actions, dict)
        chosen = {name: x[step] for name, x in data.actions.items()} if structured else data.actions[step]
        seen, again, over, _, _ = env.step(chosen)
        assert (again, over) == (pytest.approx(reward, rel=1e-3, abs=1e-5), data.terminals[step])
        if over:
            seen = env.reset()[0]
        else:
            np.testing.assert_allclose(flat(data.next_observations, step), flat(seen), atol=2e-3)


def test_a_trace_of_version_1_gives_its_own_rates_and_can_gain_interference():
    data = transitions(
        STORED / "levels.h5", reward="sum_rate_bps", structured=True, overrides={"csi.interference": True}
    )
    with netsim.open_trace(STORED / "levels.h5") as trace:
        for episode, rate_bps in enumerate(trace.read("summary/sum_rate_bps")):
            assert data.rewards[data.episodes == episode].mean() == pytest.approx(rate_bps, rel=1e-4)
        np.testing.assert_array_equal(data.commands.schedule[0], trace.read("radio/schedule", 0, 0))
    assert data.observations["radio_total_interference"].any()


@pytest.mark.parametrize("name", ["killed", "battery"])
def test_a_cut_off_episode_times_out_and_a_flat_battery_terminates(name):
    data = transitions(STORED / f"{name}.h5")
    with netsim.open_trace(STORED / f"{name}.h5") as trace:
        done, finished = trace.read("slots_done"), trace.read("episodes/finished") > 0
    assert done.min() < trace.scenario.time.slots
    assert data.episodes[data.terminals].tolist() == np.flatnonzero(finished).tolist()
    assert data.episodes[data.timeouts].tolist() == np.flatnonzero(~finished & (done > 1)).tolist()
    assert len(data.rewards) == done.sum() - data.timeouts.sum()


def test_an_action_space_of_ones_own_needs_its_inverse():
    options = {"controls": "flight", "action": lambda obs, left: [0, 0.2 * left], "action_space": spaces.Discrete(2)}
    trace = netsim.run("irs-uav", PolicyController(lambda seen: int(seen[-1] > 0), **options), overrides=SMALL).trace
    with pytest.raises(netsim.InputError, match="pass `encode`"):
        transitions(trace, **options)
    data = transitions(trace, encode=lambda obs, commands: commands.acceleration_mps2.any(), **options)
    assert data.actions.tolist() == (data.observations[:, -1] > 0).tolist() and data.actions.any()


def test_powers_that_the_action_cannot_hold_are_noted():
    one_subchannel = PolicyController(lambda seen: [0.5] * 32 + [1, -1, -1, -1] + [1] * 4, "radio", power_range_db=30)
    with pytest.warns(netsim.errors.Note, match="power_range_db would keep them"):
        transitions(netsim.run("irs-uav", one_subchannel, overrides=SMALL).trace, "radio")
