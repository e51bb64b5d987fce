"""Controllers, guards and environments on STAR and active surfaces."""

import numpy as np
import pytest
from environment_support import first_slot, make
from environment_support import play as play_env
from support import EXAMPLES, Scripted, play

import netsim
from netsim.learning.offline import transitions
from netsim_agents.guards.guarded import Guarded

STAR = EXAMPLES / "surfaces" / "star.yaml"
SHORT = {"time.duration_s": 0.004}
SWITCHING = {"model": "star", "protocol": "mode-switching"}
ACTIVE = {"model": "active", "max_power_dbm": 10, "noise_figure_db": 20}
# A primary user stands next to a noisy amplifier.
SHARED = SHORT | {
    "surfaces.window.mode": ACTIVE,
    "spectrum.subchannels": 2,
    "stations.pbs": {"role": "primary", "policy": "matched", "position_m": [60, 80, 10], "max_power_dbm": 20},
    "users.pu": {"station": "pbs", "positions_m": [[6, 8]], "protection": {"max_interference_dbm": -100}},
}
BY_SINR = {"users.pu.protection": {"max_interference_dbm": None, "min_sinr_db": 14}}
BY_SINR["stations.pbs.position_m"] = [60, -80, 10]  # behind the surface, which then brings its user only noise


def loud(parts=("surface", "radio"), beam=0.0):
    def decide(obs):
        own = obs.network.stations.secondary[:, None, None] + 0 * obs.issued.schedule
        radio = {"schedule": own - 1, "beams": 0 * obs.issued.beams + beam * own[..., None]} if "radio" in parts else {}
        return {"coefficients": 0 * obs.issued.coefficients + 900, **radio}

    return Scripted(parts, decide)


def rates_bps(controller, mode, settings=SHORT):
    run = play(STAR, controller, settings | {"surfaces.window.mode": mode}, batch=2)
    assert not run["control/cuts"].any()
    return run["users/rate_bps"].mean((0, 1))


@pytest.mark.parametrize("mode", ["star", SWITCHING])
@pytest.mark.parametrize(
    ("controller", "settings"),
    [
        ("wmmse", {}),
        ("greedy,fair=true", {}),
        ("greedy", {"spectrum.subchannels": 2, "users.street.max_subchannels": 1, "users.indoors.max_subchannels": 1}),
    ],
)
def test_a_star_helps_both_sides(controller, settings, mode):
    settings = SHORT | settings
    dark = play(
        STAR,
        [
            Scripted(("surface",), lambda obs: {"coefficients": 0 * obs.issued.coefficients}),
            f"{controller},controls=radio",
        ],
        settings,
        batch=2,
    )
    assert (rates_bps(controller, mode, settings) > 1.5 * dark["users/rate_bps"].mean((0, 1))).all()


@pytest.mark.parametrize("controller", ["greedy", "wmmse"])
def test_a_star_gives_everything_to_the_only_side_with_users(controller):
    settings = SHORT | {"users.street": None, "channels.overrides.hidden": None}
    applied = play(STAR, controller, settings)["surfaces/coefficients"]
    assert abs(applied[..., 64:]) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("controller", ["greedy", "wmmse"])
def test_an_amplifier_is_driven_to_its_budget(controller):
    run = play(STAR, controller, SHORT | {"surfaces.window.mode": "active"}, batch=2)
    assert run["surfaces/radiated_w"] == pytest.approx(0.01, rel=0.03)
    assert not run["control/cuts"].any()
    assert run.summary["sum_rate_bps"].mean() > 1.3 * rates_bps(controller, "passive").sum()


def test_greedy_backs_off_where_the_noise_costs_more_than_the_gain_brings():
    """With direct amplitude d, and s and n through the surface, (d + a s)^2 / (1 + a^2 n) peaks at a = s / (d n)."""
    settings = {"surfaces.irs.mode": {"model": "active", "max_power_dbm": 60, "max_gain_db": 100, "noise_dbm": -60}}
    settings |= {"channels.overrides.direct.extra_loss_db": -40}
    run = play(EXAMPLES / "surfaces" / "bjornson.yaml", overrides=settings)
    power_w, noise_w = 10**-3.267, 10**-12.4
    hop, onward, direct = 10**-2.7542 * 80**-2.2, 10**-3.2542 * 10**-2.2, 10**0.9895 * 6500**-1.835
    best = power_w * (direct / noise_w + 150 * hop / 1e-9)
    assert abs(run["surfaces/coefficients"]).max() < 4 * (hop / onward / direct) ** 0.5 * noise_w / 1e-9
    assert run["radio/sinr"].item() == pytest.approx(best, rel=0.01)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        BY_SINR,
        BY_SINR | {"stations.pbs.policy": "commanded"},
        {"csi.delay_s": 0.001},
        {"control.surface.commands.loss": 0.2, "control.radio.commands.loss": 0.2},
    ],
)
def test_no_primary_user_is_violated_by_an_amplifier(settings):
    settings = SHARED | settings
    unguarded = play(STAR, loud(), settings | {"stations.pbs.policy": "matched"}, batch=2)
    assert unguarded.summary["pu_violation_rate"].mean() > 0.4  # by its noise alone
    for controller in ("greedy", "wmmse", "random", Guarded(loud(beam=0.1))):
        run = play(STAR, controller, settings, batch=2)
        assert not run["primary/violations"].any(), controller
        assert abs(run["surfaces/coefficients"]).max() > 1


