import numpy as np
import pytest
import scipy.stats
from support import airs, one_link, play

import netsim
from netsim.errors import InputError, RunError


def covariance(samples):
    flat = samples.reshape(-1, samples.shape[-1]).astype(complex)
    return flat.T @ flat.conj() / (abs(flat) ** 2).sum(0).mean()


def at_antennas(correlation, bearing_deg=0):
    user_m = 100 * np.array([np.sin(np.radians(bearing_deg)), np.cos(np.radians(bearing_deg))])
    overrides = {
        "stations.bs.antennas": 4,
        "stations.bs.correlation": correlation,
        "users.ue.positions_m": [user_m.tolist()],
    }
    truths = airs(one_link(fading="redrawn"), overrides, episodes=2000, slots=20)
    return covariance(np.array([truth.channel.taps for truth in truths]))


def test_exponential_correlation_falls_by_its_coefficient():
    assert at_antennas({"coefficient": 0.7})[0] == pytest.approx([1, 0.7, 0.49, 0.343], abs=0.015)


def test_local_scattering_has_the_recomputed_moduli_and_points_at_the_user():
    found = at_antennas({"model": "local-scattering", "spread_deg": 10}, 30)
    assert abs(found[0, 1:]) == pytest.approx([0.8959, 0.6442, 0.3721], abs=0.012)
    line_of_sight = airs(one_link(), {"stations.bs.antennas": 4, "users.ue.positions_m": [[50, 86.6]]})[0].channel.taps
    assert np.angle(found[1, 0]) == pytest.approx(np.angle(covariance(line_of_sight)[1, 0]), abs=0.05)


def test_local_scattering_points_the_shortest_way_under_wraparound():
    layout = {"hex": 7, "spacing_m": 100, "wraparound": True}
    grid = {"stations.bs": {"position_m": None, "layout": layout, "antennas": 2}, "users.ue.positions_m": [[90, 30]]}
    narrow = {"stations.bs.correlation": {"model": "local-scattering", "spread_deg": 0.01}}
    scattered = airs(one_link(fading="redrawn"), grid | narrow)[0].channel.taps.reshape(7, 2)
    direct = airs(one_link(), grid)[0].channel.taps.reshape(7, 2)
    assert scattered[:, 1] / scattered[:, 0] == pytest.approx(direct[:, 1] / direct[:, 0], abs=0.03)


def with_surface(**surface):
    scenario = one_link(fading="redrawn")
    scenario["surfaces"] = {"irs": {"position_m": [50, 30, 5], "normal": [0, -1, 0], "correlation": "sinc"} | surface}
    return scenario


def test_a_large_surface_scatters_as_random_bearings_would():
    surface = with_surface(elements=[8, 8], correlation={"model": "local-scattering", "spread_deg": 10})
    truths = airs(surface, {"users.ue.positions_m": [[100, -56.6, 5]]}, episodes=500, slots=20)
    along_a_row = covariance(np.array([truth.channel.taps[..., 1:9] for truth in truths]))
    bearings_rad = np.radians(np.random.default_rng(0).normal(30, 10, (100_000, 1)))
    expected = np.exp(1j * np.pi * np.arange(8) * np.sin(bearings_rad)).mean(0)
    assert abs(along_a_row[0]) == pytest.approx(abs(expected), abs=0.03)


@pytest.mark.parametrize(("spacing", "largest"), [(0.5, 2.3809), (0.25, 4.6199)])
def test_sinc_correlation_has_the_recomputed_largest_eigenvalue(spacing, largest):
    truths = airs(with_surface(elements=[8, 8], element={"spacing": spacing}), episodes=1000, slots=40)
    found = covariance(np.array([truth.channel.taps[..., 1:] for truth in truths]))
    assert np.linalg.eigvalsh(found)[-1] == pytest.approx(largest, rel=0.03)


def test_a_fading_hop_is_correlated_at_both_ends():
    overrides = {
        "stations.bs.antennas": 2,
        "stations.bs.correlation": {"coefficient": 0.6},
        "surfaces.irs.correlation": {"model": "exponential", "coefficient": 0.9},
        "channels.overrides.hop": {"between": ["bs", "irs"], "fading": "redrawn"},
    }
    truths = airs(with_surface(elements=[1, 2]), overrides, episodes=2000, slots=10)
    found = covariance(np.array([truth.channel.incident.reshape(-1, 4) for truth in truths]))
    assert found == pytest.approx(np.kron([[1, 0.9], [0.9, 1]], [[1, 0.6], [0.6, 1]]), abs=0.025)


class Nakagami(netsim.Fading):
    def __init__(self, m=3):
        self.m = m

    def gains(self, links):
        while True:
            yield np.sqrt((abs(links.draws.complex_normal(*links.shape, self.m)) ** 2).mean(-1))


def test_own_fading_replaces_its_links_alone():
    scenario = one_link(fading="redrawn")
    scenario["users"]["other"] = scenario["users"]["ue"]
    own = {"channels.overrides.mine": {"between": ["bs", "other"], "fading": {"model": Nakagami}}}
    (usual,), (mixed,) = airs(scenario, episodes=3000), airs(scenario, own, episodes=3000)
    assert (mixed.channel.taps[:, 0] == usual.channel.taps[:, 0]).all()
    power = abs(mixed.channel.taps[:, 1].ravel()) ** 2 / mixed.gain[:, 1].ravel()
    assert scipy.stats.kstest(power, scipy.stats.gamma(3, scale=1 / 3).cdf).pvalue > 0.01


def test_both_work_alike_in_batches_and_on_torch():
    overrides = {
        "stations.bs.antennas": 2,
        "stations.bs.correlation": "local-scattering",
        "users.ue.mobility": "random-walk",
        "channels.ground_ground.fading": Nakagami,
        "channels.overrides.hop": {"between": ["bs", "irs"], "fading": Nakagami},
    }
    alone = netsim.run(with_surface(elements=4), overrides=overrides, episodes=2, record="none").figures["sum_rate_bps"]
    for device in (None, "cpu"):
        together = play(with_surface(elements=4), None, overrides, 2, device=device).summary["sum_rate_bps"]
        assert np.asarray(together) == pytest.approx(alone, 1e-4)


def test_the_guard_allows_for_beams_that_correlation_favours():
    scenario = one_link(fading="redrawn") | {"csi": {"delay_s": 1}}
    scenario["stations"]["bs"] |= {"antennas": 8, "correlation": {"coefficient": 0.95}}
    scenario["stations"]["pbs"] = {
        "role": "primary",
        "position_m": [0, 900, 9],
        "max_power_dbm": 30,
        "policy": "matched",
    }
    scenario["users"]["pu"] = {"station": "pbs", "positions_m": [[0, 300]], "protection": {"max_interference_dbm": -80}}
    summary = netsim.run(scenario, episodes=400, batch=400, record="none").summary
    assert summary["pu_violation_rate"] < 0.01 and summary["sum_rate_bps"] > 0


class Impossible(netsim.Correlation):
    directional = False

    def matrix(self, array, towards):
        return 2 - np.eye(len(array.offsets))


def test_bad_models_are_refused():
    with pytest.raises(RunError, match="Impossible must give a Hermitian, positive semi-definite"):
        netsim.run(
            one_link(fading="fixed"), overrides={"stations.bs.antennas": 2, "stations.bs.correlation": Impossible}
        )
    with pytest.raises(InputError, match=r"ground_ground\.fading: should be 'none', 'fixed'"):
        netsim.load_scenario(one_link(fading="rayleigh"))
