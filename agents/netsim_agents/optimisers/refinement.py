"""A few of `ao`'s gradient steps on the surface phases, from this slot's reports alone."""

import numpy as np

from netsim import Observation, Setup
from netsim.compiled import kernel
from netsim.physics.arrays import every
from netsim.physics.beams import fill_limited_beam
from netsim_agents.common.limits import AMPLE_W, tightest_victim
from netsim_agents.common.link import link_constants
from netsim_agents.common.phases import StepSize, ascend
from netsim_agents.guards import Protection
from netsim_agents.optimisers.phase_gradient import phase_pull

_STEP = StepSize(1.5)


def can_refine(setup: Setup, guard: Protection) -> bool:
    """The gradient is that of one station's closed-form beams, and needs to know the surfaces' state."""
    stations = setup.network.stations
    if setup.device is not None or guard.primaries.size or not (guard.forecaster.surfaces_known and guard.victims.size):
        return False
    alone = guard.secondaries.size == 1 == stations.secondary.sum()
    return alone and not stations.levels_w[guard.secondaries[0]].size


def refined(setup: Setup, guard: Protection, obs: Observation, user: np.ndarray, steps: int) -> np.ndarray:
    """[..., R, N]: the issued coefficients, moved so that `user` [..., 1 or D] loses less to nulling the primaries.

    They stay as they are in an episode with a report that no longer holds.
    """
    network, stations, coefficients = setup.network, guard.secondaries, obs.issued.coefficients
    current = guard.forecaster.current(obs)
    if not (all_current := every(current)) and not current.all(-1).any():
        return coefficients
    forecast, lead, station = guard.forecaster(obs), current.shape[:-1], int(stations[0])
    known = guard.budget_w(obs, forecast, obs.issued.schedule, obs.issued.beams), obs.users.interference_w, user.copy()
    power_w, gap = float(network.stations.subchannel_w[station]), link_constants(network)[0]
    ends, noise_w = np.empty((*lead, 2, network.subchannels), int), np.empty((*lead, network.subchannels))
    paths, beam = (np.empty((*x.shape, network.antennas), network.propagation.complex) for x in (ends, noise_w))

    def gradient_at(setting: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        channels = obs.users.channel.effective(network.surfaces.realise(setting), stations)
        links = ends, paths, beam, noise_w
        _fill_links(lead, *links, channels, *known, guard.victims, network.users.noise_w, power_w, gap)
        return setting, phase_pull(forecast.channel, station, *links).reshape(setting.shape)

    moved = ascend(setup, coefficients, gradient_at, steps, _STEP)
    return moved if all_current else np.where(current.all(-1)[..., None, None], moved, coefficients)


@kernel
def _fill_links(
    ends: np.ndarray,
    paths: np.ndarray,
    beam: np.ndarray,
    noise_and_interference_w: np.ndarray,
    channels: np.ndarray,
    budget_w: np.ndarray,
    interference_w: np.ndarray,
    users: np.ndarray,
    /,
    victims: np.ndarray,
    noise_w: np.ndarray,
    power_w: float,
    gap: float,
) -> None:
    """What `phase_pull` takes, for each subchannel's user and its tightest victim. `channels` is [1, U, D, A]."""
    for d in range(len(beam)):
        user, row = users[d % len(users)], tightest_victim(channels[0], victims, budget_w, d)
        ends[0, d], ends[1, d] = user, victims[row]
        noise_and_interference_w[d] = gap * (noise_w[user] + interference_w[user, d])
        for antenna in range(beam.shape[1]):
            paths[0, d, antenna] = channels[0, user, d, antenna]
            paths[1, d, antenna] = channels[0, victims[row], d, antenna] if budget_w[row, d] < np.inf else 0
        fill_limited_beam(beam[d], paths[0, d], paths[1, d], power_w, min(budget_w[row, d], AMPLE_W))
