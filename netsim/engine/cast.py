"""The nodes of a run, and what they declare: the kinds of message that they send, and the rows that they write."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from netsim.control.assignment import Assignment
from netsim.control.backhaul import Party
from netsim.control.dataset import Dataset, axis_sizes, dtype_of
from netsim.control.node import Node, World
from netsim.control.slot import Rows
from netsim.engine.air import Air
from netsim.engine.surface_power import surface_datasets
from netsim.network import Network
from netsim.network.streams import RegionDraws, regions
from netsim.nodes.airspace import AirspaceMonitor
from netsim.nodes.association import Association
from netsim.nodes.controller import COMMANDS, ControllerNode
from netsim.nodes.decider import deciders
from netsim.nodes.device import Device
from netsim.nodes.irs_controller import IrsController
from netsim.nodes.orders import Orders
from netsim.nodes.own import own_nodes
from netsim.nodes.porters import Porters
from netsim.nodes.queues import Queues
from netsim.nodes.relay import Relay
from netsim.nodes.sensing import Sensors
from netsim.nodes.station import Station
from netsim.nodes.switchgear import Switchgear
from netsim.nodes.uav import Uav
from netsim.nodes.user import Users
from netsim.physics.arrays import put, read_only
from netsim.scenario import PARTS
from netsim.scenario.draws import Purpose
from netsim.scenario.schema import entry_of


class Cast:
    def __init__(self, world: World, assignments: Sequence[Assignment]) -> None:
        self._network = network = world.network
        self._orders = world.orders
        devices: dict[str, list[Device]] = {
            "flight": [Uav(world, index) for index in range(len(network.uavs))],
            "surface": [IrsController(world, index) for index in range(len(network.surfaces))],
            "radio": [Station(world, index) for index in range(len(network.stations))],
        }
        self.relay = None if network.scenario.control.view == "shared" else Relay(world)
        world.backhaul.relayed = self.relay.heard if self.relay else None
        relays = [self.relay] if self.relay else []
        world.orders |= {name: Orders(world, name) for name in network.order_limits()}
        controllers = [ControllerNode(world, decider, devices, self.relay) for decider in deciders(world, assignments)]
        users = Users(world, [*(controller.mailbox for controller in controllers), *relays])
        for stream, (part, kind) in enumerate(COMMANDS.items(), 1):
            jammed = part == "radio" and network.jammers()
            draws = (
                RegionDraws(world.seeds, Purpose.LOSS, regions(stream, network.stations.owners))
                if jammed
                else world.seeds.draws(Purpose.LOSS, stream)
            )
            world.declare(kind, network.scenario.delivery(part), len(devices[part]), draws)
        self._controllers = controllers
        self.own = own_nodes(world, len(assignments))
        switched = network.scenario.nodes or any(kind == "stations" for kind, _ in network.tracks)
        switchgear = [Switchgear(world)] if switched else []
        # Nodes take a step in this order. Only the switchgear needs that: users and porters read its rows.
        self.nodes: list[Node] = [
            *switchgear,
            *([Porters(world)] if network.stations.any_portable else []),
            *(device for part in devices.values() for device in part),
            users,
            *([Association(world)] if network.users.any_roam else []),
            *([Sensors(world)] if network.detectors else []),
            *controllers,
            *relays,
            *([AirspaceMonitor(world)] if network.scenario.airspace and network.uavs else []),
        ]

    @cached_property
    def remote(self) -> ControllerNode:
        return next(controller for controller in self._controllers if controller.decider.remote)

    @cached_property
    def datasets(self) -> dict[str, Dataset]:
        """Every row that a slot can have."""
        network = self._network
        declared = Air.datasets | ControllerNode.datasets
        for node in (*self.nodes, *self.own, *self._orders.values()):
            declared = declared | node.datasets
        declared |= Air.primary_datasets if network.stations.primary.any() else {}
        declared |= Air.secrecy_datasets if network.users.listener.any() else {}
        declared |= Air.quiet_datasets if network.timing.sensing_ns else {}
        declared |= surface_datasets(network)
        declared |= Queues.datasets if network.users.any_queued else {}
        shapes = network.channel_file.row_shapes if network.channel_file else {}
        declared |= {f"channels/{name}": Dataset("ET", "complex", shape=shape) for name, shape in shapes.items()}
        return {name: one for name, one in declared.items() if network.surfaces or "R" not in one.axes}


def parties(network: Network, assignments: Sequence[Assignment]) -> list[Party]:
    """The controllers, each known by its devices' names, and then the nodes."""
    names = {part: network.names(part) for part in reversed(PARTS)}
    devices = [[names[part][index] for part in names for index in one.indices[part].tolist()] for one in assignments]
    controllers = [Party(own[0], ("controllers", *own, *map(entry_of, own)), []) for own in devices]
    return controllers + [Party(name, (name,), []) for name in network.nodes]


def blank_rows(network: Network, lead: tuple[int, ...], device: Any) -> Rows:
    """The rows that several nodes fill between them, or that are read before the first slot has filled them."""
    declared = (
        Uav.datasets | IrsController.datasets | Station.datasets | {"users/rate_bps": Air.datasets["users/rate_bps"]}
    )
    sizes, rows = axis_sizes(network), {}
    for name, dataset in declared.items():
        shape = (*lead, *(sizes[axis] for axis in dataset.axes[2:]))
        dtype = int if dataset.dtype.startswith("i") else dtype_of(dataset, network)  # a trace stores narrower ones
        rows[name] = put(read_only(np.full(shape, dataset.fill, dtype)), device)
    rows["stations/on"] = read_only(np.ones((*lead, len(network.stations)), bool))
    return rows | dict.fromkeys(("control/cuts", "control/decision_time_s"), read_only(np.zeros(lead))[()])
