import itertools
from functools import cache

import numpy as np
import pytest

import netsim
from netsim_agents.optimisers.optimum import Optimum

ONE_SLOT = {"time.duration_s": 1}
FADING = {"channels.ground_ground": {"fading": "redrawn", "shadowing_db": 6, "taps": {"profile": "tdl-c"}}}
MULTI = {"users.su1.max_subchannels": None, "users.su2.max_subchannels": None}


class Watched(Optimum):
    def act(self, obs):
        self.gain = abs(obs.channels()[..., 0].astype(complex)) ** 2
        return super().act(obs)


def brute_force(network, gain):
    """The best weighted bit/s/Hz over every allocation of the whole band that protects every primary user."""
    users, stations = network.users, network.stations
    menus = [[(-1, 0.0), *itertools.product(*pair)] for pair in zip(stations.members, stations.levels_w, strict=True)]
    value, held, spent_w = np.zeros(1), np.zeros((1, len(users))), np.zeros((1, len(stations)))
    for block in range(network.subchannels):
        rows = []
        for choice in itertools.product(*menus):
            rate, allowed = 0.0, True
            for station, (user, power_w) in enumerate(choice):
                if user >= 0:
                    others_w = sum(w * gain[s, user, block] for s, (_, w) in enumerate(choice) if s != station)
                    sinr = power_w * gain[station, user, block] / (users.noise_w[user] + others_w)
                    allowed &= sinr >= users.min_sinr[user] and others_w <= users.max_interference_w[user]
                    rate += (
                        users.secondary[user] * users.weight[user] * network.link.spectral_efficiency(np.float64(sinr))
                    )
            if allowed:
                rows.append((rate, np.isin(range(len(users)), [u for u, _ in choice]), [w for _, w in choice]))
        value, held, spent_w = (
            (so_far[:, None] + np.array(new)).reshape(-1, *so_far.shape[1:])
            for so_far, new in zip((value, held, spent_w), zip(*rows, strict=True), strict=True)
        )
        fits = (held <= users.max_subchannels).all(1) & (spent_w <= stations.max_power_w * (1 + 1e-9)).all(1)
        value, held, spent_w = value[fits], held[fits], spent_w[fits]
    return value[held[:, users.primary].all(1)].max()


@pytest.mark.parametrize(
    "changes",
    [
        {},
        FADING,
        MULTI,
        FADING | MULTI | {"users.su2.weight": 3},
        MULTI | {"stations.sbs1.max_power_dbm": 23.5, "stations.pbs.max_power_dbm": 24},
        {"users.pu.protection": {"max_interference_dbm": -105}},
        MULTI | {"link": {"gap_db": 5, "min_sinr_db": 15, "max_sinr_db": 30}},
    ],
    ids=["plain", "fading", "several blocks", "weights", "total power", "interference limit", "link model"],
)
def test_it_equals_brute_force(changes):
    small = {"spectrum.subchannels": 3, "users.pu.count": 2, "users.su2.count": 1}
    levels = {f"stations.{name}.power_levels_dbm": [10, 23] for name in ("pbs", "sbs1", "sbs2")}
    controller = Watched()
    out = netsim.rollout("crn", controller, batch=6, device=None, overrides=ONE_SLOT | small | levels | changes)
    network = controller.setup.network
    achieved = out["users/rate_bps"][:, 0] @ (network.users.weight * ~network.users.primary)
    expected = [brute_force(network, gain) for gain in controller.gain]
    assert achieved / network.scenario.spectrum.subchannel_hz == pytest.approx(expected, rel=1e-5)
    assert not out.summary["pu_violation_rate"].any()
    assert not out.summary["cuts"].any()


@cache
def drops(scenario, controller):
    return netsim.run(scenario, controller, episodes=600, batch=600, overrides=ONE_SLOT, record="none").figures


@pytest.mark.parametrize(("scenario", "kbit_s"), [("crn", 13_280), ("crn-crowded", 7_850), ("crn-multi", 24_000)])
def test_its_mean_matches_a_separate_calculation(scenario, kbit_s):
    figures = drops(scenario, "optimum")
    assert figures["sum_rate_bps"].mean() == pytest.approx(kbit_s * 1e3, rel=0.02)
    assert not figures["pu_violation_rate"].any()


@pytest.mark.parametrize("scenario", ["crn", "crn-crowded", "crn-multi"])
def test_greedy_comes_close_and_never_passes_it(scenario):
    best, greedy = (drops(scenario, name)["sum_rate_bps"] for name in ("optimum", "greedy"))
    assert (greedy <= best * (1 + 1e-5)).all()
    assert greedy.mean() >= 0.95 * best.mean()


@pytest.mark.parametrize(
    "changes",
    [
        {"stations.pbs": {"policy": "matched", "power_levels_dbm": [], "max_power_dbm": 30}},
        {"csi.delay_s": 1},
        {f"users.{name}.activity": {"mean_on_s": 2, "mean_off_s": 2} for name in ("pu", "su1")},
        {"users.su1.count": 0},
        {"spectrum.subchannels": 3},  # one primary user too many
        {"users.pu.protection.min_sinr_db": 45},  # out of some users' reach
    ],
)
def test_it_protects_as_well_as_greedy_and_carries_no_less(changes):
    best, greedy = (
        netsim.run("crn-crowded", name, episodes=8, batch=8, overrides={"time.duration_s": 4} | changes, record="none")
        for name in ("optimum", "greedy")
    )
    violations, greedy_violations = best.figures["pu_violation_rate"], greedy.figures["pu_violation_rate"]
    assert (violations <= greedy_violations).all()
    assert best.summary["sum_rate_bps"] >= greedy.summary["sum_rate_bps"] * (1 - 1e-5) > 0


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["crn-city", "-c", "optimum"], "too large"),
        (["irs-uav", "-c", "optimum"], "sbs has no power_levels_dbm"),
        (["crn", "-c", "optimum", "--set", "stations.sbs1.antennas=2"], "one antenna"),
        (["crn", "-c", "optimum,devices=sbs1"], "pbs has another controller"),
        (["crn", "-c", "optimum,risk=2"], "risk"),
    ],
)
def test_it_says_why_a_scenario_does_not_fit(cli, arguments, reason):
    outcome = cli("run", *arguments)
    assert outcome.status == 2
    assert reason in outcome.err
