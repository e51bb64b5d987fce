"""Actions as choices: one for each UAV, surface, user or transmission, and order. `Discrete` numbers combinations."""

import itertools
import math
from typing import Any

import numpy as np
from gymnasium import spaces

from netsim.control import Action, Observation
from netsim.errors import InputError
from netsim.learning.commands import Commands, are_choices, numbers
from netsim.learning.roster import at
from netsim.network import Network
from netsim.physics.arrays import TINY, norm2, phase_of

MAX_COMBINATIONS = 2**16  # a Q network has an output for each
_POWER_STEPS = 4  # of a station that has no levels of its own


class DiscreteActions:
    def __init__(self, commands: Commands, combined: bool, power_range_db: float | None) -> None:
        self._commands, self._combined, one = commands, combined, commands.of_one
        steering = np.array(list(itertools.product((0, 1, -1), repeat=2 + commands.climbs)))
        self._steering = steering / np.maximum(np.linalg.norm(steering, axis=1, keepdims=True), 1)
        self._stations = [_StationChoices(commands, row, power_range_db) for row in range(len(one(commands.stations)))]
        groups = [[len(self._steering)] * len(one(commands.uavs))]
        groups += [[commands.roster.target_count] * len(one(commands.surfaces))]
        groups += [station.counts for station in self._stations]
        groups += [one(counts).ravel().tolist() for counts in commands.orders.counts.values()]
        self._counts = [count for group in groups for count in group]
        self._places = [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(map(len, groups))])]
        if not self._counts:
            raise InputError("there is nothing to choose: these stations have no users")
        if combined and math.prod(self._counts) > MAX_COMBINATIONS:
            raise InputError(
                f"a discrete action would have about 10^{sum(map(math.log10, self._counts)):.0f} values here, past "
                f'{MAX_COMBINATIONS:,}; take less with `controls` or `devices`, or use action="multi-discrete" or '
                "a function of your own"
            )

    def space(self) -> spaces.Space:
        return spaces.Discrete(math.prod(self._counts)) if self._combined else spaces.MultiDiscrete(self._counts)

    def decode(self, obs: Observation, chosen: Any) -> Action:
        lead, commands, fields = obs.users.active.shape[:-1], self._commands, {}
        choices = self._choices(chosen, lead + commands.agents)
        flight, surface, *rest = (choices[..., place] for place in self._places)
        radio, orders = rest[: len(self._stations)], rest[len(self._stations) :]
        if len(commands.uavs):
            fields["acceleration_mps2"] = commands.acceleration_mps2(obs, self._steering[flight.reshape(*lead, -1)])
        if len(commands.surfaces):
            targets = np.take_along_axis(commands.roster.targets(obs), surface.reshape(*lead, -1, 1), -1)
            aligned = [self._aligned(obs, row, targets[..., row, 0]) for row in range(len(commands.surfaces))]
            fields["coefficients"] = commands.coefficients(
                obs, np.stack(aligned, -2), commands.settings.facing(obs, targets[..., 0])
            )
        if radio:
            user, power_w = self._transmissions(obs, lead, radio)
            fields |= commands.radio(obs, user, power_w, self._matched(obs, user, fields.get("coefficients")))
        for (name, counts), picks in zip(commands.orders.counts.items(), orders, strict=True):
            fields[name] = commands.orders.decode(obs, name, picks.reshape(lead + counts.shape))
        return Action(**fields)

    def _transmissions(self, obs: Observation, lead: tuple[int, ...], radio: list[np.ndarray]) -> list[np.ndarray]:
        """Each one's user and power, [..., S, D, L], from each station's choices."""
        users = self._commands.roster.users(obs)
        users = users.reshape(*lead, *self._commands.agents, len(radio), users.shape[-1])
        each = [station.decode(radio[row], users[..., row, :]) for row, station in enumerate(self._stations)]
        return [np.stack(x, -3).reshape(*lead, -1, *x[0].shape[-2:]) for x in zip(*each, strict=True)]

    def encode(self, obs: Observation, action: Action) -> Any:
        """The nearest action of the space to one episode's commands."""
        commands = self._commands
        steering = commands.steering(obs, action.acceleration_mps2)
        choices = [*np.linalg.norm(steering[:, None] - self._steering, axis=-1).argmin(-1)]
        for row, setting in enumerate(action.coefficients[commands.surfaces]):
            settings = np.array([self._aligned(obs, row, user) for user in commands.roster.targets(obs)[row]])
            if commands.network.surfaces.any_two_sided:  # a setting says nothing of the side that its user is not on
                reach = obs.users.channel.reach()[commands.roster.targets(obs)[row], commands.surfaces[row]]
                settings = settings * (reach > 0)
            choices.append((settings.conj() @ setting).real.argmax())
        sent = *commands.transmissions(obs, action)[:2], commands.roster.users(obs)
        for station, *own in zip(self._stations, *sent, strict=True):
            choices += station.encode(*own)
        for name in commands.orders.counts:
            choices += commands.orders.encode(obs, name, action).ravel().tolist()
        return np.ravel_multi_index(choices, self._counts) if self._combined else np.array(choices)

    def _choices(self, chosen: Any, lead: tuple[int, ...]) -> np.ndarray:
        shape, counts = (
            (lead, math.prod(self._counts)) if self._combined else ((*lead, len(self._counts)), self._counts)
        )
        values = numbers("the action", chosen, shape)
        if not are_choices(values, counts):
            raise InputError(f"the action must be in {self.space()}, not {chosen!r}")
        whole = values.astype(int)
        return np.stack(np.unravel_index(whole, self._counts), -1) if self._combined else whole

    def _aligned(self, obs: Observation, row: int, user: Any) -> np.ndarray:
        """[...] -> [..., N]: the setting of one surface that adds its paths in phase with a user's direct one."""
        network = self._commands.network
        direct, cascades = obs.users.channel.band_mean(np.asarray(np.maximum(user, 0)))
        own = (np.arange(len(network.stations)) == at(obs.serving, np.shape(user), user)[..., None])[..., None]
        first = self._commands.surfaces[row] * network.elements
        paths = (cascades[..., first : first + network.elements, :, :] * own[..., None, :, :]).sum(-2).astype(complex)
        direct = (direct * own).sum(-2)
        first_path = np.take_along_axis(paths, paths.any(-1).argmax(-1)[..., None, None], -2)[..., 0, :]
        reference = np.where(direct.any(-1, keepdims=True), direct, first_path)  # it may be blocked
        return phase_of(np.vecdot(paths, reference[..., None, :]))

    def _matched(self, obs: Observation, user: np.ndarray, coefficients: np.ndarray | None) -> np.ndarray:
        """[..., S, D, L] -> [..., S, D, L, A]: unit beams along each user's reported channel."""
        if self._commands.network.antennas == 1:
            return np.ones((*user.shape, 1))
        seen = obs if coefficients is None else obs.after(coefficients=coefficients)
        channels = seen.channels()[..., self._commands.stations, :, :, :].swapaxes(-2, -3)
        own = np.take_along_axis(channels, np.maximum(user, 0)[..., None], -2)
        return own.conj() / np.sqrt(norm2(own) + TINY)[..., None]


