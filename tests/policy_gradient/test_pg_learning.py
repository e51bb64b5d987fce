from pathlib import Path

import numpy as np
import pytest

import netsim
from netsim.learning.checkpoint import load_checkpoint, save_checkpoint
from netsim.learning.training import train
from netsim_agents.learners.policy_gradient.learner import GcnPgLearner

SHORT = {"time.duration_s": 2}


def toy(primary_m):
    """One block and two levels. The secondary user is 100 m from its station, and the primary one on the line between.

    Gain is 1e-4 / d^2 and the primary sends 10 dBm, so a secondary power of p dBm leaves the primary user an SINR of
    10 - p + 20 log10((1000 - x) / x) dB, and it needs 10.
    """
    users = {"noise_dbm": -130, "max_subchannels": 1}
    return {
        "name": "toy",
        "time": {"slot_s": 1, "duration_s": 2},
        "spectrum": {"carrier_hz": 2e9, "bandwidth_hz": 1e5, "subchannels": 1},
        "stations": {
            "pbs": {"role": "primary", "position_m": [0, 0, 1.5], "power_levels_dbm": [10]},
            "sbs": {"role": "secondary", "position_m": [1000, 0, 1.5], "power_levels_dbm": [0, 20]},
        },
        "users": {
            "pu": users | {"station": "pbs", "positions_m": [[primary_m, 0]], "protection": {"min_sinr_db": 10}},
            "su": users | {"station": "sbs", "positions_m": [[1100, 0]]},
        },
        "channels": {
            "ground_ground": {
                "path_loss": {"model": "log-distance", "exponent": 2, "reference_m": 1, "reference_loss_db": 40},
                "fading": "none",
            }
        },
    }


@pytest.mark.parametrize("name", ["gcn-pg", "mlp-pg", "cnn-pg"])
def test_it_learns_the_highest_level_that_protects(name):
    """At 20 m, 20 dBm leaves 23.8 dB. At 300 m it leaves -2.6 dB, and 0 dBm leaves 17.4 dB. No guard helps."""
    places = {"users.pu.positions_m": [[[20, 0]], [[300, 0]]]}
    train(toy(20), f"{name},guard=false,batch=1,repeats=16", "out", steps=120, vary=places, eval_episodes=0)
    for primary_m, best_w in (20, 0.1), (300, 0.001):
        beams = netsim.rollout(toy(primary_m), "out", device=None)["radio/beams"]
        assert abs(beams[0, :, 1].ravel()) ** 2 == pytest.approx([best_w] * 2, rel=1e-4)


@pytest.mark.parametrize("late", [{}, {"csi.delay_s": 1, "control.radio.latency_s": 1}])
def test_gcn_pg_finds_the_optimum_of_crn(late):
    overrides = {"time.duration_s": 4}
    train("crn", "gcn-pg", "out", steps=40, overrides=overrides | late, eval_episodes=0)
    learnt, best = (
        netsim.run("crn", name, episodes=8, batch=8, overrides=overrides, record="none").summary
        for name in ("out", "optimum")
    )
    assert learnt["sum_rate_bps"] >= 0.99 * best["sum_rate_bps"]
    assert learnt["pu_violation_rate"] == 0


@pytest.mark.parametrize(("scenario", "share"), [("crn", 0.999), ("crn-crowded", 0.95)])
def test_the_shipped_weights_come_close_to_the_optimum(scenario, share):
    shipped, best, untrained = (
        netsim.run(scenario, name, episodes=24, batch=24, overrides=SHORT, record="none")
        for name in ("gcn-pg,trained=true", "optimum", "gcn-pg")
    )
    assert shipped.summary["sum_rate_bps"] >= share * best.summary["sum_rate_bps"]
    assert shipped.summary["pu_violation_rate"] == 0
    assert (shipped.untrained, untrained.untrained) == (False, True)


def test_the_papers_preset_takes_one_whole_episode_a_step_and_learns():
    done = train(toy(300), "gcn-pg,preset=paper,learning_rate=1e-3", "out", steps=80, eval_episodes=0)
    reward = done.curves["train"]["reward"]
    assert reward[:10].min() < 0 < reward[-20:].min()  # the high level wrongs the primary user
    long = train("crn", "gcn-pg,preset=paper", "long", steps=2, overrides={"time.duration_s": 7}, eval_episodes=0)
    assert (long.episodes, long.slots) == (2, 14)


def test_the_papers_weights_are_returns_less_a_baseline_and_keep_their_scale():
    learner, network = GcnPgLearner("paper", discount=0.5), netsim.Network(netsim.load_scenario(toy(20)))
    learner._weights_of_choices(network, np.full((2, 1), 3e5), [0, 1])  # the baseline becomes 3 bit/s/Hz
    weights = learner._weights_of_choices(network, np.array([[4e5], [9e5]]), [0, 1])
    assert weights.ravel() / 2 == pytest.approx([1 + 6 / 2, 6])


