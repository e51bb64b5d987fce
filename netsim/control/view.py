"""What a controller is shown when `control.view` is local or delayed: its own devices, and old news of the rest."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from netsim.control.action import FIELDS
from netsim.control.cells import cells
from netsim.control.observation import Observation, each_array
from netsim.network import Network
from netsim.physics.arrays import Array, like, read_only, rows_where, to_numpy, where
from netsim.scenario import PARTS


class View:
    """Of whoever commands the devices in `indices`, which lists them for each part.

    Its users are those who are being served in the cells of its devices.
    """

    def __init__(self, network: Network, indices: Mapping[str, np.ndarray]) -> None:
        cell = network.shared(cells)
        own = {part: np.isin(np.arange(len(cell[part])), indices[part]) for part in PARTS}
        self._commanded = {part: devices for part, devices in own.items() if devices.any()}
        own_cells = np.concatenate([cell[part][indices[part]] for part in PARTS])
        self._serving = np.append(np.isin(cell["radio"], own_cells), False)  # the last is for users with no station
        own_ends, carrier = np.concatenate([own["radio"], own["surface"]]), network.propagation.carrier
        self._aboard = own["flight"] | np.isin(np.arange(len(network.uavs)), carrier[own_ends])
        self._located = own_ends | np.append(self._aboard, False)[carrier]

    def __call__(self, near: Observation, far: Observation) -> Observation:
        """Its own rows of `near`, which holds everything as it is now, and the other rows of `far`."""
        lead = near.serving.shape[:-1]
        seen = with_telemetry(far, near, np.broadcast_to(self._aboard, (*lead, len(self._aboard))))
        for part, own in self._commanded.items():
            seen = with_devices(seen, near, part, np.broadcast_to(own, (*lead, len(own))))
        users = self._serving[to_numpy(near.serving)]
        # A user cannot tell where another cell's station is, so its report is filed with the last news of that.
        located = like(self._located[:, None], near.users.ends_m)
        own_reports = replace(near.users, ends_m=where(located, near.users.ends_m, far.ends_m[..., None, :, :]))
        reports = each_array(partial(_rows, users), own_reports, far.users)
        elsewhere = _rows(self._serving[to_numpy(seen.serving)], 0 * seen.serving - 1, seen.serving)  # it saw them go
        serving = _rows(users, near.serving, elsewhere)
        return replace(seen, slot=near.slot, users=reports, serving=serving, messages=near.messages)


def with_telemetry(old: Observation, new: Observation, uavs: np.ndarray) -> Observation:
    """`old`, with the state of these UAVs, [..., V], from `new`."""
    return replace(old, uavs=each_array(partial(_rows, uavs), new.uavs, old.uavs)) if uavs.size else old


def with_devices(old: Observation, new: Observation, part: str, devices: np.ndarray) -> Observation:
    """`old`, with the commands and state of these devices of one part, [..., n], from `new`."""
    commands = {name: _rows(devices, getattr(new.issued, name), getattr(old.issued, name)) for name in FIELDS[part]}
    seen = replace(old, issued=replace(old.issued, **commands))
    if part != "radio":
        return with_telemetry(seen, new, devices) if part == "flight" else seen
    joined, left = (_served_by(devices, to_numpy(one.serving)) for one in (new, old))
    serving = _rows(joined, new.serving, _rows(left, 0 * old.serving - 1, old.serving))
    portable = each_array(partial(_rows, devices), new.portable, old.portable)
    return replace(
        seen, stations_on=_rows(devices, new.stations_on, old.stations_on), serving=serving, portable=portable
    )


def _served_by(stations: np.ndarray, serving: np.ndarray) -> np.ndarray:
    """[..., S], [..., U] -> [..., U]"""
    return np.take_along_axis(stations, serving, -1) & (serving >= 0)


def _rows(chosen: np.ndarray, new: Array, old: Array) -> Array:
    return read_only(rows_where(chosen, new, old))
