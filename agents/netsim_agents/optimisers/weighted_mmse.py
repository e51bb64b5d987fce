"""The WMMSE iteration, with a total power at each station and a limit on what each primary user receives.

After Shi et al., "An Iteratively Weighted MMSE Approach to Distributed Sum-Utility Maximization for a MIMO
Interfering Broadcast Channel" (2011). Axes: B episodes, D subchannels, X stations, L layers, A antennas, and Y
primary users on one subchannel.

At high SNR the plain iteration can raise amplitudes by only 1 / SINR a step. So the beam step here also chooses a
common scale for beams and receivers, which makes the multipliers of all limits add up to the weight of the noise.
"""

import dataclasses
from dataclasses import dataclass
from typing import Self

import numpy as np

from netsim.physics.arrays import TINY, abs2

_PRICE_STEPS = 2  # Newton steps of the multipliers in each iteration; they carry over to the next


@dataclass(frozen=True)
class Links:
    """Channels are scaled so that noise, each station's total power and each primary user's limit are all 1."""

    channels: np.ndarray  # [B, D, X, X L, A]: from each station to the user of each transmission
    victims: np.ndarray  # [B, D, X, Y, A]
    weight: np.ndarray  # [B, D, X L]; 0 where idle
    gap: float = 1.0  # the link model's, by which every SINR is divided
    cap: np.ndarray | None = None  # [X, 1, 1]: the most power for one beam, if any station has such a limit

    def rows(self, index: np.ndarray) -> Self:
        return type(self)(self.channels[index], self.victims[index], self.weight[index], self.gap, self.cap)


@dataclass
class State:
    beams: np.ndarray  # [B, D, X, A, L]
    prices: np.ndarray  # [B, X + D Y]: the multipliers of stations' powers, then of primary users' limits
    value: np.ndarray  # [B]: the weighted sum of ln(1 + SINR)

    def take(self, rows: np.ndarray, other: "State", chosen: np.ndarray) -> None:
        """Replace these episodes with the `chosen` ones of another."""
        for field in dataclasses.fields(self):
            getattr(self, field.name)[rows] = getattr(other, field.name)[chosen]


def _heard(channels: np.ndarray, beams: np.ndarray) -> np.ndarray:
    """[B, D, receiver, X L]: the amplitude of every transmission."""
    heard = (channels @ beams).swapaxes(2, 3)
    return heard.reshape(*heard.shape[:3], beams.shape[2] * beams.shape[4])


