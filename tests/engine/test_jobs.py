from pathlib import Path

import gymnasium
import numpy as np
import pytest
from support import SMALL

import netsim
from netsim.errors import InputError, RunError

CHATTY = """
import netsim
from netsim_agents.rules.greedy import Greedy

class Chatty(Greedy):
    batched = False

    def __init__(self, fails=False):
        super().__init__()
        self.fails = fails

    def act(self, obs):
        luck = self.setup.rng.random()
        self.send("pbs", f"kind {int(4 * luck)}")
        if self.fails and obs.slot == 1 and self.setup._seeds.numbers == [3]:
            raise ValueError("unlucky")
        return super().act(obs)
"""
SHORT = {"time.duration_s": 3}


def contents(path):
    with netsim.open_trace(path) as trace:
        found = {name: trace.read(name) for name in trace.datasets if "decision_time" not in name}
    order = found["events/episode"].argsort(kind="stable")  # a batch's messages are interleaved as flushes fall
    return {name: values[order] if trace.datasets[name].axes == "M" else values for name, values in found.items()}


def test_two_jobs_give_the_figures_and_trace_of_one():
    Path("chatty.py").write_text(CHATTY)
    one, two = (
        netsim.run("crn", "chatty.py:Chatty", overrides=SHORT, episodes=7, batch=2, jobs=jobs) for jobs in (1, 2)
    )
    assert (one.figures["sum_rate_bps"] == two.figures["sum_rate_bps"]).all()
    np.testing.assert_equal(contents(two.trace), contents(one.trace))


def test_a_fault_in_a_worker_leaves_the_slots_before_it(cli):
    Path("chatty.py").write_text(CHATTY)
    outcome = cli(
        "run",
        "crn",
        "-c",
        "chatty.py:Chatty,fails=true",
        "--episodes",
        6,
        "-j",
        2,
        "--set",
        "time.duration_s=3",
        "-o",
        "run.h5",
    )
    assert outcome.status == 1 and "slot 1" in outcome.err and "unlucky" in outcome.err
    assert contents("run.h5")["slots_done"].tolist() == [3, 3, 3, 1, 0, 0]


def test_an_instance_from_a_script_is_copied_to_the_workers():
    class Exits(netsim.Controller):
        controls = ("radio",)

        def act(self, obs):
            import os

            os._exit(3)

    Exits.__module__ = "__main__"
    with pytest.raises(RunError, match="ended with status 3"):
        netsim.run("crn", Exits(), episodes=2, jobs=2, record="none")


def test_a_split_environment_of_many_agents_steps_as_a_whole_one():
    envs = [netsim.parallel_env("crn-multi", num_envs=3, overrides=SHORT, jobs=jobs) for jobs in (1, 2)]
    np.testing.assert_equal(*(env.reset(seed=4) for env in envs))
    assert len(envs[0].agents) > 1
    while envs[0].agents:
        actions = {name: envs[0].action_space(name).sample() for name in envs[0].agents}
        np.testing.assert_equal(*(env.step(actions) for env in envs))
        np.testing.assert_equal(*(env.state() for env in envs))
    assert not envs[1].agents
    envs[1].close()
    with pytest.raises(InputError, match="needs num_envs"):
        netsim.parallel_env("crn-multi", jobs=2)


def test_the_parts_of_a_split_environment_never_fall_out_of_step():
    envs = gymnasium.make_vec("Network-v0", 3, scenario="crn", jobs=2)
    envs.reset(seed=0)
    actions = envs.action_space.sample()
    with pytest.raises(InputError, match="must be 3, one for each episode, not 4"):
        envs.step(actions[[0, 1, 2, 2]])
    envs.step(actions)
    with pytest.raises(InputError, match="NaN"):
        envs.step(actions * [[1], [1], [np.nan]])  # which only the worker sees
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step(actions)
    envs.close()


def test_a_split_vector_environment_steps_as_a_whole_one():
    envs = [gymnasium.make_vec("Network-v0", 3, scenario="irs-uav", overrides=SMALL, jobs=jobs) for jobs in (1, 2)]
    envs[0].action_space.seed(0)
    np.testing.assert_equal(*(env.reset(seed=4) for env in envs))
    for _ in range(9):  # past the end of an episode
        action = envs[0].action_space.sample()
        np.testing.assert_equal(*(env.step(action) for env in envs))
    envs[1].close()
    with pytest.raises(InputError, match="battery"):
        gymnasium.make_vec("Network-v0", 2, overrides={"uavs.uav.battery_j": 1e5}, jobs=2)