def test_a_folder_of_the_first_release_resumes_as_it_began():
    """Its state named no settings, its graph saw no distances, and its `paper` tried each short episode 8 times."""
    old = "gcn-pg,preset=paper,distances=false,baseline=tries,batch=16,repeats=8,horizon=2"
    for learner, folder in (old, "old"), ("gcn-pg,preset=paper", "out"):
        train("crn", learner, folder, steps=1, overrides={"time.duration_s": 3}, eval_episodes=0)
    state = load_checkpoint("old/state.pt")
    state["learner"] = {name: state["learner"][name] for name in ("parameters", "optimiser")}
    save_checkpoint(Path("out/state.pt"), "resuming", state)
    for learner, folder in (old, "old"), ("gcn-pg,preset=paper", "out"):
        train("crn", learner, folder, steps=2, overrides={"time.duration_s": 3}, eval_episodes=0, resume=True)
    meant, resumed = (load_checkpoint(f"{folder}/latest.pt") for folder in ("old", "out"))
    assert resumed["settings"] == meant["settings"]
    assert all(values.equal(resumed["parameters"][name]) for name, values in meant["parameters"].items())


@pytest.mark.parametrize("learner", ["gcn-pg,batch=2", "gcn-pg,preset=paper"])
def test_resuming_changes_no_weight(learner):
    def stop(status):
        if status.step == 3:
            raise KeyboardInterrupt

    options = {"steps": 6, "overrides": SHORT, "eval_episodes": 2, "checkpoint_s": 0}
    train("crn", learner, "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        train("crn", learner, "parts", progress=stop, **options)
    train("crn", learner, "parts", resume=True, **options)
    whole, parts = (load_checkpoint(f"{folder}/latest.pt")["parameters"] for folder in ("whole", "parts"))
    assert all(whole[name].equal(parts[name]) for name in whole)


def test_options_go_over_the_papers_preset_and_into_the_folder():
    done = train("crn-crowded", "gcn-pg,preset=paper,widths=[4,2]", "out", steps=1, overrides=SHORT)
    saved = load_checkpoint("out/best.pt")
    assert (saved["settings"]["learning_rate"], saved["settings"]["discount"]) == (1e-5, 0.995)
    assert len(saved["parameters"]["encoder.layers.1.theta.bias"]) == 2
    assert np.isfinite([done.curves["train"][name] for name in ("reward", "loss")]).all()
    bare, guarded = (
        netsim.run("crn-crowded", name, episodes=32, batch=32, overrides=SHORT, record="none").summary
        for name in ("out,sample=true", "out,sample=true,guard=true")
    )
    assert bare["pu_violation_rate"] > guarded["pu_violation_rate"] == 0


def test_users_who_come_and_go_get_whole_missions():
    busy = {"time.duration_s": 6, "users.su1.traffic": {"model": "poisson", "rate_bps": 1e3}}
    assert train("crn", "gcn-pg,batch=1", "whole", steps=1, overrides=busy, eval_episodes=0).slots == 8 * 6
    assert train("crn", "gcn-pg,batch=1", "short", steps=1, eval_episodes=0).slots == 8 * 2


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["run", "crn-crowded", "-c", "out"], "on 8 blocks with 3 power levels, but crn-crowded has"),
        (["run", "irs-uav", "-c", "out"], "does not fit"),
        (["run", "crn", "-c", "mlp-pg,weights=out/best.pt"], "for gcn-pg, not mlp-pg"),
        (["run", "crn", "-c", "gcn-pg,devices=sbs1"], "every station"),
        (["run", "crn", "-c", "gcn-pg,guard=no"], "true or false"),
        (["run", "crn", "-c", "gcn-pg,trained=true", "--set", "users.pu.count=3"], "and for 4 primary + 2 + 2 users"),
        (["run", "crn", "-c", "mlp-pg,trained=true"], "no weights ship"),
        (["train", "crn", "-c", "gcn-pg,repeats=1"], "baseline=running"),
        (["train", "crn", "-c", "mlp-pg,edges=false"], "no graph"),
        (["train", "mu-miso", "-c", "gcn-pg"], "does not fit"),
        (["train", "crn", "-c", "gcn-pg", "--vary", "users.pu.count=3,4"], "cannot serve both"),
        (["train", "crn", "-c", "gcn-pg", "--set", "csi.jitter_s=0.5"], "jitter"),
        (["train", "crn", "-c", "gcn-pg,lr=1"], "learning_rate"),
        (["train", "crn", "-c", "gcn-pg,widths=[0,4]"], "widths"),
        (["train", "crn", "-c", "gcn-pg,preset=best"], "tuned or paper"),
        (["train", "crn", "-c", "gcn-pg,batch=4000,horizon=0"], "past the limit"),
    ],
)
def test_what_does_not_fit_is_named(cli, arguments, named):
    if arguments[0] == "run":
        train("crn", "gcn-pg,batch=1", "out", steps=1, eval_episodes=0)
    outcome = cli(*arguments, "-o", "result")
    assert outcome.status == 2
    assert named in outcome.err
    assert not Path("result").is_dir()
