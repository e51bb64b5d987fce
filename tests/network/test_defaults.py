"""Channels are right without any option being set."""

import numpy as np
import pytest
from support import Scripted, airs, network, one_link, play

import netsim
from netsim.physics import pathloss
from netsim.scenario.models.airframe import RotaryWing

LIGHT_MPS = 299_792_458
WALL = {
    "time": {"slot_s": 1, "duration_s": 20},
    "spectrum": {"carrier_hz": 2.4e9, "bandwidth_hz": 1, "subchannels": 1},
    "stations": {"ap": {"position_m": [0, 0, 1.5], "antennas": 4, "max_power_dbm": 5, "normal": [1, 0, 0]}},
    "surfaces": {"irs": {"position_m": [51, 0, 1.5], "elements": 50, "normal": [-1, 1, 0]}},
    "users": {"u": {"station": "ap", "positions_m": [[50, 2]], "noise_dbm": -80}},
    "channels": {
        "ground_ground": {"path_loss": {"exponent": 3.5, "reference_loss_db": 30}, "fading": "redrawn"},
        "overrides": {
            "g": {"between": ["ap", "irs"], "path_loss": {"exponent": 2, "reference_loss_db": 30}},
            "r": {"between": ["irs", "u"], "path_loss": {"exponent": 2.8, "reference_loss_db": 30}},
        },
    },
}


def hop_gain(scenario, settings=(), episodes=1):
    return abs(airs(scenario, settings, episodes)[0].channel.incident) ** 2


@pytest.mark.parametrize("elements", [52, 53, 54, 400, 900])
def test_a_hop_keeps_the_scenario_s_loss_in_the_near_field(elements):
    expected = 1e-3 / 51**2 * np.pi * np.sqrt(0.5)
    assert hop_gain(WALL, {"surfaces.irs.elements": elements}).mean() == pytest.approx(expected, rel=2e-3)


def test_a_hop_does_not_jump_where_a_uav_enters_the_near_field():
    def at(distance_m):  # 8 x 8 elements at 2.5 GHz have a Fraunhofer distance of 7.68 m
        return hop_gain("irs-uav-relay", {"stations.sbs.position_m": [0, 0, 100.5 - distance_m]})[..., 4:].mean()

    assert at(7.6) / at(7.7) == pytest.approx((7.7 / 7.6) ** 2.2, rel=2e-3)


def test_on_one_airframe_an_override_replaces_free_space():
    lossy = {
        "channels.overrides.hop": {"between": ["sbs", "irs"], "path_loss": {"exponent": 0, "reference_loss_db": 60}}
    }
    free_space_db = 20 * np.log10(4 * np.pi * 0.5 * 2.5e9 / LIGHT_MPS)
    ratio = hop_gain("irs-uav", lossy)[..., 4:] / hop_gain("irs-uav")[..., 4:]
    assert 10 * np.log10(ratio) == pytest.approx(free_space_db - 60, abs=1e-3)


def test_shadowing_and_fading_act_on_a_hop():
    shadowed = hop_gain(WALL, {"channels.overrides.g.shadowing_db": 6}, 2000)[:, 0, 0, 0]
    assert np.std(10 * np.log10(shadowed)) == pytest.approx(6, rel=0.05)
    faded = hop_gain(WALL, {"channels.overrides.g.fading": "redrawn"}, 200) / hop_gain(WALL)
    assert (faded.mean(), faded.std()) == pytest.approx((1, 1), rel=0.03)  # exponential


@pytest.mark.parametrize("device", [None, "cpu"])
@pytest.mark.parametrize(("settings", "cycles"), [({}, 44 * 10e6 / LIGHT_MPS), ({"channels.path_delay": False}, 0)])
def test_a_longer_path_turns_across_the_band(settings, cycles, device):
    wall = {"position_m": [50, np.sqrt(72**2 - 50**2), 1.5], "normal": [0, -1, 0], "elements": 1}
    settings = settings | {"surfaces.wall": wall, "spectrum.bandwidth_hz": 10e6, "spectrum.subchannels": 50}
    watcher = Scripted(("surface",))
    play(one_link(), watcher, settings | {"precision": "double"}, device=device)
    obs = watcher.seen[0]
    reflected = np.asarray(obs.channels() - obs.users.channel.effective()).ravel()
    assert np.angle(reflected[1:] / reflected[:-1]) * 50 / (2 * np.pi) == pytest.approx([-cycles] * 49, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "mast_m", "height_m", "ground_m", "chance", "los_db", "nlos_db"),
    [("uma", 25, 50, 500, 0.8887, 93.41, 113.04), ("umi", 10, 30, 200, 0.5994, 86.47, 112.06)],
)
def test_flying_users_follow_tr36777(model, mast_m, height_m, ground_m, chance, los_db, nlos_db):
    scenario = one_link(path_loss={"model": model}, shadowing_db=0)
    places = {"stations.bs.position_m": [0, 0, mast_m], "users.ue.positions_m": [[ground_m, 0, height_m]]}
    (air,) = airs(scenario, places | {"spectrum.carrier_hz": 2e9}, 20_000)
    loss_db, clear = -10 * np.log10(air.gain.ravel()), air.los_share.ravel() > 0
    assert clear.mean() == pytest.approx(chance, abs=0.012)
    assert (loss_db[clear].mean(), loss_db[~clear].mean()) == pytest.approx((los_db, nlos_db), abs=0.01)
    link = pathloss.urban_3gpp(np.hypot(ground_m, height_m - mast_m), mast_m, height_m, 2e9, model == "uma")
    assert link.los_probability == pytest.approx(chance, abs=1e-4)


