import numpy as np
import pytest

import netsim
from netsim_agents.guards import Protection
from netsim_agents.rules.allocation import Allocation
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
    listener, channel = Listening(), {"channels.ground_ground.fading": fading, "channels.ground_ground.taps.count": 4}
    overrides = TIGHT | {"time.duration_s": 1} | (channel if fading != "none" else {})
    netsim.rollout("crn-crowded", listener, batch=10, device=None, overrides=overrides)
    network, stations = listener.setup.network, listener.setup.stations
    quick, plain = (Allocation(network, stations, listener.gains) for _ in range(2))
    priority = np.random.default_rng(0).choice([1.0, 1.5], quick.room.shape)

    quick.link_by_link(priority)
    plain.open()
    for episode in range(10):
        while (worth := plain.gains()[episode] * priority[episode, :, None]).max() > 0:
            link = episode, *np.unravel_index(worth.argmax(), worth.shape)
            plain.add(*(np.array([index]) for index in link))

    assert (quick.user[:, 1:] >= 0).sum() > 40
    np.testing.assert_array_equal(quick.user, plain.user)
    np.testing.assert_array_equal(quick.power_w, plain.power_w)
