"""The channel's statistics and geometry."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import j0
from support import EXAMPLES, Scripted, airs, network, one_link, play

import netsim
from netsim.scenario.draws import Purpose, Seeds

WAVELENGTH_M = 299_792_458 / 2.5e9
UNIT_GAIN = {"exponent": 0, "reference_loss_db": 0}


def driving(speed_mps):
    return {"users.ue.mobility": {"model": f"{EXAMPLES}/models.py:Convoy", "speed_mps": speed_mps}}


def test_draws_are_gaussian_and_do_not_depend_on_how_they_are_fetched():
    values = Seeds(3).draws(Purpose.FADING).complex_normal(100_000)
    for part in (values.real, values.imag):
        assert stats.kstest(part * np.sqrt(2), "norm").pvalue > 0.01
    assert abs(np.mean(values[1:] * values[:-1].conj())) < 0.01
    pieces = Seeds(3, [5, 0]).draws(Purpose.FADING)
    assert (np.concatenate([pieces.complex_normal(size)[1] for size in (1, 7, 5000, 3)]) == values[:5011]).all()
    assert (Seeds(3, 0, training=True).draws(Purpose.FADING).complex_normal(9) != values[:9]).all()


def test_jakes_fading_has_the_bessel_autocorrelation():
    scenario = one_link(path_loss=UNIT_GAIN, fading="jakes")
    settings = driving(20) | {"time": {"slot_s": 1e-3, "duration_s": 1}, "stations.bs.antennas": 8}
    series = np.array([air.channel.effective().ravel() for air in airs(scenario, settings, 400, 25)])
    correlation = (series * series[0].conj()).mean(1)
    assert correlation == pytest.approx(j0(2 * np.pi * 20e-3 * np.arange(25) / WAVELENGTH_M), abs=0.05)
    assert correlation[1].real / correlation[0].real == pytest.approx(0.74, abs=0.02)


@pytest.mark.parametrize("speed_mps", [0, 20])
def test_a_doppler_shift_gives_the_bessel_autocorrelation_however_the_user_moves(speed_mps):
    scenario = one_link(path_loss=UNIT_GAIN, doppler_hz=50)
    scenario["users"]["other"] = {"station": "bs", "positions_m": [[0, 100]]}
    scenario["channels"]["overrides"] = {"faster": {"between": ["bs", "other"], "doppler_hz": 120}}
    settings = driving(speed_mps) | {"time": {"slot_s": 1e-3, "duration_s": 1}, "stations.bs.antennas": 8}
    series = np.array([air.channel.effective()[:, 0, :, 0] for air in airs(scenario, settings, 400, 25)])
    expected = j0(2 * np.pi * 1e-3 * np.outer(np.arange(25), [50, 120]))
    assert (series * series[0].conj()).mean((1, 3)) == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize(("fading", "correlation"), [("fixed", 1), ("redrawn", 0)])
def test_fixed_fading_stays_and_redrawn_fading_does_not(fading, correlation):
    first, second = (air.channel.effective() for air in airs(one_link(path_loss=UNIT_GAIN, fading=fading), (), 4000, 2))
    assert np.mean(first * second.conj()) == pytest.approx(correlation, abs=0.05)


def test_rician_envelope_and_frequency_correlation():
    scenario = one_link(path_loss=UNIT_GAIN, fading="redrawn", rician_k_db=6, taps={"count": 8})
    (air,) = airs(scenario, {"spectrum.subchannels": 16, "spectrum.bandwidth_hz": 10e6}, 6000)
    response, factor = air.channel.effective()[:, 0, 0, :, 0], 10**0.6
    envelope = stats.rice(np.sqrt(2 * factor), scale=np.sqrt(0.5 / (factor + 1)))
    assert stats.kstest(abs(response[:, 5]), envelope.cdf).pvalue > 0.01
    scattered, powers = response - response.mean(0), np.exp(-np.arange(8) / 1.5)
    expected = np.fft.fft(powers, 16) / powers.sum() / (factor + 1)
    assert (scattered * scattered[:, :1].conj()).mean(0) == pytest.approx(expected, abs=0.012)


def test_tdl_d_brings_its_own_rician_factor():
    (air,) = airs(one_link(path_loss=UNIT_GAIN, fading="redrawn", taps={"profile": "tdl-d"}), (), 4000)
    first_tap = air.channel.taps[:, 0, 0, 0]
    assert 10 * np.log10(abs(first_tap.mean()) ** 2 / first_tap.var()) == pytest.approx(13.3, abs=0.3)


def test_shadowing_has_its_spread_and_decorrelates_with_distance():
    scenario = one_link(path_loss=UNIT_GAIN, shadowing_db=8, decorrelation_m=50)
    gain_db = np.array([10 * np.log10(air.gain.ravel()) for air in airs(scenario, driving(25), 4000, 5)])
    assert gain_db.std(1) == pytest.approx(8, rel=0.04)
    assert np.corrcoef(gain_db)[0] == pytest.approx(np.exp(-25 * np.arange(5) / 50), abs=0.04)


@pytest.mark.parametrize(("model", "probability", "spreads_db"), [("uma", 0.3477, (4, 6)), ("umi", 0.2310, (4, 7.82))])
def test_tr38901_draws_its_line_of_sight_and_shadowing(model, probability, spreads_db):
    scenario = one_link(path_loss={"model": model}, fading="redrawn", rician_k_db=9)
    (air,) = airs(scenario, {"stations.bs.position_m": [0, 0, 25]}, 6000)
    in_sight, gain_db = air.los_share.ravel() > 0, 10 * np.log10(air.gain.ravel())
    assert in_sight.mean() == pytest.approx(probability, abs=0.02)
    assert (gain_db[in_sight].std(), gain_db[~in_sight].std()) == pytest.approx(spreads_db, rel=0.06)


def test_estimation_error_is_relative_to_the_mean_gain():
    watcher = Scripted(("radio",))
    play(
        one_link(taps={"count": 4}, fading="redrawn"), watcher, {"csi.error_db": -20, "time.duration_s": 1}, batch=4000
    )
    (truth,) = airs(one_link(taps={"count": 4}, fading="redrawn"), (), 4000)
    error = watcher.seen[0].channels() - truth.channel.effective()
    assert np.mean(abs(error) ** 2) / truth.gain.mean() == pytest.approx(0.01, rel=0.06)


def test_a_planar_array_has_the_steering_vector_of_its_orientation():
    direction = np.array([0.6, 0.48, 0.64])
    settings = {
        "stations.bs": {"antennas": [2, 3], "normal": [1, 0, 0], "position_m": [0, 0, 0]},
        "users.ue.positions_m": [(direction * 1e5).tolist()],
    }
    (air,) = airs(one_link(), settings)
    response = air.channel.effective().reshape(2, 3)
    # Facing east, columns run south and rows run up, half a wavelength apart.
    assert np.angle(response[:, 1:] / response[:, :-1]) == pytest.approx(np.full((2, 2), -np.pi * 0.48), abs=1e-3)
    assert np.angle(response[1] / response[0]) == pytest.approx([np.pi * 0.64] * 3, abs=1e-3)


def on_a_wall(user_m):
    return {
        "surfaces.wall": {"position_m": [0, 50, 1.5], "normal": [0, -1, 0], "elements": [4, 5]},
        "users.ue.positions_m": [user_m],
        "channels.overrides.blocked": {"between": ["bs", "ue"], "extra_loss_db": 200},
    }


def test_a_co_phased_wall_scatters_like_a_plate():
    # Physical optics: the power gain is (area / (4 pi d1 d2))^2 cos(in) cos(out).
    run = play(one_link(), "greedy", on_a_wall([40, 20]))
    area_m2 = 20 * (WAVELENGTH_M / 2) ** 2
    gain = (area_m2 / (4 * np.pi * 50 * 50)) ** 2 * 1.0 * 0.6
    assert run["radio/sinr"][0, 0].item() == pytest.approx(gain / 10 ** (-20.4 + 6), rel=2e-3)


def test_a_surface_reflects_nothing_behind_it():
    assert play(one_link(), "greedy", on_a_wall([40, 80]))["radio/sinr"].max() < 1e-12


def test_a_near_surface_catches_the_power_of_its_solid_angle():
    (air,) = airs("irs-uav", {"stations.sbs.antennas": 1, "stations.pbs.antennas": 1})
    side_m, height_m = 8 * WAVELENGTH_M / 2, 0.5
    solid_angle = 4 * np.arcsin(side_m**2 / (side_m**2 + 4 * height_m**2))
    assert (abs(air.channel.incident[0, 0, :, 1]) ** 2).sum() == pytest.approx(solid_angle / (4 * np.pi), rel=0.01)


def test_a_surface_that_would_amplify_is_refused():
    with pytest.raises(netsim.InputError, match=r"surfaces\.irs: it would catch .* times the power that sbs sends"):
        network("irs-uav", {"surfaces.irs.offset_m": [0, 0, 0.1], "stations.sbs.gain_dbi": 6})


def test_a_hop_with_a_rician_factor_fades_about_the_same_power():
    plain = airs("irs-uav-relay", (), 1)[0].channel.incident[..., 4:]
    settings = {"channels.overrides.hop": {"between": ["sbs", "irs"], "rician_k_db": 0}}
    faded = airs("irs-uav-relay", settings, 200)[0].channel.incident[..., 4:]
    assert np.mean(abs(faded) ** 2) == pytest.approx(np.mean(abs(plain) ** 2), rel=0.02)
    assert np.mean(faded / plain) == pytest.approx(np.sqrt(0.5), abs=0.02)


def test_the_future_is_the_channel_that_the_run_then_has(tmp_path):
    class Oracle(Scripted):
        oracle = True

    oracle = Oracle(("flight",))
    settings = {"time.duration_s": 0.01, "channels.air_ground.shadowing_db": 4}
    result = netsim.run("irs-uav-stale", oracle, overrides=settings, record="channels")
    with netsim.open_trace(result.trace) as trace:
        future = oracle.setup.future.channels(trace.read("uavs/position_m", 0), trace.read("surfaces/coefficients", 0))
        np.testing.assert_allclose(future, trace.read("channels/effective", 0), rtol=1e-3, atol=1e-10)
        np.testing.assert_array_equal(oracle.setup.future.user_positions_m, trace.read("users/position_m", 0))
    assert result.summary["oracle"]
    honest = Scripted(("flight",))
    play("irs-uav-stale", honest, settings)
    with pytest.raises(netsim.InputError, match="oracle = True"):
        _ = honest.setup.future
