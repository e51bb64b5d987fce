"""One station's users and beams where the channel is known exactly. Y counts the primary stations."""

import numpy as np

from netsim.compiled import kernel
from netsim.physics.arrays import TINY, abs2
from netsim.physics.beams import fill_limited_beam, fill_limited_gains_w
from netsim_agents.common.commands import amplitude_of
from netsim_agents.common.limits import AMPLE_W, interference_budget_w, tightest_victim


@kernel
def fill_budgets(
    budget_w: np.ndarray,
    holders: np.ndarray,
    heard_w: np.ndarray,
    /,
    primaries: np.ndarray,
    secondary: np.ndarray,
    noise_w: np.ndarray,
    limit_w: np.ndarray,
    min_sinr: np.ndarray,
) -> None:
    """[Y, D]: the further interference that the primary `holders` can take, given what users hear [S, U, D]."""
    for row, primary in enumerate(primaries):
        for d, user in enumerate(holders[row]):
            budget_w[row, d] = np.inf
            if user < 0:
                continue
            floor_w, leak_w = noise_w[user], 0.0
            for station in range(len(heard_w)):
                if secondary[station]:
                    leak_w += heard_w[station, user, d]
                elif station != primary:
                    floor_w += heard_w[station, user, d]
            whole_w = interference_budget_w(heard_w[primary, user, d], floor_w, limit_w[user], min_sinr[user])
            budget_w[row, d] = max(whole_w - leak_w, 0.0)


@kernel
def pick_victims(
    ends: np.ndarray,
    paths: np.ndarray,
    limit_w: np.ndarray,
    channels: np.ndarray,
    holders: np.ndarray,
    budget_w: np.ndarray,
    /,
    station: int,
) -> None:
    """Put each subchannel's tightest victim in row 1 of `ends` [2, D] and `paths` [2, D, A], which start as 0."""
    for d in range(len(limit_w)):
        row, limit_w[d] = tightest_victim(channels[station], holders[:, d], budget_w, d), AMPLE_W
        if len(holders) and budget_w[row, d] < np.inf:
            ends[1, d], limit_w[d] = holders[row, d], min(budget_w[row, d], AMPLE_W)
            for antenna in range(paths.shape[2]):
                paths[1, d, antenna] = channels[station, holders[row, d], d, antenna]


@kernel
def pick_users(
    ends: np.ndarray,
    paths: np.ndarray,
    noise_w: np.ndarray,
    limit_w: np.ndarray,
    channels: np.ndarray,
    every_noise_w: np.ndarray,
    wanting: np.ndarray,
    /,
    station: int,
    candidates: np.ndarray,
    each_w: float,
    fills_idle: bool,
) -> None:
    """Put the candidate of highest SINR at equal powers in row 0 of `ends`. With no candidates, the present users stay.

    Row 0 of `paths`, and `noise_w` [D], get their channels, and their noise and interference out of [U, D].
    """
    count = len(limit_w)
    gains_w, power_w, best, open_ = np.empty(count), np.full(count, each_w), np.zeros(count), np.empty(count, np.bool_)
    for d in range(count if len(candidates) else 0):
        open_[d], ends[0, d] = fills_idle or ends[0, d] >= 0, -1
    for user in candidates:
        if wanting[user]:
            fill_limited_gains_w(gains_w, channels[station, user], paths[1], power_w, limit_w)
            for d in range(count):
                if open_[d] and gains_w[d] / every_noise_w[user, d] > best[d]:
                    ends[0, d], best[d] = user, gains_w[d] / every_noise_w[user, d]
    for d, user in enumerate(ends[0]):
        noise_w[d] = every_noise_w[user, d]
        for antenna in range(paths.shape[2] if user >= 0 else 0):
            paths[0, d, antenna] = channels[station, user, d, antenna]


@kernel
def fill_beams(
    beams: np.ndarray,
    paths: np.ndarray,
    power_w: np.ndarray,
    limit_w: np.ndarray,
    channels: np.ndarray,
    holders: np.ndarray,
    budget_w: np.ndarray,
    /,
    station: int,
) -> None:
    """[D, A]. The closed form keeps only the tightest limit, so each beam is turned down for the others."""
    for d, beam in enumerate(beams):
        fill_limited_beam(beam, paths[0, d], paths[1, d], power_w[d], limit_w[d])
        share = 1.0
        for row in range(len(holders)):
            leak = amplitude_of(channels[station, holders[row, d], d], beam)
            share = min(share, budget_w[row, d] / max(abs2(leak), TINY))
        for antenna in range(len(beam)):
            beam[antenna] *= np.sqrt(share)