def _receivers(links: Links, beams: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each user's MMSE receiver times its weight, [B, D, X L]; the weight of what it hears; and the value [B]."""
    heard = _heard(links.channels, beams)
    signal = heard.diagonal(0, 2, 3)
    noise_and_interference = 1 + (abs2(heard) * (1 - np.eye(signal.shape[-1]))).sum(-1)
    sinr = abs2(signal) / (links.gap * noise_and_interference)
    push = links.weight * sinr / (noise_and_interference * (1 + sinr))
    # With a gap, a beam's own signal should weigh only push / gap. Pulling it back towards its present value makes up
    # the difference, so that all of a station's beams still share one matrix.
    pull = signal * (links.weight / (links.gap * noise_and_interference) + push * (1 - 1 / links.gap))
    return pull, push, (links.weight * np.log1p(sinr)).sum((1, 2))


def _leak(links: Links, beams: np.ndarray) -> np.ndarray:
    """[B, D, X, Y]"""
    return abs2(links.victims @ beams).sum(-1)


def _within_limits(links: Links, beams: np.ndarray) -> np.ndarray:
    return beams / np.sqrt(_leak(links, beams).sum(2).max(2, initial=1.0))[..., None, None, None]


def _victim_prices(links: Links, prices: np.ndarray) -> np.ndarray:
    """[B, D, 1, Y, 1]"""
    episodes, subchannels, count, victims, _ = links.victims.shape
    return prices[:, count:].reshape(episodes, subchannels, 1, victims, 1)


def _repriced(
    prices: np.ndarray, floor: np.ndarray, use: np.ndarray, slope: np.ndarray, total: np.ndarray
) -> np.ndarray:
    """Prices that add up to `total` and use every limit that binds equally: [B, J] each.

    Raising a price by d divides its use by about (1 + d slope / use)^2, which is linear in the inverse root.
    """
    reach = use / (slope + TINY**2)
    base, rate, free = prices - reach, np.sqrt(use) * reach, use > 0
    for _ in range(prices.shape[1]):
        level = (total - np.where(free, base, floor).sum(1)) / ((rate * free).sum(1) + TINY**2)
        wanted = base + level[:, None] * rate
        if not (below := free & (wanted < floor)).any():
            break
        free = free & ~below
    return np.where(free, wanted, floor)


def _updated(links: Links, pull: np.ndarray, push: np.ndarray, prices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The beams of least weighted MSE for these receivers, within each station's power, and better prices."""
    channels, victims = links.channels, links.victims
    episodes, subchannels, count, _, antennas = channels.shape
    by_station = (episodes, subchannels, count, count, -1)
    own = channels.reshape(*by_station, antennas).diagonal(0, 2, 3).transpose(0, 1, 4, 3, 2)  # [B, D, X, A, L]
    target = own.conj() * pull.reshape(episodes, subchannels, count, 1, -1)
    among_users, total = channels.conj().mT @ (push[:, :, None, :, None] * channels), push.sum((1, 2)) + TINY
    prices = prices * (total / (prices.sum(1) + TINY))[:, None]
    both = np.concatenate([target, victims.conj().mT], -1)
    for step in range(_PRICE_STEPS + 1):
        matrix = among_users + victims.conj().mT @ (_victim_prices(links, prices) * victims)
        ridge = prices[:, None, :count, None, None] + 1e-13 * abs(matrix).max((-2, -1), keepdims=True) + TINY
        matrix = matrix + ridge * np.eye(antennas)
        inverse = np.linalg.inv(matrix) if antennas > 1 else 1 / matrix
        beams, avoided = np.split(inverse @ both, target.shape[-1:], -1)
        power, leak = abs2(beams).sum((1, 3, 4)), _leak(links, beams)
        if step == _PRICE_STEPS:
            break
        # Primary users on one subchannel would all correct the same beam, so they share the step.
        pressing = (_victim_prices(links, prices)[:, :, 0, :, 0] > 0) | (leak.sum(2) > power.max(1)[:, None, None])
        leak_slope = (leak * (victims * avoided.mT).real.sum(-1)).sum(2) * pressing.sum(-1, keepdims=True).clip(1)
        power_slope = (beams.conj() * (inverse @ beams)).real.sum((1, 3, 4))
        use, slope = (
            np.concatenate([first, second.reshape(episodes, -1)], 1)
            for first, second in ((power, leak.sum(2)), (power_slope, leak_slope))
        )
        # A station's price falls only gradually, since at 0 its matrix may be singular.
        prices = _repriced(prices, prices * (0.05 * (np.arange(prices.shape[1]) < count)), use, slope, total)
    used = np.concatenate([power, leak.sum(2).reshape(episodes, -1)], 1)
    scale = (prices * used).sum(1) / total + TINY
    beams = beams / np.sqrt(np.maximum(power, scale[:, None]))[:, None, :, None, None]
    if links.cap is not None:
        beams = beams / np.sqrt(np.maximum(abs2(beams).sum(3, keepdims=True) / links.cap, 1.0))
    return beams, prices


def start(links: Links, beams: np.ndarray, prices: np.ndarray | None = None) -> State:
    """These beams, turned down as far as the primary users need."""
    episodes, subchannels, count, victims, _ = links.victims.shape
    if prices is None:
        prices = np.concatenate([np.ones((episodes, count)), np.zeros((episodes, subchannels * victims))], 1)
    beams = _within_limits(links, beams)
    return State(beams, prices.copy(), _receivers(links, beams)[2])


def solve(links: Links, first: State, iterations: int, tolerance: float) -> State:
    """The best state met that keeps every limit. An episode stops once a step moves its value by under `tolerance`."""
    best = start(links, first.beams, first.prices)
    rows, prices = np.arange(len(best.value)), first.prices
    pull, push, value = _receivers(links, best.beams)
    for _ in range(iterations):
        beams, prices = _updated(links, pull, push, prices)
        last, safe = value, _within_limits(links, beams)
        # The next step starts from the beams as they are: scaled down, they would take long to grow back.
        pull, push, value = _receivers(links, beams)
        kept = _receivers(links, safe)[2] if links.victims.size else value
        better = kept > best.value[rows]
        best.take(rows[better], State(safe, prices, kept), better)
        going = np.maximum(abs(value - last), value - kept) > tolerance * value
        if not going.any():
            break
        if not going.all():
            links, rows, pull, push = links.rows(going), rows[going], pull[going], push[going]
            prices, value = prices[going], value[going]
    return best


def slopes(links: Links, state: State) -> tuple[np.ndarray, np.ndarray]:
    """Arrays like `channels` and `victims`: a change in those adds 2 Re sum(slope change) to the best value."""
    beams = state.beams
    pull, push, _ = _receivers(links, beams)
    by_amplitude = (pull[..., None] * np.eye(pull.shape[-1]) - push[..., None] * _heard(links.channels, beams)).conj()
    by_amplitude = by_amplitude.reshape(*pull.shape, beams.shape[2], -1).swapaxes(2, 3)  # [B, D, X, receiver, L]
    return by_amplitude @ beams.mT, -(_victim_prices(links, state.prices) * (links.victims @ beams).conj()) @ beams.mT
