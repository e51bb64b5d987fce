"""What the flight policy sees: formulas that take numbers in a kernel, and arrays or tensors in training.

Everything is seen from the UAV's next position, facing along its velocity, in units of its tightest turn at full
speed. So the policy does not depend on where the map's origin or north is, nor on how users are numbered.
For an aim that turns right, it sees the world in a mirror.
"""

import math
from typing import NamedTuple

import numpy as np

from netsim import Network
from netsim.compiled import formula, in_kernels
from netsim.physics.arrays import Array, abs2, at_least, at_most, conjugate, log, modulus, namespace, root, stack
from netsim.physics.kinematics import FlightLimits, arc_angle_rad, direction, split
from netsim_agents.learners.planner.aims import Aim, relayed_m, turn_m
from netsim_agents.rules.flying import served_by

FLIGHT_FEATURES, PLACE_FEATURES = 15, 8
AIM_FEATURES = 1 + 2 * PLACE_FEATURES + 12
_HORIZON = 25.0  # further time to spare looks the same


class View(NamedTuple):
    own: Array  # [B, features]: of the flight, and then of the aim if the policy takes one
    users: Array  # [B, n, 8]
    wanting: Array  # [B, n]


class Craft(NamedTuple):
    """One UAV's constants."""

    limits: FlightLimits
    slot_s: float
    every: int  # slots between decisions
    unit_m: float
    has_home: bool
    home_m: complex
    relays: bool
    station_m: complex
    strength: float  # of its link


class Frame(NamedTuple):
    origin_m: Array
    turn: Array  # that makes the velocity real
    way: Array
    unit_m: float


class Situation(NamedTuple):
    """In the frame's units."""

    frame: Frame
    speed: Array
    anyone: Array  # whether a user wants data
    centre: Array  # of those who do
    home: Array
    left: Array  # the time


def craft_of(network: Network, uav: int) -> Craft:
    return network.shared(_craft, uav)


def _craft(network: Network, uav: int) -> Craft:
    time, spec, station_m = network.scenario.time, network.uavs.specs[uav], relayed_m(network, uav)
    return Craft(
        spec.limits,
        time.slot_s,
        time.every(network.scenario.part("flight").period_s),
        turn_m(network, uav),
        has_home=spec.destination_m is not None,
        home_m=complex(*(spec.destination_m or (0, 0))[:2]),
        relays=station_m is not None,
        station_m=station_m or 0j,
        strength=_overhead_snr_db(network, uav) / 20 - 1.5,
    )


def _overhead_snr_db(network: Network, uav: int) -> float:
    """The direct path's SNR at a user right below the UAV's start, which tells how much a detour can gain."""
    below_m = np.tile(network.start_m()[uav] * [1, 1, 0], (len(network.users), 1))
    user = served_by(network, uav).argmax()
    station = network.users.station[user]
    gain = network.propagation.mean_gain(network.start_ends_m()[None], below_m)[0][user, station]
    each_w = network.stations.subchannel_w[station]
    return float(np.clip(10 * np.log10(each_w * gain / network.users.noise_w[user] + 1e-30), 0, 60))


def view_of(craft: Craft, position_m: Array, velocity_mps: Array, slots_left: Array, aim: Aim, aimed: bool) -> View:
    """For training: [B, 3] twice, a count that broadcasts to [B], and aims [B]."""
    now = situation(craft, position_m, velocity_mps, slots_left, aim.centre_m, aim.wanting.any(-1), aim.way)
    own = flight_features(craft, now)
    if aimed:
        own += aim_features(craft, now, aim.target_m, aim.rings[:, 0].T, aim.rings[:, 1].T)
    return View(stack(own, -1), stack(place_features(now, aim.users_m.T), -1).swapaxes(0, 1), aim.wanting)


