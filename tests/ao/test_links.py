import numpy as np
import pytest
from scipy.optimize import minimize

import netsim
from netsim.physics.beams import limited_beam, limited_gain_w
from netsim_agents.optimisers.phase_gradient import phase_pull
from netsim_agents.optimisers.water_filling import allotted_w


@pytest.mark.parametrize(("antennas", "snr", "limit_w"), [(4, 1e4, 1e-3), (4, 0.3, 1), (2, 100, 0.1), (1, 30, 0.2)])
def test_power_allocation_matches_a_general_solver(antennas, snr, limit_w):
    rng = np.random.default_rng(1)
    channel, victim = rng.normal(size=(2, 8, antennas)) + 1j * rng.normal(size=(2, 8, antennas))
    channel[:4] = victim[:4] + 0.05 * channel[:4]  # users almost behind their victims
    limit_w, noise_and_interference_w = np.full(8, limit_w), np.full(8, 1 / snr)

    def rate(power_w):
        return np.log1p(limited_gain_w(channel, victim, power_w, limit_w) / noise_and_interference_w).sum()

    budget = {"type": "ineq", "fun": lambda power_w: 1 - power_w.sum()}
    solved = minimize(lambda p: -rate(p), np.full(8, 1 / 8), method="SLSQP", bounds=[(0, 1)] * 8, constraints=budget)
    power_w = allotted_w(channel, victim, limit_w, noise_and_interference_w, 1.0)
    assert power_w.sum() <= 1 + 1e-9
    assert rate(power_w) == pytest.approx(-solved.fun, rel=1e-3)
    assert rate(power_w) > rate(np.full(8, 1 / 8)) * 1.003


class _Look(netsim.Controller):
    controls, batched = ("surface",), True

    def act(self, obs):
        self.channel = obs.users.channel
        return netsim.Action()


@pytest.mark.parametrize("limit_w", [1e-12, 1e-9, 1.0])
def test_the_phase_gradient_matches_finite_differences_with_the_beams_solved_again(limit_w):
    look, short = _Look(), ["precision=double", "time.duration_s=1", "uavs.uav.destination_m=null"]
    netsim.run("irs-uav", look, overrides=short, record="none")
    rng, subchannel = np.random.default_rng(0), np.arange(64)
    ends, noise_and_interference_w = np.stack([subchannel % 3, 4 + subchannel // 16]), np.full(64, 1e-14)

    def solved(coefficients):
        paths = look.channel.effective(coefficients)[1][ends, subchannel]
        beam = limited_beam(*paths, np.full(64, 0.01), np.full(64, limit_w))
        return paths, beam, np.log1p(abs((paths[0] * beam).sum(-1)) ** 2 / noise_and_interference_w).sum()

    start, change = np.exp(2j * np.pi * rng.random((2, 1, 64)))
    pull = phase_pull(look.channel, 1, ends, *solved(start)[:2], noise_and_interference_w)
    slope = (solved(start + 1e-5 * change)[2] - solved(start - 1e-5 * change)[2]) / 2e-5
    assert 2 * (pull.conj() * change).real.sum() == pytest.approx(slope, rel=1e-3)
