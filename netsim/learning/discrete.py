"""Actions as choices: one for each UAV, surface, and user or transmission. `Discrete` numbers their combinations."""

import itertools
import math
from typing import Any

import numpy as np
from gymnasium import spaces

from netsim.control import Action, Observation
from netsim.errors import InputError
from netsim.learning.commands import Commands, are_choices, numbers
from netsim.physics.arrays import TINY, norm2, phase_of

MAX_COMBINATIONS = 2**16  # a Q network has an output for each
_POWER_STEPS = 4  # of a station that has no levels of its own


class DiscreteActions:
    def __init__(self, commands: Commands, combined: bool, power_range_db: float | None) -> None:
        self._commands, self._combined, network = commands, combined, commands.network
        steering = np.array(list(itertools.product((0, 1, -1), repeat=2 + commands.climbs)))
        self._steering = steering / np.maximum(np.linalg.norm(steering, axis=1, keepdims=True), 1)
        secondary = np.flatnonzero(network.users.secondary)
        self._targets = secondary if len(secondary) else np.arange(len(network.users))  # that a surface can aim at
        self._stations = [_StationChoices(commands, row, power_range_db) for row in range(len(commands.stations))]
        groups = [[len(self._steering)] * len(commands.uavs), [len(self._targets)] * len(commands.surfaces)]
        groups += [station.counts for station in self._stations]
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
        choices, commands, fields = self._choices(chosen, obs.users.active.shape[:-1]), self._commands, {}
        flight, surface, *radio = (choices[..., place] for place in self._places)
        if len(commands.uavs):
            fields["acceleration_mps2"] = commands.acceleration_mps2(obs, self._steering[flight])
        if len(commands.surfaces):
            aligned = [self._aligned(obs, row, self._targets[surface[..., row]]) for row in range(surface.shape[-1])]
            fields["coefficients"] = commands.coefficients(obs, np.stack(aligned, -2))
        if radio:
            each = [station.decode(own) for station, own in zip(self._stations, radio, strict=True)]
            user, power_w = (np.stack(values, -3) for values in zip(*each, strict=True))
            fields |= commands.radio(obs, user, power_w, self._matched(obs, user, fields.get("coefficients")))
        return Action(**fields)

    def encode(self, obs: Observation, action: Action) -> Any:
        """The nearest action of the space to one episode's commands."""
        commands = self._commands
        steering = commands.steering(obs, action.acceleration_mps2)
        choices = [*np.linalg.norm(steering[:, None] - self._steering, axis=-1).argmin(-1)]
        for row, setting in enumerate(action.coefficients[commands.surfaces]):
            settings = np.array([self._aligned(obs, row, user) for user in self._targets])
            choices.append((settings.conj() @ setting).real.argmax())
        for station, user, power_w in zip(self._stations, *commands.transmissions(action), strict=True):
            choices += station.encode(user, power_w)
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
        direct, cascades = obs.users.channel.band_mean(np.asarray(user))
        own = (np.arange(len(network.stations)) == network.users.station[user][..., None])[..., None]
        first = self._commands.surfaces[row] * network.elements
        paths = (cascades[..., first : first + network.elements, :, :] * own[..., None, :, :]).sum(-2).astype(complex)
        direct = (direct * own).sum(-2)
        reference = np.where(direct.any(-1, keepdims=True), direct, paths[..., 0, :])  # it may be blocked
        return phase_of(np.vecdot(paths, reference[..., None, :]))

    def _matched(self, obs: Observation, user: np.ndarray, coefficients: np.ndarray | None) -> np.ndarray:
        """[..., S, D, L] -> [..., S, D, L, A]: unit beams along each user's reported channel."""
        if self._commands.network.antennas == 1:
            return np.ones((*user.shape, 1))
        seen = obs if coefficients is None else obs.after(coefficients=coefficients)
        channels = seen.channels()[..., self._commands.stations, :, :, :].swapaxes(-2, -3)
        own = np.take_along_axis(channels, np.maximum(user, 0)[..., None], -2)
        return own.conj() / np.sqrt(norm2(own) + TINY)[..., None]


class _StationChoices:
    """0 is silence, and the rest count through pairs, with the power level changing fastest.

    Where no user may hold more than one subchannel, each user picks a subchannel and a level. Otherwise each
    transmission picks a user and a level.
    """

    def __init__(self, commands: Commands, row: int, power_range_db: float | None) -> None:
        network, stations, station = commands.network, commands.network.stations, commands.stations[row]
        self._members, self._layers = commands.members[row], int(stations.layers[station])
        self._shape = network.subchannels, network.layers
        self._by_user = not stations.jammer[station] and (network.users.max_subchannels[self._members] == 1).all()
        transmissions = network.subchannels * self._layers
        choosers, options = (
            (len(self._members), network.subchannels) if self._by_user else (transmissions, len(self._members))
        )
        self._levels_w = stations.levels_w[station]
        if not len(self._levels_w):
            shares = np.linspace(1 / _POWER_STEPS, 1, _POWER_STEPS)
            if power_range_db:
                shares = 10 ** (np.linspace(-power_range_db, 0, _POWER_STEPS) / 10)
            self._levels_w = shares * stations.max_power_w[station] / max(min(choosers, transmissions), 1)
        self.counts = [1 + options * len(self._levels_w)] * choosers

    def decode(self, choices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[..., X] -> each transmission's user and power, [..., D, L]."""
        lead, sends = choices.shape[:-1], np.nonzero(choices)
        picked, level = np.divmod(choices - 1, len(self._levels_w))
        if self._by_user:  # users who pick one subchannel fill its layers in order, and the rest go unserved
            layer = np.tril(picked[..., None] == picked[..., None, :], -1).sum(-1)
            sends = np.nonzero((choices > 0) & (layer < self._layers))
            place, member = (picked[sends], layer[sends]), sends[-1]
        else:
            place, member = np.divmod(sends[-1], self._layers), picked[sends]
        user, power_w = np.full(lead + self._shape, -1), np.zeros(lead + self._shape)
        user[(*sends[:-1], *place)], power_w[(*sends[:-1], *place)] = (
            self._members[member],
            self._levels_w[level[sends]],
        )
        return user, power_w

    def encode(self, schedule: np.ndarray, power_w: np.ndarray) -> list[int]:
        """[D, L], [D, L] -> [X]"""
        choices = [0] * len(self.counts)
        for d, layer in np.argwhere(np.isin(schedule, self._members)[:, : self._layers]):
            member = np.searchsorted(self._members, schedule[d, layer])
            chooser, picked = (member, d) if self._by_user else (d * self._layers + layer, member)
            level = abs(np.log(self._levels_w / power_w[d, layer])).argmin()
            choices[chooser] = 1 + picked * len(self._levels_w) + level
        return choices