@formula
def situation(
    craft: Craft, position_m: Array, velocity_mps: Array, slots_left: Array, centre_m: Array, anyone: Array, way: Array
) -> Situation:
    flat_mps, step_s = split(velocity_mps)[0], craft.every * craft.slot_s
    frame = Frame(split(position_m)[0] + flat_mps * step_s, conjugate(direction(flat_mps)), way, craft.unit_m)
    speed, centre = modulus(flat_mps) / craft.limits.max_speed_mps, _seen(frame, centre_m) * anyone
    if not craft.has_home:  # like the start of a long mission that ends among the users
        return Situation(frame, speed, anyone, centre, centre, 0 * speed + _HORIZON)
    left_s = at_least(0 * speed + (slots_left * craft.slot_s - step_s), step_s)
    left = left_s * (craft.limits.max_speed_mps / craft.unit_m)
    return Situation(frame, speed, anyone, centre, _seen(frame, craft.home_m), left)


@formula
def flight_features(craft: Craft, now: Situation) -> tuple:
    """The way home, the speed, the time, and what there is to fly for."""
    home, left, zero = now.home, now.left, 0 * now.speed
    home_way, known_left = root(abs2(home) + 1e-3), at_most(left, _HORIZON)
    to_spare = at_most(left - home_way, _HORIZON)
    bend = (home - now.speed * left) * (2 / (left * (left + 0.25)))  # the steady push that would end at home
    return (
        home.real / home_way,
        home.imag / home_way,
        log(home_way) / 2,
        5 * (now.speed - 1),
        known_left / 8 - 1,
        log(known_left) / 2,
        to_spare / 8,
        tanh(to_spare),
        arc_angle_rad(at_most(home_way / left, 0.999)),
        tanh(2 * bend.real),
        tanh(2 * bend.imag),
        tanh(home.imag / 2),
        tanh(home.real / 2),
        zero + craft.strength,
        zero + now.anyone,
    )


@formula
def spare(own: Array) -> Array:
    """The time to spare, read back from the features [F, ...]."""
    return 8 * own[6]


@formula
def aim_features(craft: Craft, now: Situation, target_m: Array, near: Array, far: Array) -> tuple:
    """The target, a relayed station, and the two rings' Fourier terms [3, ...]."""
    zero = 0 * now.speed
    station = place_features(now, craft.station_m) if craft.relays else (zero, zero, zero, zero, zero, zero, zero, zero)
    (near_real, near_imag), (far_real, far_imag) = _turned(now.frame, near), _turned(now.frame, far)
    return (zero + craft.relays, *place_features(now, target_m), *station, *near_real, *far_real, *near_imag, *far_imag)


@formula
def place_features(now: Situation, place_m: Array) -> tuple:
    """Where a place is, and what a visit leaves of the way home."""
    place = _seen(now.frame, place_m)
    onward = now.home - place
    way, onward_way = root(abs2(place) + 0.25), root(abs2(onward) + 0.25)
    return (
        place.real / way,
        place.imag / way,
        log(way),
        tanh(place.real / 3),
        tanh(place.imag / 3),
        onward.real / onward_way,
        onward.imag / onward_way,
        tanh((now.left - way - onward_way) / 4),
    )


@formula
def _seen(frame: Frame, place_m: Array) -> Array:
    place = (place_m - frame.origin_m) * frame.turn * (1 / frame.unit_m)
    return place.real + 1j * (place.imag * frame.way)


@formula
def _turned(frame: Frame, terms: Array) -> tuple[tuple, tuple]:
    """The real and the imaginary parts of three Fourier terms, by bearing from the UAV's heading."""
    mean, once, twice = terms[0], terms[1] * frame.turn, terms[2] * frame.turn * frame.turn
    return (mean.real, once.real, twice.real), (mean.imag * frame.way, once.imag * frame.way, twice.imag * frame.way)


@in_kernels(lambda x: 1 - 2 / (1 + math.exp(2 * x)))  # quicker than the library's
def tanh(x: Array) -> Array:
    return namespace(x).tanh(x)