def test_a_link_without_a_line_of_sight_is_rayleigh_unless_fading_is_none():
    def power(**keys):
        (air,) = airs(one_link(path_loss={"model": "umi"}, **keys), {"stations.bs.position_m": [0, 0, 10]}, 8000)
        return abs(air.channel.effective().ravel()) ** 2 / air.gain.ravel(), air.los_share.ravel() > 0

    relative, clear = power()
    assert relative[clear] == pytest.approx(1, rel=1e-4)
    assert np.mean(relative[~clear] < 0.1) == pytest.approx(1 - np.exp(-0.1), abs=0.012)
    assert power(fading="none")[0] == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize(("model", "state", "length_m"), [("uma", "los", 37), ("umi", "los", 10), ("umi", "nlos", 13)])
def test_shadowing_decorrelates_over_the_model_s_own_distance(model, state, length_m):
    laid_out = network(one_link(path_loss={"model": model, "state": state}), {"users.ue.mobility": "random-walk"})
    source = laid_out.channel_source(netsim.scenario.draws.Seeds(0, range(8000)))
    ends_m = np.tile([0.0, 0, 10], (8000, 1, 1))
    first, second = (np.log(source.next(ends_m, ends_m + [200, y, -8.5]).gain.ravel()) for y in (-5, 5))  # noqa: RUF005
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(np.exp(-10 / length_m), abs=0.03)


@pytest.mark.parametrize("profile", ["tdl-d", "tdl-e"])
@pytest.mark.parametrize("rician_k_db", [0, 20])
def test_tdl_d_and_e_keep_their_spread_under_another_rician_factor(profile, rician_k_db):
    # The band's correlation falls as 1 - (2 pi f spread)^2 / 2 for a small offset f.
    scenario = one_link(rician_k_db=rician_k_db, taps={"profile": profile, "spread_s": 100e-9})
    (air,) = airs(scenario, {"spectrum.subchannels": 2, "spectrum.bandwidth_hz": 2e3, "precision": "double"}, 40_000)
    low, high = air.channel.effective().reshape(-1, 2).T
    correlation = abs(np.vdot(low, high)) / np.linalg.norm(low) / np.linalg.norm(high)
    assert np.sqrt(2 * (1 - correlation)) / (2 * np.pi * 1e3) == pytest.approx(100e-9, rel=0.02)


def test_a_rotor_s_induced_power_follows_momentum_theory():
    still = np.zeros(3)
    induced_w = [RotaryWing(mass_kg=mass_kg).power_w(still, still) - 79.86 for mass_kg in (2.04, 5)]
    assert induced_w == pytest.approx(
        [1.1 * (m * 9.8) ** 1.5 / np.sqrt(2 * 1.225 * 0.503) for m in (2.04, 5)], rel=2e-3
    )


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("channels.air_ground.path_loss={model: uma}", "uma is for a mast, but sbs flies; use al-hourani"),
        ("stations.pbs.position_m=[0, 0, -3]", "stations.pbs.position_m: that is 3 m under the ground"),
        ("surfaces.irs.offset_m=[0, 0, -101]", "1 m under the ground"),
        ("users.su.height_m=-1", "under the ground"),
        ("uavs.uav.altitude_m=[-5, 120]", "5 m under the ground"),
    ],
)
def test_what_makes_no_sense_is_refused(cli, setting, message):
    outcome = cli("check", "irs-uav", "--set", setting)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err


def test_check_counts_one_subchannel_and_one_slot(cli):
    assert "1 subchannel, 1 slot." in cli("check", "hex-power", "--set", "time.duration_s=0.02").out
