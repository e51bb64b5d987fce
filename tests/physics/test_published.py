"""The physics against published values, and values worked out from published formulas."""

import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar
from support import Scripted, airs, network, one_link, play

from netsim.physics import pathloss, surface
from netsim.physics.beams import co_phased
from netsim.physics.tdl import tdl_profile
from netsim.scenario.models.airframe import FixedWing, RotaryWing
from netsim.scenario.models.pathloss import AlHourani, LinkGeometry


def level_w(airframe, speed_mps, turn_mps2=0.0):
    return float(airframe.power_w(np.array([speed_mps, 0, 0]), np.array([0, turn_mps2, 0])))


def test_fixed_wing_needs_least_power_at_30_mps():
    best = minimize_scalar(lambda speed: level_w(FixedWing(), speed), bounds=(3, 100))
    assert (best.x, best.fun) == pytest.approx((30, 100), rel=1e-3)


def test_fixed_wing_best_circle():
    def kbit_per_j(point):
        radius_m, speed_mps = point
        return (
            1e3 * np.log2(1 + 1e7 / (100**2 + radius_m**2)) / level_w(FixedWing(), speed_mps, speed_mps**2 / radius_m)
        )

    best = minimize(lambda point: -kbit_per_j(point), [200, 20], method="Nelder-Mead")
    assert best.x == pytest.approx([158, 25.20], rel=5e-3)
    assert -best.fun == pytest.approx(68.56, rel=1e-3)
    assert level_w(FixedWing(), 25.2, 25.2**2 / 158) == pytest.approx(119.10, rel=1e-3)


def test_fixed_wing_straight_mission_through_the_engine():
    scenario = one_link() | {
        "time": {"slot_s": 2, "duration_s": 400},
        "spectrum": {"carrier_hz": 2e9, "bandwidth_hz": 1e6, "subchannels": 1, "noise_dbm_per_hz": -170},
        "uavs": {"uav": {"start_m": [0, 1000, 100], "start_velocity_mps": [2.5, -2.5, 0], "min_speed_mps": 3}},
        "stations": {"bs": {"mount": "uav", "max_power_dbm": 10}},
        "users": {"ue": {"station": "bs", "positions_m": [[0, 0, 0]]}},
        "channels": {"air_ground": {"path_loss": {"exponent": 2, "reference_loss_db": 50}}},
    }
    summary = play(scenario, Scripted(("flight",))).summary
    assert summary["sum_rate_bps"] == pytest.approx(4.01e6, rel=2e-3)
    assert summary["energy_j"] / 400 == pytest.approx(636.44, rel=1e-4)
    assert summary["energy_efficiency_bit_per_j"] == pytest.approx(6.30e3, rel=2e-3)


def test_rotary_wing():
    rotor = RotaryWing()
    least = minimize_scalar(lambda speed: level_w(rotor, speed), bounds=(0, 30))
    furthest = minimize_scalar(lambda speed: level_w(rotor, speed) / speed, bounds=(1, 30))
    assert level_w(rotor, 0) == pytest.approx(168.49, abs=0.005)
    assert (least.fun, least.x, furthest.x) == pytest.approx((126.0, 10.21, 18.30), abs=0.02)


def rayleigh_cascades(elements, draws=3000):
    rng = np.random.default_rng(0)
    hops = rng.normal(size=(2, draws, elements, 2)) @ [1, 1j] / np.sqrt(2)
    cascade = hops[0] * hops[1]
    return cascade, co_phased(np.zeros((draws, 1), complex), cascade[..., None]), rng


def mean_gain(cascade, coefficients):
    return np.mean(abs((cascade * coefficients).sum(-1)) ** 2)


def test_surface_gain_is_n_at_random_and_n_squared_when_aligned():
    cascade, aligned, rng = rayleigh_cascades(64)
    assert mean_gain(cascade, np.exp(2j * np.pi * rng.random(cascade.shape))) == pytest.approx(64, rel=0.06)
    assert mean_gain(cascade, aligned) == pytest.approx(64 + 64 * 63 * np.pi**2 / 16, rel=0.01)


@pytest.mark.parametrize(("bits", "loss_db"), [(1, 3.92), (2, 0.91), (3, 0.22)])
def test_phase_steps_lose_the_expected_gain(bits, loss_db):
    cascade, aligned, _ = rayleigh_cascades(8192, 60)
    ratio = mean_gain(cascade, aligned) / mean_gain(cascade, surface.quantised(aligned, bits))
    assert 10 * np.log10(ratio) == pytest.approx(loss_db, abs=0.03)


def test_ignoring_the_amplitude_of_each_phase_loses_5_5_db():
    cascade, aligned, _ = rayleigh_cascades(1024, 200)
    surfaces = network(
        "irs-uav", {"surfaces.irs.elements": [32, 32], "surfaces.irs.amplitude": {}, "surfaces.irs.offset_m": [0, 0, 3]}
    ).surfaces
    ratio = mean_gain(cascade, aligned) / mean_gain(cascade, surfaces.realise(aligned[:, None])[:, 0])
    assert 10 * np.log10(ratio) == pytest.approx(5.5, abs=0.1)


@pytest.mark.parametrize(
    ("environment", "elevation_deg"),
    [("suburban", 20.34), ("urban", 42.44), ("dense-urban", 54.62), ("high-rise", 75.52)],
)
def test_al_hourani_elevation_of_widest_coverage(environment, elevation_deg):
    angles_rad = np.radians(np.arange(1, 89, 0.01))
    link = LinkGeometry(1000 + 0 * angles_rad, 1000 * np.sin(angles_rad), 0.0, 0.5, 2e9)
    radius = np.cos(angles_rad) * 10 ** (-AlHourani(environment=environment).loss_db(link) / 20)
    assert np.degrees(angles_rad[radius.argmax()]) == pytest.approx(elevation_deg, abs=0.02)


@pytest.mark.parametrize(
    ("model", "height_m", "state", "loss_db"),
    [("uma", 25, "los", 80.22), ("uma", 25, "nlos", 100.11), ("umi", 10, "los", 82.39), ("umi", 10, "nlos", 101.53)],
)
def test_tr38901_loss_at_100_m(model, height_m, state, loss_db):
    scenario = one_link(path_loss={"model": model, "state": state}, shadowing_db=0, fading="none")
    (air,) = airs(scenario, {"stations.bs.position_m": [0, 0, height_m]})
    assert -20 * np.log10(abs(air.channel.effective()).item()) == pytest.approx(loss_db, abs=0.01)


@pytest.mark.parametrize(("macro", "height_m"), [(True, 25), (False, 10)])
def test_tr38901_is_continuous_at_its_breakpoint_and_then_falls_40_db_a_decade(macro, height_m):
    ground_m = 4 * (height_m - 1) * 0.5 * 2.5e9 / 299_792_458 * np.array([0.9999, 1.0001, 10, 100])
    loss_db = pathloss.urban_3gpp(np.hypot(ground_m, height_m - 1.5), height_m, 1.5, 2.5e9, macro).los_db
    assert np.diff(loss_db)[[0, 2]] == pytest.approx([0, 40], abs=0.01)


@pytest.mark.parametrize(("letter", "spread"), [("a", 1), ("b", 1), ("c", 1), ("d", 0.994), ("e", 1)])
def test_tdl_delay_spreads(letter, spread):
    delays_s, powers, los_share = tdl_profile(letter, 1.0)
    powers = powers * (1 - los_share)
    assert np.sqrt(powers @ delays_s**2 - (powers @ delays_s) ** 2) == pytest.approx(spread, abs=1e-3)
