"""The trajectory step for one UAV of a network."""

from dataclasses import replace
from functools import partial

import numpy as np

from netsim import Network
from netsim_agents.common.flight import max_payload_w
from netsim_agents.optimisers.coverage import Coverage
from netsim_agents.optimisers.keep_out import keep_out_of
from netsim_agents.optimisers.objectives import Objective
from netsim_agents.optimisers.routes import round_of_visits, tours
from netsim_agents.optimisers.trajectory import Mission, best_flights
from netsim_agents.rules.flying import served_by

BURSTS = 1.25  # flights are planned for this many times the traffic on offer
_MOST_TARGETS, _MOST_VISITS = 4, 40


def mission_of(network: Network, uav: int) -> Mission:
    scenario, spec = network.scenario, network.uavs.specs[uav]
    # With nowhere to arrive, a flat battery only ends the mission early.
    battery_j = np.inf if spec.destination_m is None or spec.battery_j is None else spec.battery_j
    return Mission(
        np.array(spec.start_m, float),
        np.array(spec.start_velocity_mps, float),
        network.slots,
        scenario.time.slot_s,
        spec.limits,
        partial(network.propulsion_w, uav),
        None if spec.destination_m is None else np.array(spec.destination_m, float),
        spec.arrival_tolerance_m,
        keep_out=keep_out_of(network),
        battery_j=max(battery_j - max_payload_w(network, uav) * scenario.time.duration_s, 1e-9),
    )


def offered_bps(network: Network) -> np.ndarray:
    """[U]: the traffic that the scenario states; infinite for a full buffer, or if it states none."""
    rates_bps = [getattr(group.traffic, "rate_bps", np.inf) for group in network.scenario.users.values()]
    return np.array(rates_bps)[network.users.group]


def carried_bps(rate_bps: np.ndarray, demand_bps: np.ndarray | float) -> np.ndarray:
    """A smooth minimum of the two."""
    return rate_bps / (1 + (rate_bps / demand_bps) ** 8) ** (1 / 8)


class FlightSearch:
    """Flights for one UAV while the others keep theirs. Arrays hold all slots: users [T, U, ...], UAVs [T, V, 3]."""

    def __init__(
        self,
        network: Network,
        uav: int,
        users_m: np.ndarray,
        wanting: np.ndarray,
        uavs_m: np.ndarray,
        reflects: bool = True,
        mission: Mission | None = None,
        demand_bps: float = np.inf,
        objective: Objective | None = None,
        earlier_bits: np.ndarray | None = None,
        portable_m: np.ndarray | None = None,
    ) -> None:
        """`mission` is by default the whole episode's. Beyond `demand_bps`, a better channel carries no more.

        `earlier_bits` [U] is what each user got before the mission, for an objective that balances them.
        `portable_m` is [S, 3], or [T, S, 3].
        """
        self._objective = objective or Objective(network, "efficiency")
        self._earlier_bits = np.zeros(len(network.users)) if earlier_bits is None else earlier_bits
        self.mission = replace(mission or mission_of(network, uav), per_joule=self._objective.per_joule)
        samples = self.mission.samples
        self._users_m, self._wanting, self._uavs_m = users_m[samples], wanting[samples], uavs_m[samples]
        if portable_m is not None:
            portable_m = np.broadcast_to(portable_m, (len(users_m), len(network.stations), 3))[samples]
        self._coverage = Coverage(network, self._users_m, self._wanting, reflects, portable_m)
        self._ends_m = network.propagation.ends_m(network.start_m(), None if portable_m is None else portable_m.mean(0))
        self._network, self._uav, self._demand_bps = network, uav, demand_bps
        if keep_out := self.mission.keep_out:
            self.mission = replace(self.mission, keep_out=keep_out.among(np.delete(uavs_m, uav, 1)))

    def rate_bps(self, position_m: np.ndarray) -> np.ndarray:
        """With this UAV at these places in the mission's samples: [..., X, 3] -> [..., X]. Its mean is the objective.

        Users are balanced for the first flight along the leading axes, and the others must be near it.
        """
        flown = np.arange(len(self._network.uavs))[:, None] == self._uav
        objective, uavs_m = self._objective, np.where(flown, position_m[..., None, :], self._uavs_m)
        if objective.balances:
            span_s = self.mission.slots * self.mission.slot_s / position_m.shape[-2]
            bits = self._coverage.alone_bps(uavs_m) * span_s
            objective.balance(bits.reshape(-1, *bits.shape[-2:])[0], self._earlier_bits)
            return objective.by_span(bits, self._earlier_bits) / span_s
        rate_bps = self._coverage(uavs_m, None if objective.is_plain_sum else objective.weight)
        return carried_bps(rate_bps, self._demand_bps)

    def value(self, velocity_mps: np.ndarray) -> float:
        """The mission's value of a flight [T + 1, 3], by the smooth model."""
        mission, states = self.mission, self.mission.states(velocity_mps)
        rate_bps = np.full(mission.slots, self.rate_bps(states[mission.samples, 0]).mean())
        return mission.value(rate_bps, mission.power_w(states[:, 1], states[:, 2]))

    def starts_mps(self) -> list[np.ndarray]:
        """Tours of the users' centre, and of the users who are nearest to the way; or of all, to balance them."""
        mission, network = self.mission, self._network
        weight = self._wanting & served_by(network, self._uav)
        served = weight.any(0)
        places_m = (self._users_m * weight[..., None]).sum(0)[served] / weight.sum(0)[served, None]
        end_m = mission.start_m if mission.destination_m is None else mission.destination_m
        if not served.any():
            return tours(mission, end_m[None])
        detour_m = sum(np.linalg.norm(places_m - point_m, axis=-1) for point_m in (mission.start_m, end_m))
        nearest = np.lexsort((detour_m, -self._objective.weight[served]))
        visits = [round_of_visits(mission, places_m[nearest[:_MOST_VISITS]])] if self._objective.balances else []
        targets_m = [places_m.mean(0)] * (len(places_m) > 1 or bool(visits))
        targets_m += [] if visits else list(places_m[nearest[:_MOST_TARGETS]])
        # A surface that relays does best near one end of the link.
        if self._uav not in network.stations.uav[network.users.station[~network.users.listener]]:
            stations_m = self._ends_m[np.unique(network.users.station[served])]
            targets_m += list(stations_m[:_MOST_TARGETS])
        return visits + tours(mission, np.array(targets_m))

    def best(self, starts_mps: list[np.ndarray], keep: int = 1, quick: bool = False) -> list[np.ndarray]:
        """Velocities [T + 1, 3] of the best flights near these."""
        return best_flights(self.mission, self.rate_bps, starts_mps, keep, quick)
