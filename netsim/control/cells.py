"""Which devices belong together. A cell is a station, with its UAV and everything else on that UAV."""

import numpy as np

from netsim.network import Network


def cells(network: Network) -> dict[str, np.ndarray]:
    """For each part, every device's cell, as the index of that cell's first station.

    A surface or a UAV without a station of its own joins the secondary station that is nearest at the start, and
    a portable one only if there is no other.
    """
    stations, surfaces, uavs_m = network.stations, network.surfaces, network.start_m()
    ends_m = network.start_ends_m()
    radio = np.arange(len(stations))
    aboard = [np.flatnonzero((stations.uav == uav) & ~stations.jammer) for uav in range(len(uavs_m))]
    for mates in aboard:
        radio[mates] = mates[:1]

    def nearest(point_m: np.ndarray) -> int:
        apart_m = np.where(stations.portable, np.inf, np.linalg.norm(ends_m[: len(stations)] - point_m, axis=-1))
        return radio[np.lexsort((apart_m, ~stations.secondary))[0]]

    flight = [mates[0] if mates.size else nearest(start_m) for mates, start_m in zip(aboard, uavs_m, strict=True)]
    surface = [
        flight[uav] if uav >= 0 else nearest(centre_m)
        for uav, centre_m in zip(surfaces.uav, ends_m[len(stations) :], strict=True)
    ]
    return {"flight": np.array(flight, int), "surface": np.array(surface, int), "radio": radio}
