import numpy as np
import pytest

import netsim
from netsim_agents.guards import Protection
from netsim_agents.rules.allocation import Allocation, book_of, link_gain
from netsim_agents.rules.link_gains import LinkGains

TIGHT = {"users.su1.max_subchannels": 3, "stations.sbs1.max_power_dbm": 24, "spectrum.subchannels": 7}


class Listening(netsim.Controller):
    controls = ("radio",)
    batched = True

    def act(self, obs):
        guard = Protection(self.setup)
        self.gains = LinkGains.of(guard, obs, guard.forecaster(obs))
        return netsim.Action()


@pytest.mark.parametrize("fading", ["none", "redrawn"])
def test_link_by_link_takes_the_best_of_all_links_at_every_step(fading):
    channel = {"channels.ground_ground.fading": fading, "channels.ground_ground.taps.count": 4}
    overrides = TIGHT | {"time.duration_s": 1} | (channel if fading != "none" else {})
    assert (allocated_both_ways("crn-crowded", 10, overrides)[:, 1:] >= 0).sum() > 40


@pytest.mark.parametrize("link", [{}, {"gap_db": 3, "min_sinr_db": 0, "max_sinr_db": 30}])
def test_bounds_on_the_harm_to_many_holders_never_hide_the_best_link(link):
    levels = {"power_levels_dbm": [3, 13, 23]}
    scenario = {
        "time": {"slot_s": 1, "duration_s": 1},
        "spectrum": {"carrier_hz": 2e9, "bandwidth_hz": 360e3, "subchannels": 2},
        "stations": {
            "pbs": levels | {"role": "primary", "position_m": [1100, 0, 25]},
            "cell": levels | {"layout": {"hex": 91, "spacing_m": 200, "height_m": 10}},
        },
        "users": {
            "pu": {"station": "pbs", "positions_m": [[1110, 10]], "protection": {"min_sinr_db": 25}},
            "ue": {"station": "cell", "association": "paired", "ring": {"radius_m": [10, 100]}},
        },
        "channels": {"ground_ground": {"path_loss": {"exponent": 3.5}, "fading": "redrawn", "taps": {"count": 4}}},
        "link": link,
    }
    assert ((allocated_both_ways(scenario, 3, {}) >= 0).sum(1) > 40).all()


def allocated_both_ways(scenario, episodes, overrides):
    """`link_by_link`'s users, once they are shown to be those of pricing every link at every step."""
    listener = Listening()
    netsim.rollout(scenario, listener, batch=episodes, device=None, overrides=overrides)
    network, stations = listener.setup.network, listener.setup.stations
    quick, plain = (Allocation(network, stations, listener.gains) for _ in range(2))
    priority = np.random.default_rng(0).choice([1.0, 1.5], quick.room.shape)

    quick.link_by_link(priority)
    plain.open()
    for episode in range(episodes):
        book = book_of(plain.book, episode)
        while (worth := book.best * priority[episode]).max() > 0:
            d, user = np.unravel_index(worth.argmax(), worth.shape)
            level = np.argmax([link_gain(book, d, user, level) for level in range(3)])
            plain.add(*(np.array([index]) for index in (episode, d, user, level)))

    np.testing.assert_array_equal(quick.user, plain.user)
    np.testing.assert_array_equal(quick.power_w, plain.power_w)
    return quick.user
