"""A scene that needs no tracer: a floor at z = 0 and a slanting wall, whose paths follow from mirror images."""

from pathlib import Path

import numpy as np

import netsim
from netsim.network.path_files import write_paths
from netsim.raytracing.sites import Plan
from netsim.raytracing.tracing import gathered

LIGHT_MPS, CARRIER_HZ = 299_792_458.0, 3e9
WAVELENGTH_M = LIGHT_MPS / CARRIER_HZ
FLOOR, WALL = (np.array([0, 0, 1.0]), 0.0), (np.array([0.6, 0.8, 0]), 70.0)  # a normal, and the distance along it
BOUNCES = [(), (FLOOR,), (WALL,), (WALL, FLOOR)]


def image_m(point_m, planes):
    for normal, distance_m in planes:
        point_m = point_m - 2 * (point_m @ normal - distance_m) * normal
    return point_m


def rays(from_m, to_m, bounces=BOUNCES):
    """Each path's gain, length, and directions away from its two ends. Every bounce halves the amplitude."""
    for planes in bounces:
        leaves, arrives = image_m(to_m, planes[::-1]) - from_m, image_m(from_m, planes) - to_m
        length_m = np.linalg.norm(leaves)
        gain = (-0.5) ** len(planes) * WAVELENGTH_M / (4 * np.pi * length_m)
        yield gain * np.exp(-2j * np.pi * length_m / WAVELENGTH_M), length_m, leaves / length_m, arrives / length_m


def _angles(way):
    return np.arccos(way[2]), np.arctan2(way[1], way[0])


def _found(batch, bounces):
    rows = [
        (receiver, sender, gain, length_m / LIGHT_MPS, _angles(leaves), _angles(arrives), len(planes), mirror)
        for receiver, to_m in enumerate(batch.receivers_m)
        for sender, from_m in enumerate(batch.senders_m)
        for planes, (gain, length_m, leaves, arrives) in zip(bounces, rays(from_m, to_m, bounces), strict=True)
        for mirror in [np.transpose([image_m(axis, [(normal, 0) for normal, _ in planes]) for axis in np.eye(3)])]
    ]
    names = "receiver", "sender", "gain", "delay_s", "departure_rad", "arrival_rad", "interactions", "mirror"
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=False))


def traced(scenario, bounces=BOUNCES, spacing_m=2.0, flight_area_m=None):
    """Write paths.h5, and return the scenario that reads it."""
    plan = Plan(netsim.Network(netsim.load_scenario(scenario)), spacing_m, spacing_m, flight_area_m)
    batches = list(plan.batches(12, 5))
    paths = gathered(plan, batches, lambda index: _found(batches[index], bounces), [], CARRIER_HZ, "images")
    write_paths(paths, Path("paths.h5"))
    return scenario | {"channels": {"file": "paths.h5"}}


def street():
    """Walking users and one who stands, under a mast and a wall surface."""
    return {
        "time": {"slot_s": 0.5, "duration_s": 2},
        "spectrum": {"carrier_hz": CARRIER_HZ, "bandwidth_hz": 12e6, "subchannels": 3},
        "stations": {"bs": {"position_m": [0, 0, 10], "antennas": [2, 2], "normal": [1, 0, 0], "max_power_dbm": 20}},
        "surfaces": {"irs": {"position_m": [20, 15, 5], "normal": [0, -1, 0], "elements": [3, 8]}},
        "users": {
            "ue": {"station": "bs", "count": 2, "area_m": {"x": [24, 30], "y": [0, 4]}, "mobility": "random-walk"},
            "seated": {"station": "bs", "positions_m": [[12, 3]]},
        },
    }


def flight():
    """A UAV's station over users who stand still."""
    uav = {"start_m": [0, 0, 30], "start_velocity_mps": [1.7, 0.6, 0], "max_speed_mps": 3, "airframe": "rotary-wing"}
    return street() | {
        "uavs": {"uav": uav},
        "stations": {"bs": {"mount": "uav", "antennas": [2, 2], "normal": [0, 0, -1], "max_power_dbm": 20}},
        "users": {"ue": {"station": "bs", "count": 2, "area_m": {"x": [24, 30], "y": [0, 4]}, "placement_seed": 1}},
    }
