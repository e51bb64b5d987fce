"""Flights for the policy to imitate, from `ao`'s trajectory step."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from netsim import Network
from netsim.physics.arrays import cis
from netsim.physics.kinematics import spatial, split
from netsim_agents.learners.planner.aims import Aim, aims_of, turn_m, users_only
from netsim_agents.learners.planner.features import View, craft_of, view_of
from netsim_agents.learners.planner.lookahead import Lookahead, rate_model
from netsim_agents.learners.planner.policy import FrozenPolicy
from netsim_agents.learners.planner.steering import pushes_between
from netsim_agents.optimisers.missions import FlightSearch, mission_of
from netsim_agents.optimisers.routes import resampled, tours
from netsim_agents.optimisers.trajectory import Mission, best_flights
from netsim_agents.rules.flying import served_by

AIM = 0.2  # the share of the arrival tolerance that it aims within, so that the guard has little to do
_AS_GIVEN = 0.35  # the share of missions that are the scenario's own
_BEST_AIM, _MIDWAY = 0.6, 0.5  # the shares of lessons that take the policy's best aim, and that begin during its flight
_SPREAD = 4.5  # how far from the users a drawn mission starts and ends, in tightest turns
_MOST_SAMPLES = 32  # of the rate along a flight


class Lesson(NamedTuple):
    """A row for each slot."""

    view: View
    pushes: np.ndarray


def whole_flight(network: Network, users_m: np.ndarray, active: np.ndarray, uavs_m: np.ndarray) -> Lesson:
    """The best flight of the scenario's mission, for a policy that takes no aim. Arrays hold all slots."""
    search = FlightSearch(network, 0, users_m, active, uavs_m, mission=_careful(network))
    (velocity_mps,) = search.best(search.starts_mps())
    return _lesson(network, search.mission, velocity_mps, users_only(network, 0, users_m, active), aimed=False)


def correction(
    network: Network, policy: FrozenPolicy, users_m: np.ndarray, wanting: np.ndarray, rng: np.random.Generator
) -> Lesson | None:
    """The policy flies a drawn mission for users who stand still, [U, ...], and the rest of one flight is improved.

    So lessons begin where its own errors lead. None if no flight was found that keeps every limit.
    """
    if rng.random() > _AS_GIVEN:
        network = _another_mission(network, users_m[served_by(network, 0)].mean(0), rng)
    mission, lookahead = _careful(network), Lookahead(network, 0, policy)
    start_m, start_mps, users_m, wanting = (x[None] for x in (mission.start_m, mission.start_mps, users_m, wanting))
    rate_bps = rate_model(network, 0, start_m[None], users_m, wanting)
    aims = aims_of(network, 0, start_m, users_m, wanting, rate_bps)
    flights = lookahead.fly(start_m, start_mps, mission.slots, aims, users_m, wanting)
    worth = (lookahead.bits(flights, rate_bps) / lookahead.energy_j(flights))[0, :-1]
    chosen = worth.argmax() if rng.random() < _BEST_AIM else rng.integers(len(worth))
    aim, edges = aims.at(0, chosen), np.append(0, flights.seconds.cumsum()) / mission.slot_s

    step = int(rng.integers(max(len(edges) - 4, 1))) if rng.random() < _MIDWAY else 0
    slot, flown_mps = round(edges[step]), flights.velocity_mps[0, chosen]
    mission = replace(
        mission,
        start_m=flights.position_m[0, chosen, step],
        start_mps=flown_mps[step],
        slots=mission.slots - slot,
        most_samples=_MOST_SAMPLES,
    )
    # A loop more or less is beyond a local search, so a plain tour of the target competes with the policy's flight.
    tour_mps = tours(mission, spatial(aim.target_m[None], 0.0))[int(aim.way < 0)]
    starts_mps = [resampled(flown_mps, edges, slot + np.arange(mission.slots + 1)), tour_mps]
    (velocity_mps,) = best_flights(
        mission, lambda place_m: rate_bps(place_m.reshape(1, -1, 3)).reshape(place_m.shape[:-1]), starts_mps, quick=True
    )
    lenient = replace(mission, tolerance_m=mission.tolerance_m / AIM)
    each_slot = aims.at(0, np.full(mission.slots, chosen))
    return _lesson(network, mission, velocity_mps, each_slot, aimed=True) if lenient.allows(velocity_mps) else None


def _careful(network: Network) -> Mission:
    mission = mission_of(network, 0)
    return replace(mission, tolerance_m=AIM * mission.tolerance_m)


def _lesson(network: Network, mission: Mission, velocity_mps: np.ndarray, aim: Aim, aimed: bool) -> Lesson:
    craft, state = craft_of(network, 0), mission.states(velocity_mps)
    view = view_of(craft, state[:, 0], state[:, 1], np.arange(mission.slots, 0.0, -1), aim, aimed)
    return Lesson(view, pushes_between(craft, velocity_mps[:-1], velocity_mps[1:], aim.way))


def _another_mission(network: Network, centre_m: np.ndarray, rng: np.random.Generator) -> Network:
    """A start, heading and destination drawn round the users, and a time of up to the scenario's."""
    scenario, spec = network.scenario, network.uavs.specs[0]
    slots = int(rng.integers(min(network.slots, 6), network.slots + 1))
    radii, bearings = np.sqrt(rng.random(2)), cis(2 * np.pi * rng.random(3))
    start_m, end_m = split(centre_m)[0] + _SPREAD * turn_m(network, 0) * radii * bearings[:2]
    range_m = rng.uniform(0.2, 0.9) * spec.max_speed_mps * slots * scenario.time.slot_s
    heading = bearings[2]
    if abs(end_m - start_m) > range_m:  # with no time to turn round, it sets out roughly towards the destination
        way = (end_m - start_m) / abs(end_m - start_m)
        end_m, heading = start_m + way * range_m, way * cis(rng.normal(0, 0.6))
    speed_mps = rng.uniform(max(spec.min_speed_mps, spec.max_speed_mps / 2), spec.max_speed_mps)
    changes = {
        "start_m": (start_m.real, start_m.imag, float(network.start_m()[0, 2])),
        "start_velocity_mps": (speed_mps * heading.real, speed_mps * heading.imag, 0.0),
        "destination_m": spec.destination_m and (end_m.real, end_m.imag, spec.destination_m[2]),
    }
    uavs = {network.uavs.names[0]: spec.model_copy(update=changes)}
    time = scenario.time.model_copy(update={"duration_s": slots * scenario.time.slot_s})
    return Network(scenario.model_copy(update={"uavs": uavs, "time": time}), network.tracks)