def test_the_guard_allows_for_a_cut_that_would_undo_its_nulls():
    quiet = {"surfaces.window.mode": ACTIVE | {"noise_figure_db": -50, "max_power_dbm": -20, "max_gain_db": 20}}
    run = play(STAR, [loud(("surface",)), "greedy,controls=radio"], SHARED | quiet, batch=2)
    assert not run["primary/violations"].any()
    assert run.summary["sum_rate_bps"].min() > 0


@pytest.mark.parametrize("controller", ["greedy", "wmmse", "random"])
def test_an_episode_is_the_same_alone_in_a_batch_and_on_torch(controller):
    second = {"position_m": [10, 0, 3], "normal": [0, 1, 0], "elements": 4, "mode": "star"}
    settings = SHARED | {"surfaces.second": second, "precision": "double", "time.duration_s": 0.002}
    together = play(STAR, controller, settings, batch=2)["users/rate_bps"]
    alone = play(STAR, controller, settings, episodes=[1], device="cpu")["users/rate_bps"]
    assert alone[0].numpy() == pytest.approx(together[1], rel=1e-4, abs=1)


def test_the_continuous_action_sets_split_and_gain():
    options = {"controls": "surface", "structured": True}
    settings = SHORT | {"surfaces.window.elements": 2}
    chosen = {"phase": np.array([[0, 0, 0.5, 0.5]]), "split": np.array([[1, -0.28]])}
    applied = first_slot(chosen, STAR, settings, **options)["surfaces/coefficients"]
    assert applied.ravel() == pytest.approx([1, 0.6, 0, 0.8j], abs=1e-6)

    settings |= {"surfaces.window.mode": "active"}
    low, safe = (
        first_slot({"phase": np.zeros((1, 2)), "gain": np.array([x])}, STAR, settings, **options) for x in (0, 0.5)
    )
    assert abs(safe["surfaces/coefficients"] / low["surfaces/coefficients"]) ** 2 == pytest.approx(10, rel=1e-4)
    assert 0.001 < safe["surfaces/radiated_w"] <= 0.01
    assert safe["control/cuts"] == 0


@pytest.mark.parametrize("mode", ["star", SWITCHING, "active"])
@pytest.mark.parametrize("action", [None, "multi-discrete"])
def test_environments_take_them(mode, action):
    settings = SHARED | {"surfaces.window.mode": mode, "surfaces.window.elements": 4}
    env = make(STAR, settings, action=action, guarded=True)
    env.action_space.seed(0)
    assert np.isfinite(play_env(env, lambda _: env.action_space.sample())[0]).all()
    team = netsim.parallel_env(STAR, agents=[["bs"], ["window"]], overrides=settings, action=action)
    team.reset(seed=0)
    while team.agents:
        seen = team.step({agent: team.action_space(agent).sample() for agent in team.agents})[0]
        assert all(seen[agent] in team.observation_space(agent) for agent in seen)


def test_a_discrete_choice_gives_a_star_to_that_user_s_side():
    for user, side in enumerate((slice(0, 64), slice(64, 128))):
        rows = first_slot([user], STAR, SHORT, controls="surface", action="multi-discrete")
        assert abs(rows["surfaces/coefficients"][0, side]) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("mode", ["star", "active"])
def test_recorded_settings_turn_into_actions(mode):
    settings = SHORT | {"surfaces.window.mode": mode, "surfaces.window.elements": 4}
    trace = netsim.run(STAR, "greedy", overrides=settings).trace
    with netsim.open_trace(trace) as opened:
        recorded = opened.read("surfaces/coefficients")[0, 0]
    for action in (None, "multi-discrete"):
        chosen = transitions(trace, "surface", action=action).actions[0]
        again = first_slot(chosen, STAR, settings, controls="surface", action=action, training=False)[
            "surfaces/coefficients"
        ]
        assert action or again == pytest.approx(recorded, rel=1e-3, abs=1e-3)
        assert ((abs(again) > 0.1) == (abs(recorded) > 0.1)).all()


def test_the_guard_learns_an_amplifier_s_margin_from_late_reports_of_a_file():
    rng = np.random.default_rng(0)

    def rayleigh(gain_db, *shape):
        return 10 ** (gain_db / 20) * (rng.normal(size=(*shape, 2)) @ [1, 1j]) / 2**0.5

    np.savez(
        "h.npz",
        direct=rayleigh(-110, 200, 2, 3, 1, 4),
        incident=rayleigh(-70, 1, 2, 1, 1, 64, 4),
        reflected=rayleigh(-70, 200, 1, 3, 1, 64),
    )
    settings = SHARED | {"channels.file.path": "h.npz", "csi.delay_s": 0.001, "time.duration_s": 0.02}
    run = play(STAR, "greedy", settings | {"channels.overrides": None, "channels.ground_ground": None}, batch=10)
    assert run.summary["pu_violation_rate"].mean() < 0.015
    assert abs(run["surfaces/coefficients"]).max() > 3
    assert run.summary["sum_rate_bps"].min() > 0


def test_a_setting_that_stands_for_many_slots_is_safe_in_all_of_them():
    """A primary user's own signal fades meanwhile, and with it the noise that it can take."""
    settings = SHARED | BY_SINR | {"control.surface.period_s": 0.02, "time.duration_s": 0.02}
    assert play(STAR, "greedy", settings, batch=6).summary["pu_violation_rate"].max() == 0
    assert play(STAR, "greedy,margin=false", settings, batch=6).summary["pu_violation_rate"].max() > 0
