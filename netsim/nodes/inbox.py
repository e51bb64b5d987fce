"""Each user's newest report, as one controller holds it."""

from functools import partial

import numpy as np

from netsim.control.observation import Reports, each_array
from netsim.control.slot import Envelope
from netsim.network import Channel, Network
from netsim.physics.arrays import Array, copied, like, namespace, put, read_only, to_numpy, where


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
        writable = False
        for message in messages:
            from_everyone = len(message.senders) == len(self._network.users)
            if from_everyone and message.slot > self._latest and (message.arrives is None or message.arrives.all()):
                self._held, writable = message.payload, False
            else:
                if not writable:
                    self._held, writable = each_array(self._row_for_each_user, self.reports), True
                rows = (*(slice(None),) * len(self._lead), slice(message.senders.start, message.senders.stop))
                newer = to_numpy(self.reports.slot[rows]) < message.slot
                newer = newer if message.arrives is None else newer & message.arrives
                each_array(partial(_overwrite, rows, newer), self.reports, message.payload)
            self._latest = max(self._latest, message.slot)
        if writable:
            each_array(read_only, self.reports)

    def _row_for_each_user(self, values: Array) -> Array:
        shape = (*self._lead, len(self._network.users), *values.shape[len(self._lead) + 1 :])
        return copied(namespace(values).broadcast_to(values, shape))

    def _nothing(self) -> Reports:
        """What is known before any report arrives."""
        network, propagation = self._network, self._network.propagation
        users, ends, ports = len(network.users), len(propagation.carrier), len(propagation.port_mask)

        def full(*shape: int, dtype: type = float, value: int = 0) -> Array:
            return put(read_only(np.full(self._lead + shape, value, dtype)), self._device)

        channel = Channel(propagation, full(users, len(propagation.response), ports, dtype=propagation.complex))
        if network.surfaces:
            antennas = propagation.station_ports
            channel.incident = full(1, ports - antennas, antennas, dtype=propagation.complex)
            channel.delay_s = full(users, propagation.surfaces, propagation.stations)
        by_station_w = full(users, len(network.stations), network.subchannels, dtype=propagation.real)
        return Reports(
            slot=full(users, dtype=int, value=-1),
            position_m=full(users, 3),
            velocity_mps=full(users, 3),
            active=full(users, dtype=bool),
            queue_bits=full(users),
            gain=full(users, ends),
            los_share=full(users, ends),
            ends_m=full(1, ends, 3),
            channel=channel,
            rate_bps=full(users),
            signal_w=full(users, network.subchannels, dtype=propagation.real),
            interference_w=full(users, network.subchannels, dtype=propagation.real),
            interference_by_station_w=by_station_w if network.scenario.csi.interference else None,
        )


def _overwrite(rows: tuple, newer: np.ndarray, held: Array, reported: Array) -> Array:
    mask = newer.reshape(newer.shape + (1,) * (held.ndim - newer.ndim))
    held[rows] = where(like(mask, held), reported, held[rows])
    return held
