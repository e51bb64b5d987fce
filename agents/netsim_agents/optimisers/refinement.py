"""A few of `ao`'s gradient steps on the surface phases, from this slot's reports alone."""

import numpy as np

from netsim import Observation, Setup
from netsim.physics.arrays import gather, where
from netsim.physics.beams import limited_beam
from netsim_agents.common.commands import pick
from netsim_agents.common.limits import AMPLE_W
from netsim_agents.common.link import link_constants
from netsim_agents.common.phases import StepSize, ascend
from netsim_agents.guards import Protection
from netsim_agents.optimisers.phase_gradient import phase_pull
from netsim_agents.rules.victims import most_at_risk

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
    network, station, coefficients = setup.network, int(guard.secondaries[0]), obs.issued.coefficients
    current = guard.forecaster.current(obs).all(-1)
    if not current.any():
        return coefficients
    forecast = guard.forecaster(obs)
    budget_w = guard.budget_w(obs, forecast, obs.issued.schedule, obs.issued.beams)
    victim = most_at_risk(forecast, forecast.mean, station, guard.victims, budget_w).user
    limit_w = pick(budget_w[..., None], guard.victims.searchsorted(victim))[..., 0]
    ends = np.stack([user + 0 * victim, victim], -2)
    noise_and_interference_w = gather(obs.users.interference_w, ends, -2)[..., 0, :] + network.users.noise_w[user]
    gap = link_constants(network)[0]
    listening = np.stack([np.ones(limit_w.shape, bool), np.isfinite(limit_w)], -2)[..., None]
    power_w, limit_w = float(network.stations.subchannel_w[station]), np.minimum(limit_w, AMPLE_W)

    def gradient_at(setting: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        paths = gather(obs.channels(setting)[..., station, :, :, :], ends[..., None], -3) * listening
        beam = limited_beam(paths[..., 0, :, :], paths[..., 1, :, :], power_w, limit_w)
        pull = phase_pull(forecast.channel, station, ends, paths, beam, gap * noise_and_interference_w)
        return setting, pull.reshape(setting.shape)

    return where(current[..., None, None], ascend(setup, coefficients, gradient_at, steps, _STEP), coefficients)
