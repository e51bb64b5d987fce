"""Arrays have no geometry, so the scenario may say who is behind a surface. One with a single side misses them."""

import numpy as np

from netsim.network.layout import Users
from netsim.network.surfaces import Surfaces
from netsim.scenario import Scenario


def stated_ports(scenario: Scenario, surfaces: Surfaces, users: Users) -> np.ndarray | None:
    """[U, R N]: the ports that face each user, if `channels.file.behind` is given."""
    if scenario.channels.file is None or not scenario.channels.file.behind:
        return None
    behind = np.zeros((len(users), len(surfaces)), bool)
    for name, listed in scenario.channels.file.behind.items():
        path = "channels", "file", "behind", name
        if name not in surfaces.names:
            known = ", ".join(surfaces.names) or "none"
            raise scenario.fault(path, f"there is no surface named {name!r}; the scenario has {known}")
        for who in listed:
            if who not in users.groups and who not in users.names:
                known = f"the groups are {', '.join(users.groups)}, and a user is named like {users.names[0]}"
                raise scenario.fault(path, f"there is no group or user named {who!r}; {known}")
            behind[users.groups.get(who) or users.names.index(who), surfaces.names.index(name)] = True
    return (behind[..., None] == surfaces.backward).reshape(len(users), -1)
