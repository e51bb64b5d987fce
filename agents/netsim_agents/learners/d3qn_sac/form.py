"""What every preset's controller has in common."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from netsim import InputError, Network, Setup
from netsim.physics.arrays import to_numpy
from netsim_agents.common.link import note_unused_sic
from netsim_agents.common.requirements import require_no_link_cap
from netsim_agents.common.sequence import InSequence
from netsim_agents.guards import Protection
from netsim_agents.learners.d3qn_sac.flight import Flight
from netsim_agents.learners.descent import seeded


def fitting_station(network: Network) -> int:
    """The station that the agent commands, or an InputError that says why the scenario does not fit."""
    stations, commanded = network.stations, np.flatnonzero(network.stations.commanded)
    counts = len(network.uavs), len(network.surfaces), len(commanded)
    if counts != (1, 1, 1):
        raise InputError(
            "d3qn-sac needs one UAV, one surface and one commanded station, as in irs-uav; "
            f"{network.scenario.name} has {counts[0]}, {counts[1]} and {counts[2]}"
        )
    station = int(commanded[0])
    if not stations.secondary[station] or stations.levels_w[station].size or not stations.members[station].size:
        raise InputError(f"d3qn-sac needs {stations.names[station]} to be secondary, with users and no power levels")
    require_no_link_cap(network, [station])
    network.surfaces.require_plain("d3qn-sac")
    return station


def sizes_of(network: Network) -> dict[str, int]:
    station = fitting_station(network)
    return {
        "antennas": int(network.stations.antennas[station]),
        "users": len(network.stations.members[station]),
        "elements": network.elements,
        "subchannels": network.subchannels,
    }


class Form(InSequence):
    """Without a `policy`, it acts by the untrained network of this `seed`."""

    controls = ("flight", "surface", "radio")
    batched = True
    preset: ClassVar[str]
    settings_type: ClassVar[Any]
    policy_type: ClassVar[Any]
    sized_by: ClassVar[tuple[str, ...]] = ()  # the entries of `sizes_of` that the policy is built for

    def __init__(self, settings: Any, policy: Any = None, seed: int = 0) -> None:
        self.settings, self.policy, self._seed = settings, policy, seed

    @classmethod
    def new_policy(cls, settings: Any, sizes: dict[str, int], seed: int) -> Any:
        built_for = {name: sizes[name] for name in cls.sized_by}
        with seeded(seed):
            policy = cls.policy_type(settings, **built_for)
        policy.sizes = built_for
        return policy

    def tied_to(self) -> tuple[str, ...]:
        """The sizes that cannot change after training."""
        return self.sized_by

    def reset(self, setup: Setup) -> None:
        self._station, sizes = fitting_station(setup.network), sizes_of(setup.network)
        self._policy = self.policy or self.new_policy(self.settings, sizes, self._seed)
        for name in self.tied_to():
            if sizes[name] != self._policy.sizes[name]:
                raise InputError(
                    f"the weights are for {self._policy.sizes[name]} {name}, but "
                    f"{setup.network.stations.names[self._station]} has {sizes[name]}; train on this scenario"
                )
        self._device = next(self._policy.parameters()).device
        self._flight = Flight(setup, self._station, self.settings.guard)
        self._guard = Protection(setup, margin=self.settings.guard)
        note_unused_sic(setup, "d3qn-sac")

    def _tensor(self, name: str, features: np.ndarray) -> Tensor:
        """With a batch axis, whether or not the run has one. Training keeps the features under this `name`."""
        return torch.as_tensor(features if self.setup.lead else features[None], device=self._device)

    def _array(self, values: Tensor) -> np.ndarray:
        return to_numpy(values if self.setup.lead else values[0])
