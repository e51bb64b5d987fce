"""What holds for every preset, and the choice among them."""

import json

import numpy as np
import pytest
import torch
from d3qn_support import CHANGES, SMALL, summary

import netsim
from netsim.errors import Note
from netsim.learning import Task
from netsim.learning.checkpoint import load_checkpoint
from netsim.learning.training import train
from netsim.running.run import network_of
from netsim_agents.learners.d3qn_sac.agent import D3qnSac
from netsim_agents.learners.d3qn_sac.guided.settings import JOINT
from netsim_agents.learners.d3qn_sac.learner import D3qnSacLearner
from netsim_agents.learners.d3qn_sac.replay import Replay

SETS = [word for key, value in SMALL.items() if "duration" not in key for word in ("--set", f"{key}={value}")]
QUICK = "episodes=4,minibatch=16,replay=50"


@pytest.mark.parametrize("scenario", ["irs-uav", "irs-uav-relay"])
@pytest.mark.parametrize(
    "form", ["seed=1", "actions=full", "actions=compact", "frames=false", "preset=paper,guard=true"]
)
def test_the_guards_keep_even_an_untrained_agent_safe(scenario, form):
    figures = summary(f"d3qn-sac,{form}", scenario)
    assert figures["pu_violation_rate"] == 0
    assert figures["arrival_error_m"] < 5
    assert figures["cuts"] == 0


@pytest.mark.parametrize("form", ["actions=full", "actions=compact", "preset=tuned", "preset=paper"])
def test_alone_in_a_batch_and_on_torch_it_acts_alike(form):
    agent, key = f"d3qn-sac,{form},seed=1", "energy_efficiency_bit_per_j"
    alone = netsim.run("irs-uav", agent, episodes=2, overrides=SMALL, record="none").figures[key]
    assert alone.min() > 0
    for device in (None, "cpu"):
        batch = netsim.rollout("irs-uav", agent, batch=2, device=device, overrides=SMALL, training=False)
        np.testing.assert_allclose(batch.summary[key], alone, rtol=2e-3)


def test_replay_keeps_each_row_beside_its_successor_when_it_wraps():
    replay = Replay(10, "cpu")
    for first in range(0, 28, 4):
        replay.add({"number": np.arange(first, first + 4), "goes_on": np.arange(4) < 3})
    rows, after = replay.sample(300, ("number",))
    assert set(rows["number"].tolist()) == set(range(18, 28))
    assert torch.equal(after["number"][rows["goes_on"]], rows["number"][rows["goes_on"]] + 1)


def test_replay_leaves_out_a_row_whose_successor_has_not_come():
    replay = Replay(5, "cpu")
    for number in range(8):
        replay.add({"number": np.array([number])})
        if number:
            rows, after = replay.sample(200, ("number",), unfinished=True)
            assert set(rows["number"].tolist()) == set(range(max(number - 4, 0), number))
            assert torch.equal(after["number"], rows["number"] + 1)


@pytest.mark.parametrize(
    "form", ["actions=compact,warm_episodes=4", "preset=tuned", "preset=paper,updates_per_slot=0.1"]
)
def test_a_resumed_training_ends_as_an_unbroken_one(form):
    common = {"seed": 3, "overrides": SMALL, "eval_episodes": 0, "vary": ["stations.sbs.max_power_dbm=10,30"]}
    learner = f"d3qn-sac,{form},{QUICK}"
    train("irs-uav", learner, "whole", steps=3, **common)

    def stop(status):
        if status.step == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("irs-uav", learner, "broken", steps=3, checkpoint_s=0, progress=stop, **common)
    train("irs-uav", learner, "broken", steps=3, resume=True, **common)
    whole, broken = (load_checkpoint(f"{name}/latest.pt")["policy"] for name in ("whole", "broken"))
    assert all(torch.equal(whole[name], broken[name]) for name in whole)


def test_the_untrained_controller_is_where_training_starts():
    learner = D3qnSacLearner()
    learner.start(Task([network_of("irs-uav", SMALL)], 7, "cpu", np.random.default_rng(0)))
    start, same, other = (summary(one)["energy_j"] for one in (learner.controller(), D3qnSac(seed=7), D3qnSac(seed=8)))
    assert start == same != other


