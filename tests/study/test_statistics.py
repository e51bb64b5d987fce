import numpy as np
import pandas as pd
import pytest
from scipy import stats

from netsim.study import difference, estimate


def rows(values):
    """[training, episode] as a tidy frame."""
    values = np.atleast_2d(values)
    training, episode = np.indices(values.shape)
    return pd.DataFrame({"training": training.ravel(), "seed": 0, "episode": episode.ravel(), "y": values.ravel()})


def ends(mean, half):
    return pytest.approx((mean - half, mean + half))


def test_one_controller_has_an_interval_over_episodes():
    values = np.random.default_rng(0).normal(size=9)
    assert tuple(stats.ttest_1samp(values, 0).confidence_interval()) == ends(*estimate(rows(values), "y"))


def test_several_trainings_have_an_interval_over_trainings():
    values = np.random.default_rng(0).normal(size=(3, 50))
    assert tuple(stats.ttest_1samp(values.mean(1), 0).confidence_interval()) == ends(*estimate(rows(values), "y"))


def test_differences_are_paired_whatever_the_order_of_rows():
    rng = np.random.default_rng(1)
    first = rng.normal(0, 100, 12)
    second = first + rng.normal(1, 0.1, 12)
    found = difference(rows(second)[::-1], rows(first), "y")
    assert tuple(stats.ttest_rel(second, first).confidence_interval()) == ends(*found)


def test_differences_between_trainings_are_welch_when_worlds_add_nothing():
    own, other, worlds = np.array([1.0, 2, 4]), np.array([0.0, 0.1, 0.3, 0.2]), np.arange(5.0)
    found = difference(rows(own[:, None] + worlds), rows(other[:, None] + worlds), "y")
    assert tuple(stats.ttest_ind(own, other, equal_var=False).confidence_interval()) == ends(*found)


def test_a_difference_over_trainings_and_worlds_covers_the_truth():
    rng, covered = np.random.default_rng(2), 0
    for _ in range(150):
        worlds = rng.normal(0, 10, 8)
        own = worlds + rng.normal(0, 1, 8) + rng.normal(3, 0.6, (4, 1))
        mean, half = difference(rows(own), rows(worlds), "y")
        covered += abs(mean - 3) < half
    assert 135 <= covered < 150
