"""Sector patterns, tilt and wraparound."""

import numpy as np
import pytest
from support import EXAMPLES, Scripted, airs, network, one_link, play

import netsim
from netsim.errors import InputError
from netsim.physics.units import to_db
from netsim_agents.guards import Forecaster

UNIT_GAIN = {"exponent": 0, "reference_loss_db": 0}
# Zenith angle, azimuth and dBi, worked out by hand from TR 38.901's table 7.3-1.
PATTERN = [(90, 0, 8), (90, 32.5, 5), (120, 45, -0.308), (90, 180, -22), (57.5, 0, 5), (170, -80, -22)]


def towards_m(zenith_deg, azimuth_deg):
    """100 m from a mast that is 200 m high."""
    zenith, azimuth = np.radians([zenith_deg, azimuth_deg])
    way = np.sin(zenith) * np.cos(azimuth), np.sin(zenith) * np.sin(azimuth), np.cos(zenith)
    return (100 * np.array(way) + [0, 0, 200]).tolist()


def mast(**keys):
    return {"stations.bs": {"position_m": [0, 0, 200], "normal": [1, 0, 0], "pattern": "sector"} | keys}


def grid(users, sites=7, **layout):
    station = {"position_m": None, "layout": {"hex": sites, "spacing_m": 100} | layout, "antennas": 2, "tilt_deg": 9}
    return {"stations.bs": station, "users.ue": users, "time.duration_s": 1}


def test_the_sector_pattern_has_the_standard_s_values():
    settings = mast() | {"users.ue.positions_m": [towards_m(*row[:2]) for row in PATTERN]}
    (air,) = airs(one_link(path_loss=UNIT_GAIN), settings)
    assert to_db(abs(air.channel.effective().ravel()) ** 2) == pytest.approx([row[2] for row in PATTERN], abs=1e-3)


def test_a_tilt_turns_the_pattern_and_the_array():
    settings = mast(tilt_deg=30, antennas=[4, 1]) | {"users.ue.positions_m": [towards_m(z, 0) for z in (120, 87.5)]}
    (air,) = airs(one_link(path_loss=UNIT_GAIN), settings)
    assert to_db(air.gain.ravel()) == pytest.approx([8, 5])
    ahead, above = air.channel.effective()[0, 0, :, 0]
    assert abs(ahead.sum()) == pytest.approx(abs(ahead).sum(), rel=1e-4)
    assert abs(np.angle(above[1] / above[0])) == pytest.approx(np.pi * np.sin(np.radians(32.5)), abs=0.01)


def test_the_pattern_applies_on_the_way_to_a_surface():
    wall = {"surfaces.irs": {"position_m": towards_m(120, 45), "normal": [-1, -1, 0], "elements": 4}}
    lit = [airs(one_link(), mast(pattern=one) | wall)[0].channel.incident for one in ("sector", "isotropic")]
    assert to_db(abs(lit[0] / lit[1]) ** 2).ravel() == pytest.approx(-0.308, abs=1e-3)


def test_a_site_s_sectors_share_their_shadowing_and_line_of_sight():
    users = {"positions_m": None, "count": 20, "mobility": {"model": "random-walk", "max_speed_mps": 20}}
    settings = grid(users, sectors=3) | {"channels.ground_ground.path_loss": {"model": "umi"}}
    last, median = (
        airs(one_link(), settings, slots=4)[-1],
        airs(one_link(path_loss=UNIT_GAIN), grid(users, sectors=3), slots=4)[-1],
    )
    loss_db = to_db(last.gain / median.gain).reshape(20, 7, 3)
    assert np.ptp(loss_db, axis=-1).max() < 1e-9
    assert 0.1 < (last.los_share > 0).mean() < 0.9


def test_the_nearest_station_is_the_sector_that_faces_the_user():
    azimuths = np.radians([-29, 89, 91, 209, 211, 329])
    users = {"positions_m": np.column_stack([100 + 30 * np.cos(azimuths), 30 * np.sin(azimuths)]).tolist()}
    assert play(one_link(), None, grid(users, sectors=3))["users/serving"].ravel().tolist() == [3, 3, 4, 4, 5, 5]


