"""`myopic`: sense next the subchannel that is most likely to be idle."""

import numpy as np

from netsim import Action, InputError, Network, Observation, Setup
from netsim.physics.arrays import to_numpy
from netsim_agents.guards.timing import lag_slots
from netsim_agents.rules.overlay import Overlay

_PERSISTENT = 0.5, 0.5  # the share of busy slots and their correlation, where the scenario gives no chain
_A_SLOT_OLDER = 1e-12  # of subchannels that are as likely to be idle, it takes the one sensed longest ago


class Myopic(Overlay):
    """Senses whichever subchannels are most likely to be idle in the next slot, and uses them as `overlay` does.

    Where states persist and channels are alike, it stays on an idle one and otherwise moves round.
    """

    def reset(self, setup: Setup) -> None:
        network = setup.network
        if "sensing" not in network.order_limits():
            raise InputError("it picks what users sense, so it needs secondary users with `sensing.subchannels`")
        super().reset(setup)
        self._share, self._kept = network.shared(_chains)
        self._ahead = max(1, lag_slots(network, "radio"))
        self._sensed_in = np.full((*setup.lead, network.subchannels), -1)
        self._was_busy = np.broadcast_to(self._share, self._sensed_in.shape)

    def act(self, obs: Observation) -> Action:
        idle, measured = self.fused(obs)
        self._was_busy = np.where(measured > self._sensed_in, ~idle, self._was_busy)
        self._sensed_in = np.maximum(measured, self._sensed_in)
        age = obs.slot + self._ahead - self._sensed_in
        busy_chance = self._share + (self._was_busy - self._share) * self._kept**age
        best_first = np.argsort(busy_chance - _A_SLOT_OLDER * age, -1, "stable")
        assert obs.network.detectors
        turn = obs.network.detectors.in_turn(np.isin(to_numpy(obs.serving), self.setup.stations))
        picked = np.take_along_axis(best_first[..., None, :], turn % obs.network.subchannels, -1)
        return Action(None, None, *self.radio(obs, idle), sensing=np.where(turn >= 0, picked, -1))


def _chains(network: Network) -> np.ndarray:
    """[2, D]: the share of slots in which each subchannel is busy, and the correlation from one slot to the next."""
    chains, models = np.tile(_PERSISTENT, (network.subchannels, 1)), list(network.activity.values())
    for subchannel, holders in enumerate(network.stations.fixed_user[network.stations.primary].T):
        own = [models[network.users.group[user]] for user in holders if user >= 0]
        if len(own) == 1 and hasattr(own[0], "chain"):
            chains[subchannel] = own[0].chain(network.scenario.time.slot_s)
    return chains.T
