"""Users' own metrics, logs, nodes and messages."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import simpy
import torch
from support import EXAMPLES, SMALL, Scripted, one_link, play, radio

import netsim

WEAKEST, OUTAGE = f"{EXAMPLES}/outage.py:Weakest", f"{EXAMPLES}/outage.py:Outage"
SHORT = {"time.duration_s": 6}
RUNS = []


class Told(netsim.Node):
    """Runs the newest generator function in RUNS, or the one at `place`."""

    logs = {"value": (), "pair": (2,)}  # noqa: RUF012

    def __init__(self, place=-1, batched=False):
        self.place, self.batched = place, batched

    def run(self):
        yield from RUNS[self.place](self)


class Measured(netsim.Metric):
    def slot(self, rows, network):
        return RUNS[-1](rows)


class Smooth(netsim.Metric):
    differentiable = True

    def slot(self, rows, network):
        return rows["users/rate_bps"].sum(-1)


@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    monkeypatch.setitem(sys.modules, "plug", sys.modules[__name__])
    RUNS.clear()


def node(run, name="told", **options):
    RUNS.append(run)
    return {f"nodes.{name}": {"model": "plug:Told", "place": len(RUNS) - 1} | options}


def stored(result, name):
    with netsim.open_trace(result.trace) as trace:
        return trace.read(name)


def test_a_metric_is_the_same_live_in_a_batch_and_measured_afterwards(cli):
    settings = SHORT | {"metrics.weakest_bps": WEAKEST}
    alone, together = (netsim.run("crn", overrides=settings, episodes=3, batch=batch) for batch in (1, 3))
    expected = stored(alone, "users/rate_bps")[..., 4:].mean(1).min(-1)
    plain = netsim.run("crn", overrides=SHORT, episodes=3)
    later = netsim.replay(plain.trace, overrides={"metrics.weakest_bps": WEAKEST})
    for figures in (alone.figures, together.figures, later.figures):
        assert figures["weakest_bps"] == pytest.approx(expected)
        assert figures["min_rate_bps"] == pytest.approx(expected)
    assert stored(alone, "metrics/weakest_bps").shape == (3, 6, 4)
    assert json.loads(cli("inspect", alone.trace, "--json").out)["weakest_bps"] == pytest.approx(expected.mean())
    assert "only be given metrics" in cli("replay", plain.trace, "--set", "csi.loss=0.1").err


def test_the_fifth_percentile_is_numpy_s():
    result = netsim.run("crn-city", "random", overrides={"time.duration_s": 4})
    assert result.summary["p5_rate_bps"] == pytest.approx(
        np.percentile(stored(result, "users/rate_bps")[0, :, :64].mean(0), 5)
    )


def test_a_differentiable_metric_has_a_gradient_and_another_gets_numpy():
    amplitude = torch.tensor(0.5, requires_grad=True)
    settings = {"metrics.smooth": "plug:Smooth", "metrics.weakest": WEAKEST}
    run = play(one_link(), Scripted(("radio",), radio(0, amplitude)), settings, device="cpu")
    run.summary["smooth"].sum().backward()
    assert amplitude.grad.item() == pytest.approx(2e6 / np.log(2) / 0.5, rel=1e-3)
    assert run.summary["weakest"].item() == pytest.approx(run.summary["smooth"].item())


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (f"metrics.sum_rate_bps={WEAKEST}", "a built-in figure or column has this name"),
        (f"metrics.a/b={WEAKEST}", "letters, digits and underscores"),
        (f"metrics.x={OUTAGE}", "has no method episode"),
        (f"nodes.sbs1={OUTAGE}", "this one is taken"),
    ],
)
def test_check_refuses(cli, setting, message):
    outcome = cli("check", "crn", "--set", setting)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize("batched", [False, True])
def test_controllers_log_in_reset_and_act_and_gaps_are_nan(batched):
    class Logger(netsim.Controller):
        controls = ("flight",)

        def reset(self, setup):
            self.logs = {"x_m": (len(setup.network.users),), "start": ()}
            self.log("start", 7)

        def act(self, obs):
            if obs.slot % 2:
                self.log("x_m", obs.users.position_m[..., 0])
            return netsim.Action()

    Logger.batched = batched
    guarded = netsim.load_controller("guarded", inner=Logger())
    result = netsim.run("irs-uav", guarded, overrides=SMALL, episodes=2, batch=2)
    logged = stored(result, "log/x_m")
    assert (logged[:, 1::2] == stored(result, "users/position_m")[:, 1::2, :, 0]).all()
    assert np.isnan(logged[:, ::2]).all()
    assert stored(result, "log/start")[:, 0].tolist() == [7, 7]
    netsim.replay(result.trace, verify=True)


def test_a_station_fails_and_the_trace_replays_without_the_code(cli):
    Path("fault.py").write_text(Path(EXAMPLES, "outage.py").read_text())
    fault = {"model": "fault.py:Outage", "start_s": 2, "length_s": 1.5}
    result = netsim.run("crn", overrides=SHORT | {"nodes.fault": fault, "metrics.weakest": "fault.py:Weakest"})
    Path("fault.py").unlink()
    assert stored(result, "stations/on")[0, :, 1].tolist() == [1, 1, 0, 0, 1, 1]
    assert (stored(result, "users/rate_bps")[0, :, 4:6].sum(-1) > 0).tolist() == [1, 1, 0, 0, 1, 1]
    assert not stored(result, "stations/consumed_w")[0, 2:4, 1].any()
    replayed = cli("replay", result.trace, "--verify")
    assert (replayed.status, "weakest is left out; supply its code with --model fault.py" in replayed.err) == (0, True)
    assert "--model fault.py" in cli("replay", result.trace, "-c", "random").err
    assert "alarm" in cli("inspect", result.trace, "--slot", 2).out
    with netsim.open_trace(result.trace) as trace:
        alarms = trace.frame("messages").query("kind == 'alarm'")
    assert alarms[["slot", "sender", "receiver", "sent_s"]].values.tolist() == [
        [2, "fault", "greedy", 2],
        [3, "fault", "greedy", 3.5],
    ]


def test_a_user_who_is_off_is_not_served_and_a_primary_station_that_is_off_owes_nothing():
    def run(self):
        self.switch("su1.0", False)
        yield self.slot_end()
        self.switch("su1", True)
        self.switch("pbs", False)

    watcher = Scripted(("radio",), lambda obs: vars(greedy.act(obs)))
    greedy = netsim.load_controller("greedy")
    watcher.reset = lambda setup: (setattr(greedy, "setup", setup), greedy.reset(setup))
    run = play("crn", watcher, SHORT | node(run))
    assert (run["users/rate_bps"][0, :2, 4] > 0).tolist() == [False, True]
    assert (run["primary/transmissions"][0, :2].tolist(), run["primary/violations"].sum()) == ([4, 0], 0)
    assert [obs.stations_on[0, 0] for obs in watcher.seen[:2]] == [True, False]


def test_a_node_changes_no_draw():
    def run(self):
        while True:
            yield self.slot_end()
            self.log("value", self.rng.random() + self.draws.uniform())
            self.send("controllers", "noise")

    lossy = SMALL | {"csi.loss": 0.3, "control.backhaul.loss": 0.5}
    plain, watched = play("irs-uav", "random", lossy), play("irs-uav", "random", lossy | node(run))
    assert (plain["users/rate_bps"] == watched["users/rate_bps"]).all()
    assert len(set(watched["log/value"].ravel())) == 6


@pytest.mark.parametrize(("delay_s", "lag"), [(0, 1), (0.002, 2), (1, 2), (1.5, 3)])
def test_a_message_reaches_the_first_decision_after_its_arrival(delay_s, lag):
    def run(self):
        while True:
            rows = yield self.slot_end()
            self.send("bs", "load", rate_bps=rows["users/rate_bps"])

    watcher = Scripted(("radio",), lambda obs: radio(0, (obs.slot + 1) / 10)(obs))
    result = netsim.run(one_link(), watcher, overrides=node(run) | {"control.backhaul.delay_s": delay_s})
    assert [len(obs.messages) for obs in watcher.seen] == [0] * lag + [1] * (6 - lag)
    (message,) = watcher.seen[lag].messages
    assert (message.kind, message.sender, message.sent_s) == ("load", "told", 1)
    assert message.payload["rate_bps"] == stored(result, "users/rate_bps")[0, 0]


@pytest.mark.parametrize("batched", [False, True])
def test_lossy_messages_are_the_same_in_any_batch(batched):
    def sender(self):
        while True:
            rows = yield self.slot_end()
            self.send("echo", "place", x_m=rows["users/position_m"][..., 0, 0])

    def echo(self):
        while True:
            message = yield self.receive()
            self.log("value", message.payload["x_m"])

    settings = (
        {"time.duration_s": 200, "control.backhaul.loss": 0.3} | node(sender, batched=batched) | node(echo, "echo")
    )
    alone, together = (netsim.run("crn", overrides=settings, episodes=3, batch=batch) for batch in (1, 3))
    heard = stored(alone, "log/value_echo")
    np.testing.assert_array_equal(heard, stored(together, "log/value_echo"))
    assert np.isnan(heard).mean() == pytest.approx(0.3, abs=0.06)
    assert (heard == stored(alone, "users/position_m")[:, :, 0, 0])[~np.isnan(heard)].all()
    with netsim.open_trace(together.trace) as trace:
        sent = trace.frame("messages").query("kind == 'place'").sort_values(["episode", "slot"])
    assert sent["lost"].tolist() == np.isnan(heard).ravel().tolist()


def test_controllers_message_each_other_and_reply_to_the_sender():
    def ask(obs):
        pilot.send("controllers", "question", slot=obs.slot)
        return {}

    def answer(obs):
        for message in obs.messages:
            operator.send(message.sender, "answer", slot=message.payload["slot"])
        return {}

    pilot, operator = Scripted(("flight",), ask), Scripted(("surface", "radio"), answer)
    play("irs-uav", [pilot, operator], SMALL)
    assert [[(one.sender, one.payload["slot"]) for one in obs.messages] for obs in pilot.seen[:3]] == [
        [],
        [("sbs", 0)],
        [("sbs", 1)],
    ]


def test_conditions_and_interrupts_work_and_lose_no_message():
    def waiter(self):
        yield self.receive() | self.env.timeout(10**9)
        sleeper = self.env.process(sleep(self))
        yield self.env.timeout(2 * 10**9)
        sleeper.interrupt()
        self.log("pair", (yield self.receive()).payload["pair"])

    def sleep(self):
        with pytest.raises(simpy.Interrupt):
            yield self.env.timeout(10**12)
        self.log("value", 1)

    def caller(self):
        yield self.env.timeout(2 * 10**9)
        self.send("told", "late", pair=[1, 2])

    run = play(one_link(), None, node(waiter) | node(caller, "caller"))
    assert (run["log/pair_told"][0, 3].tolist(), run["log/value_told"][0, 3]) == ([1, 2], 1)


def spin(self):
    while True:
        yield self.env.timeout(0)


def in_a_child(self):
    yield self.env.process(1 / 0 for _ in "x")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda self: 1 / 0, r"the node told raised ZeroDivisionError.*test_plug_ins.py:\d+"),
        (lambda self: self.log("other", 1), "logged 'other', but before slot 0 its `logs` declared value, pair"),
        (lambda self: self.log("pair", [1, 2, 3]), r"logged pair with shape \(3,\); expected \(2,\)"),
        (lambda self: self.log("value", "high"), "real numbers"),
        (lambda self: self.send("nobody", "hello"), "'nobody'; the receivers are: controllers, bs, told"),
        (lambda self: self.switch("bss", False), "did you mean bs"),
        (lambda self: [5], "yielded 5, which is no SimPy event"),
        (spin, "without letting time pass"),
        (in_a_child, "the node told raised ZeroDivisionError"),
    ],
)
def test_a_node_s_fault_names_it_and_the_slot_and_leaves_a_trace(fault, message):
    def run(self):
        yield self.env.timeout(3 * 10**9)
        yield from fault(self)

    with pytest.raises(netsim.RunError, match=f"slot 3: .*{message}"):
        netsim.run(one_link(), overrides=node(run), output="cut.h5")
    with netsim.open_trace("cut.h5") as trace:
        assert trace.slots_done.tolist() == [3]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (lambda rows: rows["nothing"], "slot 0: the metric mine raised KeyError.*it can read .*radio/schedule"),
        (lambda rows: rows["users/rate_bps"].sum(), r"must begin with the batch's \(2,\)"),
        (lambda rows: rows["users/rate_bps"], "one number an episode"),
        (lambda rows: rows["users/rate_bps"].fill(0), "read-only"),
        (lambda rows: None, "expected real numbers"),
    ],
)
def test_a_metric_s_fault_names_it(value, message):
    RUNS.append(value)
    with pytest.raises(netsim.RunError, match=message):
        play("crn", None, SHORT | {"metrics.mine": "plug:Measured"}, batch=2)


class Logged(netsim.Metric):
    def __init__(self, dataset):
        self.reads = (dataset,)

    def episode(self, mean):
        return mean[self.reads[0]]


def test_a_metric_that_reads_a_log_leaves_out_the_slots_after_a_flat_battery():
    def run(self):
        while True:
            self.log("value", 3)
            yield self.slot_end()

    settings = (
        SMALL
        | node(run)
        | {"uavs.uav.battery_j": 600, "metrics.mine": {"model": "plug:Logged", "dataset": "log/value"}}
    )
    summary = netsim.run("irs-uav", overrides=settings, record="none").summary
    assert (summary["mine"], summary["completed"]) == (3, 0)
    with pytest.raises(netsim.RunError, match="reads log/valu, which this run does not have"):
        netsim.run("irs-uav", overrides=settings | {"metrics.mine.dataset": "log/valu"}, record="none")


def test_a_batched_sender_s_arrays_are_split_by_episode_and_its_lists_are_not():
    def sender(self):
        self.send("echo", "news", each=np.array([[1, 2], [3, 4]]), shared=[5, 6])
        yield self.slot_end()
        self.send("echo", "news", each=np.zeros(3))

    def echo(self):
        payload = (yield self.receive()).payload
        heard.append((payload["each"].tolist(), payload["shared"]))

    heard = []
    with pytest.raises(netsim.RunError, match="begin with the batch's axes"):
        play(one_link(), None, node(sender, batched=True) | node(echo, "echo"), batch=2)
    assert heard == [([1, 2], [5, 6]), ([3, 4], [5, 6])]
