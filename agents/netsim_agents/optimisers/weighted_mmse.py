"""The WMMSE iteration, with a total power at each station and a limit on what each primary user receives.

After Shi et al., "An Iteratively Weighted MMSE Approach to Distributed Sum-Utility Maximization for a MIMO
Interfering Broadcast Channel" (2011). Axes: B episodes, D subchannels, X stations, L layers, A antennas, and Y
primary users on one subchannel.

At high SNR the plain iteration can raise amplitudes by only 1 / SINR a step. So the beam step here also chooses a
common scale for beams and receivers, which makes the multipliers of all limits add up to the weight of the noise.
Power still moves between streams that slowly, so each step is also carried further, by Nesterov's momentum.
"""

import dataclasses
from dataclasses import dataclass

import numpy as np

from netsim.compiled import formula, kernel
from netsim.physics.arrays import TINY, abs2, inner, scaled
from netsim_agents.common.commands import amplitude_of
from netsim_agents.optimisers.cholesky import add_outer, backward, factorise, forward
from netsim_agents.optimisers.multipliers import reprice, share_step
from netsim_agents.optimisers.stopping import has_settled

_PRICE_STEPS = 2  # Newton steps of the multipliers in each iteration; they carry over to the next
_LOADING = 1e-13  # of a matrix's largest entry


@dataclass(frozen=True)
class Links:
    """Channels are scaled so that noise, each station's total power and each primary user's limit are all 1."""

    channels: np.ndarray  # [B, D, X, X L, A]: from each station to the user of each transmission
    victims: np.ndarray  # [B, D, X, Y, A]
    weight: np.ndarray  # [B, D, X L]; 0 where idle
    gap: float  # the link model's, by which every SINR is divided
    cap: np.ndarray  # [X]: the most power for one beam


@dataclass
class State:
    beams: np.ndarray  # [B, D, X, L, A]
    prices: np.ndarray  # [B, X + D Y]: the multipliers of stations' powers, then of primary users' limits
    value: np.ndarray  # [B]: the weighted sum of ln(1 + SINR)

    def take(self, other: "State", chosen: np.ndarray) -> None:
        """Replace the `chosen` episodes with another's."""
        for field in dataclasses.fields(self):
            getattr(self, field.name)[chosen] = getattr(other, field.name)[chosen]


def start(links: Links, beams: np.ndarray) -> State:
    """These beams, with only the stations' powers priced, and no value yet."""
    episodes, subchannels, count, victims, _ = links.victims.shape
    prices = np.concatenate([np.ones((episodes, count)), np.zeros((episodes, subchannels * victims))], 1)
    return State(beams, prices, np.zeros(episodes))


def solve(links: Links, first: State, iterations: int, tolerance: float) -> State:
    """The best state met that keeps every limit. An episode stops once its value `has_settled`."""
    beams, prices = first.beams.copy(), first.prices.copy()
    own = links.channels, links.victims, links.weight, beams, prices
    return State(beams, prices, _iterate(first.value.shape, *own, links.gap, links.cap, iterations, float(tolerance)))


def slopes(links: Links, state: State) -> tuple[np.ndarray, np.ndarray]:
    """Arrays like `channels` and `victims`: a change in those adds 2 Re sum(slope change) to the best value."""
    beams, pull, push = state.beams, np.empty(links.weight.shape, complex), np.empty(links.weight.shape)
    episodes, subchannels, count, layers, _ = beams.shape
    _receive_each((episodes,), links.channels, links.weight, beams, pull, push, links.gap)
    is_own = np.eye(count * layers).reshape(-1, count, layers).swapaxes(0, 1)  # [X, receiver, L]
    by_amplitude = pull[:, :, None, :, None] * is_own - push[:, :, None, :, None] * (links.channels @ beams.mT)
    victim_prices = state.prices[:, count:].reshape(episodes, subchannels, 1, links.victims.shape[3], 1)
    return by_amplitude.conj() @ beams, -(victim_prices * (links.victims @ beams.mT).conj()) @ beams


