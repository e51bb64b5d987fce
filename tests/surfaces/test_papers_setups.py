"""Papers' set-ups, through the engine, against values that were worked out apart from it."""

import numpy as np
import pytest
from support import EXAMPLES, Scripted, airs, play

from netsim.physics.units import to_db

FILES = EXAMPLES / "surfaces"


def mean_snr_db(name, overrides=(), batch=1):
    run = play(FILES / name, overrides=overrides, batch=batch)
    assert not run["control/cuts"].any()
    return to_db(run["radio/sinr"].mean())


@pytest.mark.parametrize(("along_m", "snr_db"), [(20, 15.6), (40, 7.7), (50, 20.5)])
def test_wu_and_zhang_s_single_user(along_m, snr_db):
    settings = {"users.ue.positions_m": [[along_m, 2, 0]], "time.duration_s": 0.04}
    assert mean_snr_db("wu_zhang.yaml", settings, 50) == pytest.approx(snr_db, abs=0.3)


def test_bjornson_s_power_for_four_bits():
    assert mean_snr_db("bjornson.yaml") == pytest.approx(to_db(2**4 - 1), abs=0.02)


def test_zhang_s_active_and_passive_surfaces():
    passive = {"surfaces.irs.mode": "passive", "stations.bs.max_power_dbm": 33.0103, "time.duration_s": 0.01}
    assert mean_snr_db("active.yaml", passive, 40) == pytest.approx(39.08, abs=0.1)
    assert mean_snr_db("active.yaml", {"time.duration_s": 0.01}, 40) == pytest.approx(78.97, abs=0.1)


@pytest.mark.parametrize(("protocol", "gain"), [("energy-splitting", 1275.6), ("mode-switching", 643.9)])
def test_a_star_s_mean_gain_on_each_side(protocol, gain):
    settings = {
        "surfaces.irs.mode": {"model": "star", "protocol": protocol},
        "surfaces.irs.elements": 64,
        "users.ue": {"positions_m": [[50, 50], [50, -50]], "noise_dbm": -110},  # an SNR of 1 for a gain of 1
        "spectrum.subchannels": 2,
        "channels.path_delay": False,
        "stations.bs.max_power_dbm": 33.0103,
        "time.duration_s": 0.02,
    }
    one_each = Scripted(
        ("radio",), lambda obs: {"schedule": 0 * obs.issued.schedule + [[0], [1]], "beams": 0 * obs.issued.beams + 1}
    )
    run = play(FILES / "active.yaml", ["greedy,controls=surface", one_each], settings, batch=50)
    assert not run["control/cuts"].any()
    assert run["radio/sinr"].mean((0, 1)).ravel() == pytest.approx([gain, gain], rel=0.03)


def test_a_station_in_the_plane_lights_every_element_from_every_antenna():
    """Its array sticks out of the plane on both sides. A cosine element catches next to nothing of it."""
    across = {"stations.ap.normal": [1, 0, 0]}
    assert abs(airs(FILES / "wu_zhang.yaml", across)[0].channel.incident) ** 2 == pytest.approx(1e-3 / 51**2, rel=1e-4)
    cosine = airs(FILES / "wu_zhang.yaml", {"surfaces.irs.element.pattern": "cosine"})[0]
    assert not cosine.channel.incident.any()
    assert airs(FILES / "wu_zhang.yaml", {"users.ue.positions_m": [[50, -2, 0]]})[0].gain[0, 0, 1] == 0


def test_closer_elements_make_the_same_plate():
    """Four times as many at half the spacing have the same area, and so scatter the same power."""
    cosine = {"surfaces.irs.element": {"pattern": "cosine", "gain_dbi": None}, "surfaces.irs.normal": [-1, 1, 0]}
    cosine["channels.overrides.direct.extra_loss_db"] = 200
    dense = cosine | {"surfaces.irs.elements": [20, 30], "surfaces.irs.element.spacing": 0.25}
    assert mean_snr_db("bjornson.yaml", dense) == pytest.approx(mean_snr_db("bjornson.yaml", cosine), abs=0.01)
    phases = np.angle(airs(FILES / "bjornson.yaml", {"surfaces.irs.element.spacing": 0.2})[0].channel.incident)
    assert np.diff(np.unwrap(phases.ravel()[:15])) == pytest.approx(-0.4 * np.pi, rel=1e-3)
