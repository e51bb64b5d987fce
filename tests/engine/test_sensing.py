"""Energy detection through the engine: its statistics, its timing, and what reaches a controller."""

import re

import gymnasium
import numpy as np
import pytest
from scipy import stats
from support import EXAMPLES, Scripted, agrees, play, radio

import netsim

ALWAYS_ON = {"users.pu.activity": None}
SHORT = {"time.duration_s": 0.6}
QUIET = Scripted(("radio",))


def digham(**more):
    """5 samples of 3 dB each, and 10% false alarms."""
    detector = {"users.su.sensing": {"false_alarm": 0.1, "detection": None, "snr_db": None}}
    return detector | {"time.sensing_s": 5 / 6e6, "channels.overrides.hidden.extra_loss_db": 16.9897} | more


@pytest.mark.parametrize(("fading", "detection"), [("none", 0.9389), ("redrawn", 0.7017)])
def test_digham_s_detection_probabilities(fading, detection):
    figures = play("sensing", QUIET, digham(**{"channels.overrides.hidden.fading": fading}), 64).summary
    assert agrees(figures["detection_rate"], detection)
    assert agrees(figures["false_alarm_rate"], 0.1)


@pytest.mark.parametrize("samples", [1, 4])
def test_the_energy_is_that_of_summed_samples(samples):
    settings = digham(**ALWAYS_ON, **{"time.sensing_s": samples / 6e6, "time.duration_s": 5})
    energy = play("sensing", QUIET, settings, 25)["sensing/energy_w"][:, :, -1].ravel() / 1e-13
    noise = np.random.default_rng(0).normal(0, 0.5**0.5, (20_000, samples, 2)) @ [1, 1j]
    assert stats.ks_2samp(energy, (abs(2**0.5 + noise) ** 2).mean(-1)).pvalue > 0.001


def test_an_episode_senses_the_same_in_any_batch_and_on_torch():
    alone = play("sensing", None, SHORT, episodes=[2])
    together, on_torch = play("sensing", None, SHORT, 3), play("sensing", None, SHORT, 3, device="cpu")
    for name in ("sensing/energy_w", "sensing/result", "users/rate_bps", "stations/consumed_w"):
        np.testing.assert_allclose(together[name][2], alone[name][0], 1e-5)
        np.testing.assert_allclose(on_torch[name], together[name], 1e-5)


@pytest.mark.parametrize("policy", ["matched", "commanded"])
def test_only_secondary_stations_lose_the_time_for_sensing(policy):
    def send(obs):
        both = radio(np.array([[0, 1, 2, 3], [4] * 4])[..., None], np.array([3.0, 0.1])[:, None, None, None])
        return both(obs)

    def rows(sensing_s, decide=send):
        settings = {"users.su.sensing": None, "time.sensing_s": sensing_s, "stations.pbs.policy": policy}
        run = play("sensing", Scripted(("radio",), decide), SHORT | ALWAYS_ON | settings)
        return run["users/rate_bps"][0, 1:], run["stations/consumed_w"][0, 1:]

    def primary_only(obs):
        return send(obs) | {"beams": send(obs)["beams"] * np.array([1, 0])[:, None, None, None]}

    (shared_bps, whole_w), (alone_bps, _), (rate_bps, consumed_w) = rows(0), rows(0, primary_only), rows(0.025)
    assert (alone_bps[:, :4] > 1.5 * shared_bps[:, :4]).all()
    np.testing.assert_allclose(rate_bps, 0.25 * alone_bps + 0.75 * shared_bps, 1e-5)
    np.testing.assert_allclose(consumed_w, whole_w * [1, 0.75], 1e-5)


def test_a_commanded_primary_station_is_sensed_under_its_standing_command():
    def hop(obs):
        schedule = np.full(obs.issued.schedule.shape, -1)
        schedule[..., 0, obs.slot % 3, 0] = 0
        return {"schedule": schedule, "beams": 0.5 * (schedule >= 0)[..., None]}

    settings = {"stations.pbs.policy": "commanded", "users.su.sensing.subchannels": None, "time.duration_s": 0.04}
    found = play("multichannel", Scripted(("radio",), hop), ALWAYS_ON | settings)["sensing/result"][0, :, -1]
    assert found.tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]


def test_a_jammer_raises_false_alarms_and_a_secondary_station_does_not():
    jammer = {"stations.jam": {"role": "jammer", "position_m": [0, 50, 10], "max_power_dbm": 0}}
    assert play("multichannel", QUIET, SHORT | jammer).summary["false_alarm_rate"] == 1
    itself = play("multichannel", None, SHORT | {"stations.sbs.policy": "matched"}).summary
    assert itself["false_alarm_rate"] == 0 and itself["collision_rate"] == 1


@pytest.mark.parametrize(("delay_s", "lag", "sent_s"), [(0, 0, 0.014), (0.005, 0, 0.019), (0.09, 1, 0.014)])
def test_results_travel_in_reports_that_leave_when_sensing_ends(delay_s, lag, sent_s):
    watcher = Scripted(("radio",), radio(-1, 0))
    with netsim.open_trace(netsim.run("sensing", watcher, overrides=SHORT | {"csi.delay_s": delay_s}).trace) as trace:
        energy_w, messages = trace.read("sensing/energy_w", 0), trace.messages(0, 0)
        assert trace.attrs["data_fraction"] == pytest.approx(1 - sent_s / 0.1)
    assert messages["sender"][messages["kind"] == 1].tolist() == [4]
    assert messages["sent_ns"][1:].tolist() == [14_000_000, round(sent_s * 1e9)]
    for slot, obs in enumerate(watcher.seen):
        assert obs.users.known.tolist() == [False] * 4 + [slot >= lag]
        assert (obs.users.energy_w == (energy_w[slot - lag] if slot >= lag else 0)).all()