@kernel
def _iterate(
    channels: np.ndarray,
    victims: np.ndarray,
    weight: np.ndarray,
    best_beams: np.ndarray,
    best_prices: np.ndarray,
    /,
    gap: float,
    cap: np.ndarray,
    iterations: int,
    tolerance: float,
) -> float:
    """Replace the first beams and prices with the best, and give their value."""
    beams, prices = _within_limits(victims, best_beams), best_prices.copy()
    pull, push = np.empty(weight.shape, np.complex128), np.empty(weight.shape)
    best = value = -np.inf
    stepped, change, growth, streak = beams.copy(), np.inf, 1.0, 0
    for iteration in range(iterations + 1):
        if iteration:
            before = _powers(beams)
            _transmit(channels, victims, pull, push, prices, beams, cap)
            growth = _most_growth(before, _powers(beams))
            _carry_on(beams, stepped, (streak - 1) / (streak + 2), cap)
        last, safe = value, _within_limits(victims, beams)
        kept = value = _receive(channels, weight, safe, pull, push, gap)
        if victims.size:  # the next step starts from the beams as they are: scaled down, they would be slow to regrow
            value = _receive(channels, weight, beams, pull, push, gap)
        if kept > best:
            best = kept
            _copy(safe, best_beams)
            _copy(prices, best_prices)
        last_change, change, negligible = change, abs(value - last), tolerance * value
        left = iterations - iteration
        ahead = left * (1 + left / (2 * streak + 4))  # in steps like the last, since momentum lengthens them
        if value - kept <= negligible and has_settled(change, last_change, growth, ahead, negligible):
            break
        streak = streak + 1 if value >= last else 1  # a loss ends the momentum
    return best


@formula
def _powers(beams: np.ndarray) -> np.ndarray:
    """[D, X, L, A] -> [D, X, L]"""
    power = np.zeros(beams.shape[:3])
    for d, station, layer, antenna in np.ndindex(beams.shape):
        power[d, station, layer] += abs2(beams[d, station, layer, antenna])
    return power


@formula
def _most_growth(before: np.ndarray, after: np.ndarray) -> float:
    growth = 1.0
    for stream in range(before.size):
        growth = max(growth, after.flat[stream] / (before.flat[stream] + 1e-300))
    return growth


@formula
def _carry_on(beams: np.ndarray, stepped: np.ndarray, momentum: float, cap: np.ndarray) -> None:
    """Add a share of the way from the last step's beams, `stepped`, to this one's, within the stations' powers."""
    for index in range(beams.size):
        now = beams.flat[index]
        beams.flat[index], stepped.flat[index] = now + scaled(now - stepped.flat[index], momentum), now
    power, use = _powers(beams), np.zeros(len(cap))
    for d, station, layer in np.ndindex(power.shape):
        use[station] += power[d, station, layer]
    for d, station, layer in np.ndindex(power.shape):
        excess = max(float(use[station]), power[d, station, layer] / cap[station])
        _divide_power(beams[d, station, layer], max(excess, 1.0))