def chooses_by_user(network: Network, station: int) -> bool:
    most = network.users.max_subchannels[network.stations.candidates[station]]
    return not network.stations.jammer[station] and bool((most == 1).all())


class _StationChoices:
    """0 is silence, and the rest count through pairs, with the power level changing fastest.

    Where no user may hold more than one subchannel, each user picks a subchannel and a level. Otherwise each
    transmission picks a user and a level, or with `layers: all` only a level.
    """

    def __init__(self, commands: Commands, row: int, power_range_db: float | None) -> None:
        network, stations, station = commands.network, commands.network.stations, commands.stations[row]
        users, self._layers = int(commands.roster.counts[row]), int(commands.layers[row])
        self._shape = network.subchannels, commands.depth
        self._by_user, self._paired = chooses_by_user(network, station), commands.paired[row] and users > 0
        transmissions = network.subchannels * self._layers
        choosers, options = (
            (users, network.subchannels) if self._by_user else (transmissions, 1 if self._paired else users)
        )
        self._levels_w = stations.levels_w[station]
        if not len(self._levels_w):
            shares = np.linspace(1 / _POWER_STEPS, 1, _POWER_STEPS)
            if power_range_db:
                shares = 10 ** (np.linspace(-power_range_db, 0, _POWER_STEPS) / 10)
            equal_w = stations.max_power_w[station] / max(min(choosers, transmissions), 1)
            self._levels_w = shares * min(equal_w, stations.max_link_w[station])
        self.counts = [1 + options * len(self._levels_w)] * choosers

    def decode(self, choices: np.ndarray, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[..., X], and the roster's users, [..., K] -> each transmission's user and power, [..., D, L]."""
        choices = choices * (users[..., : choices.shape[-1]] >= 0) if self._by_user else choices
        lead, sends = choices.shape[:-1], np.nonzero(choices)
        picked, level = np.divmod(choices - 1, len(self._levels_w))
        if self._by_user:  # users who pick one subchannel fill its layers in order, and the rest go unserved
            layer = np.tril(picked[..., None] == picked[..., None, :], -1).sum(-1)
            sends = np.nonzero((choices > 0) & (layer < self._layers))
            place, member = (picked[sends], layer[sends]), sends[-1]
        else:
            place = np.divmod(sends[-1], self._layers)
            member = place[1] if self._paired else picked[sends]
        user, power_w = np.full(lead + self._shape, -1), np.zeros(lead + self._shape)
        user[(*sends[:-1], *place)] = served = users[(*sends[:-1], member)]
        power_w[(*sends[:-1], *place)] = self._levels_w[level[sends]] * (served >= 0)
        return user, power_w

    def encode(self, schedule: np.ndarray, power_w: np.ndarray, users: np.ndarray) -> list[int]:
        """[D, L], [D, L], [K] -> [X]"""
        choices = [0] * len(self.counts)
        for d, layer in np.argwhere(np.isin(schedule, users[users >= 0])[:, : self._layers]):
            member = (users == schedule[d, layer]).argmax()
            chooser, picked = (
                (member, d) if self._by_user else (d * self._layers + layer, 0 if self._paired else member)
            )
            level = abs(np.log(self._levels_w / power_w[d, layer])).argmin()
            choices[chooser] = 1 + picked * len(self._levels_w) + level
        return choices
