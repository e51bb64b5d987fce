"""Each user's newest report, as one controller holds it."""

from functools import partial

import numpy as np

from netsim.control.observation import Reports, each_array
from netsim.control.slot import Envelope
from netsim.network import Channel, Network
from netsim.network.spectral import SpectralChannel
from netsim.physics.arrays import Array, copied, every, namespace, put, read_only, rows_where, to_numpy


class Inbox:
    def __init__(self, network: Network, lead: tuple[int, ...], device: object) -> None:
        self._network, self._lead, self._device = network, lead, device
        self._held: Reports | None = None
        self._latest = -1  # the slot of the latest report held

    @property
    def reports(self) -> Reports:
        self._held = self._held or self._nothing()
        return self._held

    def read(self, messages: list[Envelope]) -> None:
        """Of two reports from one user, the one measured later wins. What was held before is left as it was."""
        merging: list[Envelope] = []
        for message in messages:
            if self._supersedes_all(message):
                self._held, merging = message.payload, []
            else:
                merging.append(message)
            self._latest = max(self._latest, message.slot)
        if merging:
            held = each_array(self._row_for_each_user, self.reports)
            for message in merging:
                self._merge(held, message)
            self._held = each_array(read_only, held)

    def _supersedes_all(self, message: Envelope) -> bool:
        from_everyone = len(message.senders) == len(self._network.users)
        return (
            from_everyone and message.slot > self._latest and (message.arrives is None or bool(message.arrives.all()))
        )

    def _merge(self, held: Reports, message: Envelope) -> None:
        """Write into `held` the rows of those senders whose report arrived, and is their newest."""
        rows = (*(slice(None),) * len(self._lead), slice(message.senders.start, message.senders.stop))
        newer = to_numpy(held.slot[rows]) < message.slot
        if message.arrives is not None:
            newer &= message.arrives
        each_array(partial(_overwrite, rows, None if every(newer) else newer), held, message.payload)

    def _row_for_each_user(self, values: Array) -> Array:
        """A writable copy. Reports of one slot share a single row of where the stations were, and of their hops."""
        shape = (*self._lead, len(self._network.users), *values.shape[len(self._lead) + 1 :])
        return copied(namespace(values).broadcast_to(values, shape))

    def _nothing(self) -> Reports:
        """What is known before any report arrives."""
        network, propagation = self._network, self._network.propagation
        users, ends = len(network.users), len(propagation.carrier)

        def full(*shape: int, dtype: type = float, value: int = 0) -> Array:
            return put(read_only(np.full(self._lead + shape, value, dtype)), self._device)

        blank = (SpectralChannel if network.channel_file else Channel).blank(propagation, self._lead, users)
        asked, by_station = network.scenario.csi.interference, (users, len(network.stations), network.subchannels)
        band = users, network.subchannels
        sensing = {"sensed": bool, "busy": bool, "energy_w": propagation.real} if network.detectors else {}
        return Reports(
            slot=full(users, dtype=int, value=-1),
            position_m=full(users, 3),
            velocity_mps=full(users, 3),
            active=full(users, dtype=bool),
            queue_bits=full(users),
            gain=full(users, ends),
            los_share=full(users, ends),
            ends_m=full(1, ends, 3),
            channel=each_array(partial(put, device=self._device), blank),
            rate_bps=full(users),
            signal_w=full(users, network.subchannels, dtype=propagation.real),
            interference_w=full(users, network.subchannels, dtype=propagation.real),
            interference_by_station_w=full(*by_station, dtype=propagation.real) if asked else None,
            amplifier_noise_w=full(*band, dtype=propagation.real) if network.surfaces.any_active else None,
            **{name: full(*band, dtype=dtype) for name, dtype in sensing.items()},
        )


def part_of(message: Envelope, senders: range, users_axis: int) -> Envelope:
    """The reports of some of its senders."""
    if senders == message.senders:
        return message
    rows = range(senders.start - message.senders.start, senders.stop - message.senders.start)
    arrives = None if message.arrives is None else message.arrives[..., rows.start : rows.stop]
    return message._replace(senders=senders, arrives=arrives, payload=some_reports(message.payload, rows, users_axis))


def some_reports(reports: Reports, users: range, users_axis: int) -> Reports:
    rows = (*(slice(None),) * users_axis, slice(users.start, users.stop))
    return each_array(lambda values: values if values.shape[users_axis] == 1 else values[rows], reports)


def _overwrite(rows: tuple, newer: np.ndarray | None, held: Array, reported: Array) -> Array:
    held[rows] = reported if newer is None else rows_where(newer, reported, held[rows])
    return held
