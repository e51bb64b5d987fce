"""One slot's problem for stations with power levels, as NumPy tables with one flat batch axis B."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from netsim import Network, Observation
from netsim.physics.arrays import Array, cast, gather, like, namespace, norm2, to_numpy, unrepeated
from netsim.physics.signal import received_w
from netsim_agents.common.limits import HEADROOM
from netsim_agents.guards import ChannelForecast, Protection
from netsim_agents.guards.placement import Placement, least_favourable_gain, place_primaries
from netsim_agents.guards.serving import beam_towards, silence


def levelled(network: Network, stations: np.ndarray) -> np.ndarray:
    """Those of `stations` that have power levels."""
    return np.array([station for station in stations if network.stations.levels_w[station].size], int)


def level_table_w(network: Network, stations: np.ndarray) -> np.ndarray:
    """[S, K], rising, with the top level repeated as padding; 0 for a station that is not in `stations`."""
    levels_w = network.stations.levels_w
    table_w = np.zeros((len(levels_w), max(len(levels_w[station]) for station in stations)))
    for station in stations:
        table_w[station] = levels_w[station][np.minimum(np.arange(table_w.shape[1]), len(levels_w[station]) - 1)]
    return table_w


@dataclass(frozen=True)
class LinkGains:
    """Gains are for matched beams. With several antennas that overstates interference, which errs on the safe side."""

    gain: np.ndarray  # [B, S, U, D]; for a primary user, the least from its own station and the most from others
    noise_and_interference_w: np.ndarray  # [B, U, D]: noise, and interference from stations that run themselves
    budget_w: np.ndarray  # [B, U, D]: the secondary interference that other stations' primary users can take; else inf
    wanting: np.ndarray  # [B, U]: who is to be served
    # [B, S, D] each, only where commands can be out of step: the last command, from which primary users should not
    # move, nor their power fall.
    held_user: np.ndarray | None = None
    held_w: np.ndarray | None = None

    @classmethod
    def of(
        cls, guard: Protection, obs: Observation, forecast: ChannelForecast, planned: tuple[Array, Array] | None = None
    ) -> Self:
        """`planned` is the schedule and beams of this controller's stations that come before these, if any."""
        users, lead = guard.network.users, obs.users.slot.ndim - 1

        def flat(x: Array) -> np.ndarray:
            return to_numpy(x).reshape(-1, *x.shape[lead:])

        gain = flat(norm2(unrepeated(forecast.expected, -2)))
        gain = np.broadcast_to(gain, (*gain.shape[:-1], guard.network.subchannels))
        if forecast.uncertainty is not None:
            gain = np.where(users.primary[:, None], flat(least_favourable_gain(guard.network, forecast)), gain)
        budgets_w = np.broadcast_to(np.array(np.inf, gain.dtype), gain[:, 0].shape)
        noise_and_interference_w = flat(obs.users.interference_w) + users.noise_w[:, None].astype(gain.dtype)
        if not set(users.station[guard.victims].tolist()) <= set(levelled(guard.network, guard.primaries).tolist()):
            schedule, beams = guard.with_others(obs, *planned or silence(obs))
            budgets_w = budgets_w.copy()
            budgets_w[:, guard.victims] = flat(guard.budget_w(obs, forecast, schedule, beams))
            if planned or guard.decided.size:
                noise_and_interference_w = noise_and_interference_w + flat(
                    received_w(forecast.mean, beams).sum((-4, -3))
                )
        wanting = flat(obs.users.active) | users.primary & flat(guard.may_be_active(obs))
        held = flat(obs.issued.schedule)[..., 0], norm2(flat(obs.issued.beams)[..., 0, :])
        return cls(gain, noise_and_interference_w, budgets_w, wanting, *(held if guard.out_of_step else ()))

    def place_primaries(self, network: Network, stations: np.ndarray) -> tuple[Placement, np.ndarray]:
        """Where the users of these primary stations go, and the least power [B, S, D] that each may be sent."""
        placement = place_primaries(
            network, stations, self.gain, self.noise_and_interference_w, self.wanting, self.held_user
        )
        if self.held_w is None:
            return placement, np.zeros_like(placement.ceiling_w)
        return placement, np.minimum(self.held_w * HEADROOM, placement.ceiling_w) * (placement.user == self.held_user)

    def rows(self, index: Any) -> Self:
        """Some episodes, or repeats of them."""
        return type(self)(*(None if table is None else table[index] for table in vars(self).values()))  # type: ignore[arg-type]


def as_commands(
    forecast: ChannelForecast, user: np.ndarray, power_w: np.ndarray, schedule: Array, beams: Array
) -> tuple[Array, Array]:
    """Put users and powers, [B, S, D] each, on the first layer of `schedule` and `beams`, with matched beams."""
    xp, shape = namespace(beams), schedule.shape[:-1]
    user, power_w = like(user.reshape(shape), beams), cast(like(power_w.reshape(shape), beams), beams.real.dtype)
    if beams.shape[-1] == 1:
        beam = (power_w**0.5)[..., None] + 0j
    else:
        beam = beam_towards(gather(forecast.mean, (user * (user > 0))[..., None, :, None], -3)[..., 0, :, :], power_w)
    place = (user >= 0)[..., None] & like(np.arange(schedule.shape[-1]) == 0, beams)
    return xp.where(place, user[..., None], schedule), xp.where(place[..., None], beam[..., None, :], beams)