@formula
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Assigning to a slice takes seconds to compile."""
    for index in range(source.size):
        target.flat[index] = source.flat[index]


@formula
def _within_limits(victims: np.ndarray, beams: np.ndarray) -> np.ndarray:
    """The beams, with each subchannel turned down as far as its primary users need."""
    (subchannels, count, layers, _), safe = beams.shape, beams.copy()
    for d in range(subchannels):
        worst = 1.0
        for victim in range(victims.shape[2]):
            leak = 0.0
            for station in range(count):
                for layer in range(layers):
                    leak += abs2(amplitude_of(victims[d, station, victim], beams[d, station, layer]))
            worst = max(worst, leak)
        if worst > 1:
            _divide_power(safe[d].reshape(-1), worst)
    return safe


@formula
def _divide_power(beam: np.ndarray, divisor: float) -> None:
    for antenna in range(len(beam)):
        beam[antenna] = scaled(beam[antenna], 1 / np.sqrt(divisor))


def _receive(
    channels: np.ndarray, weight: np.ndarray, beams: np.ndarray, pull: np.ndarray, push: np.ndarray, /, gap: float
) -> float:
    """The beams' value. `pull` gets each user's weighted MMSE receiver, and `push` the weight of what it hears."""
    (subchannels, count, layers, _), value = beams.shape, 0.0
    for d in range(subchannels):
        for user in range(count * layers):
            signal, noise_and_interference = 0j, 1.0
            for station in range(count):
                for layer in range(layers):
                    amplitude = amplitude_of(channels[d, station, user], beams[d, station, layer])
                    if station * layers + layer == user:
                        signal = amplitude
                    else:
                        noise_and_interference += abs2(amplitude)
            sinr, per_power = abs2(signal) / (gap * noise_and_interference), weight[d, user] / noise_and_interference
            push[d, user] = per_power * sinr / (1 + sinr)
            # With a gap, a beam's own signal should weigh only push / gap. Pulling it back towards its present value
            # makes up the difference, so that all of a station's beams still share one matrix.
            pull[d, user] = scaled(signal, per_power / gap + push[d, user] * (1 - 1 / gap))
            value += weight[d, user] * np.log1p(sinr)
    return value


_receive_each = kernel(_receive)  # which also lets kernels call it


@formula
def _transmit(
    channels: np.ndarray,
    victims: np.ndarray,
    pull: np.ndarray,
    push: np.ndarray,
    prices: np.ndarray,
    beams: np.ndarray,
    cap: np.ndarray,
) -> None:
    """The beams of least weighted MSE for these receivers, within each station's power, and better prices."""
    subchannels, count, layers, antennas = beams.shape
    among_users, total = np.zeros((subchannels, count, antennas, antennas), np.complex128), TINY
    for d in range(subchannels):
        for user in range(count * layers):
            total += push[d, user]
            for station in range(count):
                add_outer(among_users[d, station], channels[d, station, user], push[d, user])
    growth = total / (prices.sum() + TINY)
    for limit in range(len(prices)):
        prices[limit] *= growth
    for step in range(_PRICE_STEPS + 1):
        use, slope = _fit_beams(channels, victims, among_users, pull, prices, beams)
        if step < _PRICE_STEPS:
            share_step(prices, use, slope, count, victims.shape[2])
            reprice(prices, use, slope, total, count)
    scale = TINY
    for limit in range(len(prices)):
        scale += prices[limit] * use[limit] / total
    for d in range(subchannels):
        for station in range(count):
            for layer in range(layers):
                beam = beams[d, station, layer]
                _divide_power(beam, max(use[station], scale, inner(beam, beam).real / cap[station]))


@formula
def _fit_beams(
    channels: np.ndarray,
    victims: np.ndarray,
    among_users: np.ndarray,
    pull: np.ndarray,
    prices: np.ndarray,
    beams: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Set the beams for these prices. Give the use of each limit, and half the rate at which its price cuts that."""
    (subchannels, count, layers, antennas), listeners = beams.shape, victims.shape[2]
    use, slope = np.zeros(len(prices)), np.zeros(len(prices))
    matrix, spare = np.empty((antennas, antennas), np.complex128), np.empty(antennas, np.complex128)
    for d in range(subchannels):
        first_limit = count + d * listeners
        for station in range(count):
            _copy(among_users[d, station], matrix)
            for victim in range(listeners):
                add_outer(matrix, victims[d, station, victim], prices[first_limit + victim])
            largest = 0.0
            for antenna in range(antennas):
                largest = max(largest, matrix[antenna, antenna].real)
            factorise(matrix, prices[station] + _LOADING * largest + TINY)
            for layer in range(layers):
                user = station * layers + layer
                for antenna in range(antennas):
                    spare[antenna] = channels[d, station, user, antenna].conjugate() * pull[d, user]
                forward(matrix, spare)
                use[station] += backward(matrix, spare)
                _copy(spare, beams[d, station, layer])
                slope[station] += forward(matrix, spare)
            for victim in range(listeners):
                leak = 0.0
                for layer in range(layers):
                    leak += abs2(amplitude_of(victims[d, station, victim], beams[d, station, layer]))
                for antenna in range(antennas):
                    spare[antenna] = victims[d, station, victim, antenna].conjugate()
                use[first_limit + victim] += leak
                slope[first_limit + victim] += leak * forward(matrix, spare)
    return use, slope
