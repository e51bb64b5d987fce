"""Which users and stations the nodes have left switched on."""

from typing import Any

import numpy as np

from netsim.errors import RunError, suggestion
from netsim.network import Network


class Switches:
    def __init__(self, network: Network, lead: tuple[int, ...]) -> None:
        self.users, self.stations = (np.ones((*lead, len(kind)), bool) for kind in (network.users, network.stations))
        self._lead = lead
        self._named: dict[str, np.ndarray] = {
            name: self.users[..., span] for name, span in network.users.groups.items()
        }
        self._named |= {name: self.users[..., index : index + 1] for index, name in enumerate(network.users.names)}
        self._named |= {name: self.stations[..., at[0] : at[-1] + 1] for name, at in network.stations.indices.items()}

    def set(self, name: str, on: Any, episode: int | None) -> None:
        """`on` is a boolean, or one for each episode that the node sees."""
        if name not in self._named:
            hint = suggestion(str(name), self._named, "the scenario file has their names")
            raise RunError(f"there is no station, group or user named {name!r}; {hint}")
        on = np.asarray(on)
        if on.dtype != bool or on.shape not in ((), self._lead if episode is None else ()):
            raise RunError(f"switch takes true or false, not {on!r}")
        self._named[name][... if episode is None else episode] = on[..., None]