@pytest.mark.parametrize("sites", [7, 19])
def test_with_wraparound_every_cell_hears_what_the_centre_one_does(sites):
    laid_out = network(one_link(), grid({}, sites))
    users = {"positions_m": (laid_out.propagation.ends_m(laid_out.start_m())[:, :2] + [41, 17]).tolist()}

    def heard(wraparound):
        """Each user's channels, strongest first."""
        (air,) = airs(one_link(), grid(users, sites, sectors=3, wraparound=wraparound))
        channels = air.channel.effective()[0, :, :, 0].swapaxes(0, 1)
        return np.take_along_axis(channels, air.gain[0].round(18).argsort(-1, kind="stable")[:, ::-1, None], 1)

    wrapped, plain = heard(True), heard(False)
    np.testing.assert_allclose(wrapped, np.broadcast_to(wrapped[0], wrapped.shape), rtol=1e-3)
    assert (abs(plain[-1, 1:]) ** 2).sum() < 0.9 * (abs(plain[0, 1:]) ** 2).sum()


def test_a_user_who_walks_off_one_edge_is_served_from_the_other():
    # East of site 1 lies a copy of site 5, which is at (-50, -87).
    run = play(one_link(), None, grid({"positions_m": [[149, 0], [151, 0]]}, wraparound=True))
    assert run["users/serving"].ravel().tolist() == [1, 5]


def test_surfaces_wrap_too_and_torch_agrees():
    def channels(east_m, north_m, device=None):
        wall = {"position_m": [east_m + 30, north_m - 9, 9], "normal": [0, 1, 0], "elements": 4}
        settings = grid({"positions_m": [[east_m + 45, north_m + 5]]}, sectors=3, wraparound=True)
        settings |= {"surfaces.irs": wall, "spectrum.subchannels": 2, "spectrum.bandwidth_hz": 2e7}
        watcher = Scripted(("radio", "surface"))
        play(one_link(), watcher, settings, device=device)
        obs = watcher.seen[0]
        dark, lit = (np.asarray(obs.channels(0 * obs.issued.coefficients + x))[0] for x in (0, 1))
        return dark, lit - dark

    centre = channels(0, 0)
    assert np.count_nonzero(centre[1]) > 20
    for edge in (channels(100, 0), channels(100, 0, "cpu")):
        for mine, theirs in zip(centre, edge, strict=True):
            np.testing.assert_allclose(np.sort(abs(mine), None), np.sort(abs(theirs), None), rtol=0.02, atol=1e-11)
            np.testing.assert_allclose(mine.sum(0), theirs.sum(0), rtol=2e-3)


def test_the_guard_s_forecast_follows_a_user_through_the_pattern_and_over_the_edge():
    class Forecasting(Scripted):
        def act(self, obs):
            self.seen.append(Forecaster(self.setup)(obs).mean)
            return netsim.Action()

    driving = {"positions_m": [[110, 15]], "mobility": {"model": f"{EXAMPLES}/models.py:Convoy", "speed_mps": 15}}
    settings, guard = grid(driving, sectors=3, wraparound=True) | {"time.duration_s": 6}, Forecasting(("radio",))
    play(one_link(), guard, settings | {"csi.delay_s": 2})
    truth = np.array([air.channel.effective() for air in airs(one_link(), settings, slots=6)])
    np.testing.assert_allclose(guard.seen[2:], truth[2:], rtol=0.01)
    assert abs(to_db(abs(truth[2:] / truth[:-2]) ** 2)).max() > 10


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        (grid({}, 20, wraparound=True), "whole rings"),
        (grid({}, sectors=2), "1 or 3"),
        (grid({}, wraparound=True) | {"stations.tv": {"position_m": [900, 0, 9], "max_power_dbm": 9}}, "outside"),
    ],
)
def test_a_grid_that_cannot_work_is_refused(settings, reason):
    with pytest.raises(InputError, match=reason):
        network(one_link(), settings)
