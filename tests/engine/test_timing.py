"""The order of events, and what delay, period and loss do."""

import numpy as np
import pytest
from support import SMALL, Scripted, one_link, play, radio

import netsim


def events(result):
    with netsim.open_trace(result.trace) as trace:
        columns = trace.messages(0)
    return list(
        zip(
            *(columns[name].tolist() for name in ("slot", "kind", "sender", "receiver", "sent_ns", "arrived_ns")),
            strict=True,
        )
    )


def test_event_log_of_two_slots():
    settings = SMALL | {
        "time": {"slot_s": 0.1, "duration_s": 0.2},
        "uavs.uav.destination_m": None,
        "users.su.count": 1,
        "users.pu.count": 1,
        "csi.delay_s": 0.03,
        "commands.delay_s": 0.002,
        "control.radio.latency_s": 0.01,
        "control.flight.period_s": 0.2,
    }
    ms = 10**6
    assert events(netsim.run("irs-uav", overrides=settings)) == [
        (0, 0, -1, -1, 0, 0),
        (0, 1, 0, -1, 0, 30 * ms),
        (0, 1, 1, -1, 0, 30 * ms),
        (0, 2, 0, 0, 0, 2 * ms),
        (0, 3, 0, 0, 0, 2 * ms),
        (0, 4, 0, 1, 10 * ms, 12 * ms),
        (1, 0, -1, -1, 100 * ms, 100 * ms),
        (1, 1, 0, -1, 100 * ms, 130 * ms),
        (1, 1, 1, -1, 100 * ms, 130 * ms),
        (1, 3, 0, 0, 100 * ms, 102 * ms),
        (1, 4, 0, 1, 110 * ms, 112 * ms),
    ]


def test_controllers_decide_in_order_and_see_earlier_commands_as_issued():
    turns = []

    def noting(part, fields):
        return Scripted((part,), lambda obs: turns.append((obs.slot, part)) or fields(obs))

    flight = noting("flight", lambda obs: {"acceleration_mps2": [[[0, 99 + obs.slot, 0]]]})
    surface = noting("surface", lambda obs: {"coefficients": 0 * obs.issued.coefficients + 3j})
    last = noting("radio", lambda obs: {})
    play("irs-uav", [last, surface, flight], SMALL)
    assert turns == [(slot, part) for slot in range(6) for part in ("flight", "surface", "radio")]
    assert last.seen[2].issued.acceleration_mps2.tolist() == [[[0, 101, 0]]]
    assert (last.seen[0].issued.coefficients == 3j).all()
    assert (flight.seen[0].issued.coefficients == 1).all()


def test_a_report_delayed_by_whole_slots_is_never_a_slot_later_for_rounding():
    watcher = Scripted(("radio",))
    play(one_link(), watcher, {"time": {"slot_s": 0.001, "duration_s": 0.3}, "csi.delay_s": 0.003})
    assert [obs.users.slot.item() for obs in watcher.seen] == [-1] * 3 + list(range(297))
    assert [obs.report_age_s.item() for obs in watcher.seen[2:4]] == [np.inf, 0.003]


def test_reports_have_a_period_and_carry_the_slot_before_s_rate():
    watcher = Scripted(("radio",), lambda obs: radio(0, 0.1 * obs.slot)(obs))
    run = play(one_link(), watcher, {"csi.period_s": 2})
    assert [obs.users.slot.item() for obs in watcher.seen] == [0, 0, 2, 2, 4, 4]
    assert [obs.users.rate_bps.item() for obs in watcher.seen[::2]] == [0, *run["users/rate_bps"][0, [1, 3], 0]]


@pytest.mark.parametrize(
    ("settings", "first"),
    [
        ({}, 0),
        ({"commands.delay_s": 0.11}, 1),
        ({"commands.delay_s": 0.1, "time.control_s": 0.1}, 0),
        ({"commands.delay_s": 1, "control.radio.latency_s": 1}, 2),
        ({"commands.delay_s": 1, "control.radio.latency_s": 1.000000001, "time.control_s": 0}, 3),
    ],
)
def test_a_command_acts_from_the_first_transmission_at_or_after_its_arrival(settings, first):
    once = Scripted(("radio",), lambda obs: radio(0, 1)(obs) if obs.slot == 0 else {})
    rate_bps = play(one_link(), once, settings)["users/rate_bps"].ravel()
    snr = (299_792_458 / 2.5e9 / (4 * np.pi * 100)) ** 2 / 10 ** (-20.4 + 6)
    expected_bps = 1e6 * np.log2(1 + snr) * (1 - settings.get("time.control_s", 0))
    assert rate_bps == pytest.approx([0] * first + [expected_bps] * (6 - first), rel=1e-6)