def test_reports_say_nothing_of_a_subchannel_that_was_not_sensed():
    watcher = Scripted(("radio",))
    play("multichannel", watcher, ALWAYS_ON | {"time.duration_s": 0.02})
    reports = watcher.seen[-1].users
    for values in (reports.sensed, reports.busy, reports.energy_w, reports.interference_w):
        assert (values[0] > 0).tolist() == [[False] * 3] * 3 + [[True, False, False]]


def test_a_local_view_hides_another_cell_s_results():
    cell = {"stations.far": {"position_m": [0, -99, 10], "max_power_dbm": 0}, "control.view": "local"}
    cell |= {"users.far_su": {"station": "far", "positions_m": [[0, -90]], "sensing": {"false_alarm": 0.1}}}
    watcher = Scripted(("radio",))
    watcher.devices = ("far",)
    play("sensing", watcher, SHORT | cell)
    assert watcher.seen[-1].users.sensed[0].any(-1).tolist() == [False] * 5 + [True]


@pytest.mark.parametrize(("commands", "first"), [({}, 2), ({"delay_s": 0.009}, 3), ({"loss": 1}, 5)])
def test_an_order_holds_from_the_first_slot_that_starts_after_it_arrives(commands, first):
    once = Scripted(("radio",), lambda obs: {"sensing": np.full((1, 4, 1), 2 if obs.slot == 1 else -1)})
    found = play("multichannel", once, {"time.duration_s": 0.05, "commands": commands})["sensing/result"][0, :, -1]
    assert np.nonzero(found >= 0)[1].tolist() == [0] * first + [2] * (5 - first)


def test_orders_replay_and_show(cli):
    lossy = "--set", "commands.loss=0.3", "--set", "csi.loss=0.2", "--set", "time.duration_s=0.4"
    assert cli("run", "multichannel", *lossy, "--episodes", 2, "--batch", 2, "-o", "run.h5").status == 0
    assert cli("replay", "run.h5", "--verify").status == 0
    assert "Sensed by" in cli("inspect", "run.h5", "--slot", 3).out
    assert "0.002 s a slot, by su" in cli("inspect", "run.h5").out
    assert cli("plot", "run.h5", "--kind", "sensing", "-o", "sensed.svg").status == 0
    printed = re.search(r"([\d.]+)% false alarms", cli("check", "sensing", "--set", "time.sensing_s=0.01416").out)
    assert float(printed[1]) == pytest.approx(5.25, abs=0.03)  # by the Gaussian approximation


def test_markov_activity_keeps_its_states():
    on = play("sensing", QUIET, batch=64)["users/active"][..., :4]
    before, after = on[:, :-1], on[:, 1:]
    assert after[before].mean() == pytest.approx(0.8, abs=0.013)
    assert (~after[~before]).mean() == pytest.approx(0.95, abs=0.004)


class Unsure(netsim.Activity):
    def states(self, users):
        while True:
            yield users.draws.uniform(users.count)


def test_an_own_activity_model_must_say_on_or_off():
    with pytest.raises(netsim.RunError, match="Unsure must give true or false"):
        play("sensing", QUIET, {"users.pu.activity.model": Unsure})
    gap = {"users.pu.activity": f"{EXAMPLES}/moving_gap.py:MovingGap"}
    assert (play("multichannel", QUIET, SHORT | gap, 2)["sensing/occupied"].sum(-1) == 2).all()


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("time.sensing_s=0.1", "shorter than the slot"),
        ("time.sensing_s=0", "no time to sense in"),
        ("time.sensing_s=1e-7", "gives 0.6 samples"),
        ("time.control_s=0.01", "cannot be under sensing_s"),
        ("time.report_wait_s=0", "cannot be under sensing_s"),
        ("users.su.sensing.subchannels=5", "has only 4"),
        ("users.su.sensing.snr_db=null", "both detection and snr_db"),
        ("users.su.sensing.detection=1", "less than 1"),
        ("users.su.reports=false", "results travel in reports"),
        ("users.pu.sensing.false_alarm=0.1", "only secondary users"),
        ("users.pu.activity={stay_on: 1, stay_off: 1}", "cannot both be 1"),
    ],
)
def test_settings_that_cannot_work(cli, setting, reason):
    outcome = cli("check", "sensing", "--set", setting)
    assert outcome.status == 2 and reason in outcome.err


def test_a_gymnasium_policy_picks_what_to_sense_and_sees_the_result():
    options = {"scenario": "multichannel", "overrides": ALWAYS_ON, "structured": True}
    env = gymnasium.make("netsim:Network-v0", **options)
    assert env.reset(seed=0)[0]["user_sensed"][-1].tolist() == [-1, 0, 0]
    seen = env.step(env.action_space.sample() | {"sensing": np.array([[3]])})[0]
    assert seen["user_sensed"][-1].tolist() == [0, 0, -1]
    assert (seen["radio_interference"][-1] > 0).tolist() == [False, False, True]


def test_the_sensing_table_gives_the_runs_detection_rate():
    result = netsim.run("sensing")
    with netsim.open_trace(result.trace) as trace:
        sensed = trace.frame("sensing")
    assert sensed["busy"][sensed["occupied"]].mean() == pytest.approx(result.summary["detection_rate"])
