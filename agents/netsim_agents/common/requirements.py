"""Refusals of scenarios that a controller cannot plan."""

import numpy as np

from netsim import InputError, Network, Setup
from netsim.physics.arrays import Array


def secondary_stations(setup: Setup) -> tuple[int, ...]:
    """A controller's secondary stations, or an InputError if the network has none with users."""
    stations = setup.network.stations
    if not setup.network.users.can_join[stations.commanded & stations.secondary].any():
        raise InputError("it needs a secondary station with users to command")
    return tuple(np.intersect1d(setup.stations, np.flatnonzero(stations.secondary)).tolist())


def require_no_link_cap(network: Network, stations: Array) -> None:
    """For a controller that may put any part of these stations' power on one link."""
    layout = network.stations
    for station in stations:
        if layout.max_link_w[station] < layout.max_power_w[station]:
            raise InputError(
                f"it shares out a station's total power, and knows no cap on a link, but {layout.names[station]} has "
                "max_link_power_dbm; try wmmse or greedy"
            )


def require_whole_view(setup: Setup) -> None:
    """For a controller that plans every cell at once."""
    if (view := setup.scenario.control.view) != "shared" and any(setup.later.values()):
        raise InputError(f"it plans every cell together, but with control.view: {view} each has its own controller")
