"""One slot's problem for stations with power levels, as NumPy tables with one flat batch axis B."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from netsim import Network, Observation
from netsim.compiled import kernel
from netsim.physics.arrays import Array, abs2, at_least, cast, is_numpy, like, norm2, where
from netsim_agents.common.batches import flattened
from netsim_agents.common.commands import beam_towards, fill_beam_towards, pick, silence, total_received_w
from netsim_agents.common.limits import HEADROOM
from netsim_agents.guards import ChannelForecast, Protection
from netsim_agents.guards.placement import Placement, least_favourable_gain, place_primaries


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
        users, lead = guard.network.users, obs.users.slot.shape[:-1]

        def flat(x: Array) -> np.ndarray:
            return np.ascontiguousarray(flattened(x, lead))

        channels, reported_w = flat(forecast.expected), flat(guard.interference_w(obs, forecast))
        gain = np.empty(channels.shape[:-1], reported_w.dtype)
        noise_and_interference_w, budgets_w = np.empty_like(reported_w), np.empty_like(reported_w)
        _tabulate(gain.shape[:1], channels, reported_w, gain, noise_and_interference_w, budgets_w, users.noise_w)
        if forecast.uncertainty is not None:
            gain[:, :, guard.victims] = flat(least_favourable_gain(guard.network, forecast))[:, :, guard.victims]
        if not guard.network.shared(_serve_every_victim, tuple(guard.primaries.tolist())):
            schedule, beams = guard.with_others(obs, *planned or silence(obs))
            budgets_w[:, guard.victims] = flat(guard.budget_w(obs, forecast, schedule, beams))
            if planned or guard.decided.size:
                noise_and_interference_w += flat(total_received_w(forecast.mean, beams).sum(-3))
        wanting = flat(obs.users.active) | users.primary & flat(guard.may_be_active(obs))
        if not guard.out_of_step:
            return cls(gain, noise_and_interference_w, budgets_w, wanting)
        held = flat(obs.issued.schedule)[..., 0], norm2(flat(obs.issued.beams)[..., 0, :])
        return cls(gain, noise_and_interference_w, budgets_w, wanting, *held)

    def place_primaries(self, network: Network, stations: np.ndarray) -> tuple[Placement, np.ndarray]:
        """Where the users of these primary stations go, and the least power [B, S, D] that each may be sent."""
        placement = place_primaries(
            network, stations, self.gain, self.noise_and_interference_w, self.wanting, self.held_user
        )
        if self.held_w is None:
            return placement, np.zeros(placement.ceiling_w.shape)
        return placement, np.minimum(self.held_w * HEADROOM, placement.ceiling_w) * (placement.user == self.held_user)

    def rows(self, index: Any) -> Self:
        """Some episodes, or repeats of them."""
        return type(self)(*(None if table is None else table[index] for table in vars(self).values()))  # type: ignore[arg-type]


def _serve_every_victim(network: Network, primaries: tuple[int, ...]) -> bool:
    """Whether every primary user belongs to one of these stations, and that station has levels."""
    users = network.users
    return bool(np.isin(users.home[users.primary], levelled(network, np.array(primaries, int))).all())


@kernel
def _tabulate(
    channels: np.ndarray,
    reported_w: np.ndarray,
    gain: np.ndarray,
    noise_and_interference_w: np.ndarray,
    budget_w: np.ndarray,
    /,
    noise_w: np.ndarray,
) -> None:
    """The tables as they are with exact reports and no budgets."""
    by_link, gain = channels.reshape(gain.size, -1), gain.reshape(-1)
    gain.fill(0)
    for antenna in range(by_link.shape[1]):
        for link in range(len(gain)):
            gain[link] += abs2(by_link[link, antenna])
    for user in range(len(noise_w)):
        for d in range(reported_w.shape[1]):
            noise_and_interference_w[user, d], budget_w[user, d] = noise_w[user] + reported_w[user, d], np.inf


def as_commands(
    forecast: ChannelForecast, user: np.ndarray, power_w: np.ndarray, schedule: Array, beams: Array
) -> tuple[Array, Array]:
    """Put users and powers, [B, S, D] each, on the first layer of `schedule` and `beams`, with matched beams."""
    user, power_w = user.reshape(schedule.shape[:-1]), power_w.reshape(schedule.shape[:-1])
    if is_numpy(beams):
        schedule, beams = schedule.copy(), beams.copy()
        _command(user.shape[:-2], forecast.mean, user, power_w, schedule, beams)
        return schedule, beams
    user, power_w = like(user, beams), cast(like(power_w, beams), beams.real.dtype)
    beam = beam_towards(pick(forecast.mean, at_least(user, 0)), power_w)
    place = (user >= 0)[..., None] & like(np.arange(schedule.shape[-1]) == 0, beams)
    return where(place, user[..., None], schedule), where(place[..., None], beam[..., None, :], beams)


@kernel
def _command(
    channels: np.ndarray, user: np.ndarray, power_w: np.ndarray, schedule: np.ndarray, beams: np.ndarray, /
) -> None:
    stations, subchannels = user.shape
    for station in range(stations):
        for d in range(subchannels):
            if user[station, d] < 0:
                continue
            schedule[station, d, 0] = user[station, d]
            fill_beam_towards(beams[station, d, 0], channels[station, user[station, d], d], power_w[station, d])