def test_with_jitter_the_later_measurement_and_the_later_command_win():
    settings = {"time.duration_s": 200, "csi.jitter_s": 6, "commands.jitter_s": 6}
    watcher = Scripted(("radio",), lambda obs: radio(0, (obs.slot + 1) / 200)(obs))
    result = netsim.run(one_link(), watcher, overrides=settings, batch=4)
    log = events(result)
    with netsim.open_trace(result.trace) as trace:
        applied = np.round(abs(trace.read("radio/beams", 0)).ravel() * 200) - 1
    for kind, held in ((1, [obs.users.slot.item() for obs in watcher.seen]), (4, applied.tolist())):
        arrivals = [(slot, arrived_ns) for slot, of_kind, *_, arrived_ns in log if of_kind == kind]
        assert arrivals != sorted(arrivals, key=lambda pair: pair[1])
        assert held == [max([s for s, at_ns in arrivals if at_ns <= now * 10**9], default=-1) for now in range(200)]


def test_a_lost_report_leaves_that_user_s_older_one_whole():
    fresh, lossy = Scripted(("flight",)), Scripted(("flight",))
    play("irs-uav", [fresh, Scripted(("surface",))], SMALL, batch=40)
    play("irs-uav", [lossy, Scripted(("surface",))], SMALL | {"csi.loss": 0.4}, batch=40)
    measured = np.array([obs.users.slot for obs in lossy.seen])
    assert (measured != np.arange(6)[:, None, None]).mean() == pytest.approx(0.4, abs=0.04)
    last = lossy.seen[-1]
    for episode, user in np.argwhere(measured[-1] >= 0)[:60]:
        then = fresh.seen[measured[-1, episode, user]]
        np.testing.assert_allclose(
            last.channels()[episode, :, user], then.channels()[episode, :, user], rtol=1e-3, atol=1e-10
        )
        assert (last.users.position_m[episode, user] == then.users.position_m[episode, user]).all()
        assert (last.users.interference_w[episode, user] == then.users.interference_w[episode, user]).all()


def test_a_surface_switches_after_its_delay():
    flip = Scripted(("surface",), lambda obs: {"coefficients": 0 * obs.issued.coefficients + 1j ** (obs.slot + 1)})
    for control_s, lag in ((0.0, 1), (0.01, 0)):
        run = play("irs-uav", flip, SMALL | {"surfaces.irs.switching_s": 0.01, "time.control_s": control_s})
        assert run["surfaces/coefficients"][0, :, 0, 0] == pytest.approx(1j ** (np.arange(6) + 1 - lag))


def test_reported_interference_is_what_the_self_run_station_causes():
    watcher = Scripted(("radio",), lambda obs: radio(2, 0.01)(obs))
    run = play("irs-uav", [watcher, Scripted(("surface",))], SMALL)
    obs = watcher.seen[3]
    signal_w = abs(obs.channels()[0, 1, 2].sum(-1) * 0.01) ** 2
    sinr = signal_w / (obs.users.interference_w[0, 2] + obs.network.users.noise_w[2])
    assert run["radio/sinr"][0, 3, 1, :, 0] == pytest.approx(sinr, rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "waited_s"),
    [
        ({"surfaces.irs.switching_s": 1e-9}, 1e-9),
        ({"csi.delay_s": 1e-9}, 1e-9),
        ({"control.radio.latency_s": 1e-3}, 1e-3),
        ({"csi.delay_s": 0.02, "csi.jitter_s": 0.01, "commands.delay_s": 0.04, "surfaces.irs.switching_s": 0.03}, 0.1),
        ({"csi.delay_s": 0.02, "commands.delay_s": 0.04, "time.control_s": 0.25}, 0.25),
    ],
)
def test_short_delays_cost_only_their_airtime(settings, waited_s, cli):
    prompt_bps, delayed_bps = (play("irs-uav", None, SMALL | more)["users/rate_bps"] for more in ({}, settings))
    assert delayed_bps == pytest.approx(prompt_bps * (1 - waited_s), rel=1e-4)
    lines = cli("check", "irs-uav", *(f"--set={key}={value}" for key, value in settings.items())).out
    assert lines.count("arrive 0 slots late") == 4
    assert f"wait {waited_s:g} s" in lines


def test_a_delay_just_past_whole_slots_is_waited_out_too():
    runs = [play("irs-uav", None, SMALL | {"csi.delay_s": 1, "csi.jitter_s": jitter_s}) for jitter_s in (0, 1e-6)]
    assert runs[1]["users/rate_bps"] == pytest.approx(runs[0]["users/rate_bps"], rel=1e-4)
