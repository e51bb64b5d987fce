"""Users who are dropped over cells or in a ring, and move there."""

import itertools

import numpy as np
import pytest
from support import network, one_link

from netsim.errors import InputError
from netsim.network.crowd import crowds
from netsim.scenario.draws import Seeds

CELLS = {"stations.bs": {"position_m": None, "layout": {"hex": 9, "spacing_m": 100, "centre_m": [30, -20]}}}
RING = {"ring": {"radius_m": [20, 40], "centre_m": [5, 7]}}
MODELS = [
    {"model": "random-walk", "max_speed_mps": 20, "leg_s": 4},
    {"model": "random-waypoint", "min_speed_mps": 5, "max_speed_mps": 20},
    {"model": "gauss-markov", "mean_speed_mps": 8, "spread_mps": 3},
]


def laid_out(group, **settings):
    return network(one_link(), CELLS | {"users.ue": {"positions_m": None, "count": 50} | group} | settings)


def paths_m(group, slots=1, episodes=400):
    """[T, B, U], as x + jy."""
    slots = itertools.islice(crowds(laid_out(group), Seeds(0, range(episodes))), slots)
    return np.array([crowd.position_m @ [1, 1j, 0] for crowd in slots])


def from_sites_m(points_m, sites):
    """[..., sites]"""
    grid = laid_out({}, **{"stations.bs.layout.hex": sites})
    return abs(points_m[..., None] - grid.propagation.ends_m(grid.start_m()) @ [1, 1j, 0])


def test_a_drop_over_cells_is_like_one_by_rejection():
    from scipy.stats import chisquare, ks_2samp

    points_m = paths_m({"min_distance_m": 35}).ravel()
    tried_m = np.random.default_rng(0).uniform(-300, 300, (150_000, 2)) @ [1, 1j]
    apart_m = from_sites_m(tried_m, 37)
    kept_m = tried_m[(apart_m.argmin(-1) < 9) & (apart_m.min(-1) >= 35)]
    for seen in (np.real, np.imag, lambda z: from_sites_m(z, 37).min(-1)):
        assert ks_2samp(seen(points_m), seen(kept_m)).pvalue > 0.001
    assert chisquare(np.bincount(from_sites_m(points_m, 37).argmin(-1))).pvalue > 0.001


def test_a_drop_in_a_ring_is_uniform_over_its_area():
    points_m = paths_m(RING) - (5 + 7j)
    assert 20 <= abs(points_m).min() < abs(points_m).max() <= 40
    assert (abs(points_m) < 30).mean() == pytest.approx((30**2 - 20**2) / (40**2 - 20**2), abs=0.012)
    assert all(abs(np.mean((points_m / abs(points_m)) ** order)) < 0.02 for order in (1, 2, 6))


@pytest.mark.parametrize("mobility", MODELS)
def test_users_move_and_stay_on_their_ground(mobility):
    path_m = paths_m({"min_distance_m": 20, "mobility": mobility}, 60, 3)
    apart_m = from_sites_m(path_m, 37)
    assert apart_m.argmin(-1).max() == 8
    assert 20 <= apart_m.min() < 21
    assert np.diff(apart_m.argmin(-1), axis=0).any(0).mean() > 0.8  # most change cell
    np.testing.assert_array_equal(paths_m({"min_distance_m": 20, "mobility": mobility}, 60, 1)[:, 0], path_m[:, 0])

    path_m = paths_m({"ring": {"radius_m": [10, 30]}, "mobility": mobility}, 60, 3)
    apart_m = from_sites_m(path_m, 9)
    assert 10 <= apart_m.min() < 11 < 29 < apart_m.min(-1).max() <= 30
    assert len(np.unique(apart_m.argmin(-1))) == 9
    assert abs(np.diff(path_m, axis=0)).mean() > 1


def test_listeners_are_dropped_over_the_cells_that_they_name():
    points_m = paths_m({"station": "bs.3"}, episodes=2)
    assert (from_sites_m(points_m, 37).argmin(-1) == 3).all()
    grid = laid_out({}, **{"users.eve": {"role": "listener", "count": 200, "cells": "bs"}})
    points_m = next(crowds(grid, Seeds(0))).position_m[50:] @ [1, 1j, 0]
    assert set(from_sites_m(points_m, 37).argmin(-1)) == set(range(9))


@pytest.mark.parametrize(
    ("group", "reason"),
    [
        ({"min_distance_m": 50}, "under 50 m"),
        ({"cells": "ue"}, "with a layout; the scenario has bs"),
        (RING | {"cells": "bs"}, "either ring or cells"),
        (RING | {"positions_m": [[0, 0]], "count": None}, "remove positions_m"),
        ({"ring": {"radius_m": [5, 5]}, "mobility": MODELS[0]}, "no width"),
        ({"ring": {"radius_m": [6, 5]}}, "lower bound first"),
    ],
)
def test_a_drop_that_cannot_work_is_refused(group, reason):
    with pytest.raises(InputError, match=reason):
        laid_out(group)
