"""Closed forms against numerical methods and plain loops."""

import itertools

import numpy as np
import pytest
from scipy.optimize import minimize

from netsim.physics.beams import limited_beam, limited_gain_w
from netsim.physics.kinematics import FlightLimits, arc_angle_rad, feasible_acceleration
from netsim.physics.signal import link_powers_w, spectral_efficiency


def gaussian(rng, *shape):
    return rng.normal(size=(*shape, 2)) @ [1, 1j]


@pytest.mark.parametrize(("antennas", "limit_w"), [(4, 0.05), (4, 100.0), (2, 1e-2), (1, 0.05)])
def test_limited_beam_is_the_constrained_optimum(antennas, limit_w):
    rng = np.random.default_rng(antennas)
    channel, victim = gaussian(rng, 2, antennas)

    def power_w(through, x):
        return abs(through @ (x[:antennas] + 1j * x[antennas:])) ** 2

    limits = [{"type": "ineq", "fun": lambda x: [1 - x @ x, 1 - power_w(victim, x) / limit_w]}]
    solved = [
        minimize(lambda x: -power_w(channel, x), 0.003 * rng.normal(size=2 * antennas), constraints=limits, tol=1e-11)
        for _ in range(12)
    ]
    # Rounding decides whether the solver reports success, so every end point counts, scaled into the limits.
    best_w = max(power_w(channel, one.x) / max(one.x @ one.x, power_w(victim, one.x) / limit_w, 1) for one in solved)
    arguments = channel, victim, np.array(1.0), np.array(limit_w)
    beam = limited_beam(*arguments)
    assert abs(channel @ beam) ** 2 == pytest.approx(best_w, rel=1e-4)
    assert limited_gain_w(*arguments) == pytest.approx(best_w, rel=1e-4)
    assert abs(victim @ beam) ** 2 <= limit_w * (1 + 1e-9)
    assert np.linalg.norm(beam) <= 1 + 1e-9


@pytest.mark.parametrize("slowest_mps", [0.0, 3.0, 12.0])
def test_feasible_acceleration_is_the_nearest_point_of_a_fine_grid(slowest_mps):
    rng, limits = np.random.default_rng(1), FlightLimits(slowest_mps, 20.0, 5.0)
    grid = np.stack(np.meshgrid(*[np.linspace(-5, 5, 201)] * 2, [0.0]), -1).reshape(-1, 3)
    grid = grid[np.linalg.norm(grid, axis=1) <= 5]
    angles_rad, speeds_mps = rng.uniform(0, 7, 60), rng.choice([slowest_mps, slowest_mps + 1, 18, 20], 60)
    velocities = speeds_mps[:, None] * np.stack([np.cos(angles_rad), np.sin(angles_rad), 0 * angles_rad], -1)
    wanted = rng.normal(size=(60, 3)) * [6, 6, 0]
    together = feasible_acceleration(wanted, 0 * wanted, velocities, limits, 1.0)
    for velocity, asked, applied in zip(velocities, wanted, together, strict=True):
        speed_mps = np.linalg.norm(velocity + grid, axis=1)
        nearest = np.linalg.norm(grid[(speed_mps >= slowest_mps) & (speed_mps <= 20)] - asked, axis=1).min()
        assert np.linalg.norm(applied - asked) <= nearest + 1e-6
        assert np.linalg.norm(applied) <= 5 + 1e-6
        assert slowest_mps - 1e-6 <= np.linalg.norm(velocity + applied) <= 20 + 1e-6
        assert feasible_acceleration(asked, 0 * asked, velocity, limits, 1.0) == pytest.approx(applied, abs=1e-6)


def test_arc_angle_inverts_the_chord_ratio():
    angles_rad = np.linspace(0.01, np.pi, 100)
    assert arc_angle_rad(np.sin(angles_rad) / angles_rad) == pytest.approx(angles_rad, abs=0.02)


@pytest.mark.parametrize("allocations", [1, 5])
@pytest.mark.parametrize("fades", [1, 5])
def test_link_powers_match_a_loop_over_every_pair(fades, allocations):
    rng = np.random.default_rng(2)
    stations, users, subchannels, layers, antennas = 3, 7, 5, 2, 4
    channels = np.broadcast_to(
        gaussian(rng, stations, users, fades, antennas), (stations, users, subchannels, antennas)
    )
    beams = gaussian(rng, stations, subchannels, layers, antennas)
    schedule = np.broadcast_to(rng.integers(0, users, (stations, allocations, layers)), beams.shape[:-1])
    signal_w, others_w = link_powers_w(channels, schedule, beams)
    for s, d, layer in np.ndindex(schedule.shape):
        heard_w = {
            (t, m): abs(channels[t, schedule[s, d, layer], d] @ beams[t, d, m]) ** 2
            for t, m in itertools.product(range(stations), range(layers))
        }
        assert signal_w[s, d, layer] == pytest.approx(heard_w.pop((s, layer)))
        for source in range(stations):
            assert others_w[source, s, d, layer] == pytest.approx(
                sum(w for (t, _), w in heard_w.items() if t == source)
            )


def test_spectral_efficiency_keeps_its_precision_at_any_sinr():
    sinr = np.logspace(-12, 9, 5000)
    assert spectral_efficiency(sinr.astype(np.float32)) == pytest.approx(np.log1p(sinr) / np.log(2), rel=2e-6, abs=0)