def test_a_folder_runs_where_it_fits_and_says_where_it_does_not(cli):
    varied = "--vary", "time.duration_s=8,10", "--eval-episodes", 2
    assert (
        cli(
            "train", "irs-uav", "-c", f"d3qn-sac,actions=full,{QUICK}", "-o", "out", "--steps", 2, *SETS, *varied
        ).status
        == 0
    )
    others = "--set", "users.su.count=2", "--set", "spectrum.subchannels=4", "--set", "surfaces.irs.elements=3"
    done = cli("run", "irs-uav-relay", "-c", "out,controls=flight+radio", "--json", *SETS, *others)
    assert json.loads(done.out)["pu_violation_rate"] == 0
    for arguments, reason in [
        (("crn", "-c", "out"), "needs one UAV, one surface and one commanded station"),
        (("irs-uav", "-c", "out", "--set", "stations.sbs.antennas=2"), "for 4 antennas, but sbs has 2"),
        (("irs-uav", "-c", "out,actions=compact"), "trained with actions=full"),
    ]:
        refused = cli("run", *arguments)
        assert (refused.status, reason in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("irs-uav", "-c", "d3qn-sac,actions=some"), "full or compact"),
        (("irs-uav", "-c", "d3qn-sac,preset=best"), "tuned, paper or guided"),
        (("irs-uav", "-c", "d3qn-sac,discount=2"), "discount must be"),
        (("irs-uav", "-c", "d3qn-sac,minibatch=0"), "minibatch must be"),
        (("irs-uav", "-c", "d3qn-sac,gamma=0.9"), "no option gamma"),
        (("irs-uav", "-c", "d3qn-sac", "--vary", "users.su.count=2,3"), "cannot vary the number of secondary users"),
        (("two-uavs", "-c", "d3qn-sac"), "needs one UAV"),
    ],
)
def test_training_refuses_what_it_cannot_do(cli, arguments, reason):
    refused = cli("train", *arguments, "-o", "out", "--steps", 1)
    assert (refused.status, reason in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("options", "preset"),
    [
        ({}, "tuned"),
        ({"warm_episodes": 0}, "tuned"),
        ({"warm_episodes": 8}, "guided"),
        ({"actions": "compact"}, "guided"),
        ({"preset": "paper", "warm_episodes": 0}, "paper"),
    ],
)
def test_an_option_that_only_the_guided_form_has_selects_it(options, preset):
    assert D3qnSacLearner(**options).chosen.form.preset == preset


@pytest.mark.parametrize("preset", ["tuned", "paper"])
def test_a_training_of_the_first_release_resumes_as_what_it_was(preset):
    task = Task([network_of("irs-uav", SMALL)], 0, "cpu", np.random.default_rng(0))
    then = D3qnSacLearner("guided", **(JOINT if preset == "paper" else {}) | {"episodes": 2, "updates_per_slot": 0.1})
    now = D3qnSacLearner(preset, episodes=2, updates_per_slot=0.1)
    for learner in (then, now):
        learner.start(task)
    then.step(task)
    now.restore({name: part for name, part in then.state().items() if name != "preset"})
    assert now.chosen.settings == then.chosen.settings
    torch.testing.assert_close(now.weights()["policy"], then.weights()["policy"])


@pytest.mark.parametrize(
    ("scenario", "figure", "lead"),
    [
        ("irs-uav", "energy_efficiency_bit_per_j", 1.01),
        ("irs-uav-relay", "energy_efficiency_bit_per_j", 1.3),
        ("irs-uav-deadline", "throughput_bps", 1.05),
    ],
)
def test_the_shipped_weights_beat_greedy(scenario, figure, lead):
    own, rule = (
        netsim.run(scenario, one, episodes=8, batch=8, record="none") for one in ("d3qn-sac,trained=true", "greedy")
    )
    assert own.summary[figure] > lead * rule.summary[figure]
    assert (own.summary["pu_violation_rate"], own.summary["completed"], own.untrained) == (0, 1, False)


def test_the_shipped_weights_say_where_they_do_not_fit():
    assert summary("d3qn-sac")["untrained"]
    with pytest.warns(Note, match="irs-uav-relay has other time and spectrum"):
        summary("d3qn-sac,trained=true", "irs-uav-relay")
    for options, change, reason in [
        ("", CHANGES[-1], "none for a RotaryWing"),
        (",preset=paper", {"stations.sbs.antennas": 2}, "for 4 antennas, but sbs has 2"),
        (",actions=compact", {}, "no weights ship"),
        (",weights=own.pt", {}, "cannot go with weights="),
    ]:
        with pytest.raises(netsim.InputError, match=reason):
            summary(f"d3qn-sac,trained=true{options}", **change)
