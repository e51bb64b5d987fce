"""`ao` and `no-irs`: alternating optimisation of a whole episode, with knowledge of its future."""

import copy
from dataclasses import replace

import numpy as np

from netsim import Action, Controller, InputError, Observation, Setup
from netsim.errors import require_whole
from netsim.scenario import PARTS
from netsim_agents.common.link import OWN_MODEL, THRESHOLD, note_ignored
from netsim_agents.common.requirements import require_no_link_cap, require_whole_view
from netsim_agents.guards.airspace import has_rules
from netsim_agents.guards.channel_forecast import RISK
from netsim_agents.optimisers.missions import BURSTS, FlightSearch, mission_of
from netsim_agents.optimisers.mpc import Mpc
from netsim_agents.optimisers.objectives import Objective, checked_objective
from netsim_agents.optimisers.plan_evaluation import Plan, PlanEvaluation
from netsim_agents.optimisers.tuning import Tuning, tunable
from netsim_agents.rules.greedy import LEAST_EFFICIENCY, Greedy

MAX_VALUES = 20_000_000  # in the channels of a whole episode
_WORTH_TRYING = 1.001  # what a flight must promise after the first round, as a factor on the present one's value


class AlternatingOptimiser(Controller):
    """An oracle that plans flight, surface phases, schedule, beams and power in turn, for the most bits per joule.

    `objective` may also be sum-rate, min-rate or fair.
    It starts from `greedy`'s run and keeps a step only if the engine scores it higher. There are at most `rounds`
    passes over all steps. Each finishes the best `flights` of its starts, and takes `phase_steps` gradient steps.
    After `reset`, `history` lists each step's name and the objective after it, and `plan` is what will be flown.
    """

    controls = PARTS
    oracle = True
    reflects = True

    def __init__(self, rounds: int = 2, flights: int = 2, phase_steps: int = 12, objective: str = "efficiency") -> None:
        self._aim = checked_objective(objective)
        require_whole("rounds", rounds, 1, 1000)
        require_whole("flights", flights, 1, 1000)
        require_whole("phase_steps", phase_steps, 0, 1000)
        self._rounds, self._flights, self._phase_steps = rounds, flights, phase_steps

    def reset(self, setup: Setup) -> None:
        _require_fit(setup)
        if setup.uavs.size:
            note_ignored(setup.network, "ao proposes flights", THRESHOLD, OWN_MODEL)
        if tunable(setup.network):
            note_ignored(setup.network, "ao proposes powers and phases", OWN_MODEL)
        network = setup.network
        self._objective = Objective(network, self._aim)
        # Tuning knows only the sum rate of one layer. For anything else, `mpc` sets the surfaces and the radio.
        self._tunes = self._objective.is_plain_sum and network.layers == 1
        self._evaluation = PlanEvaluation(setup, self._objective, self._rule)
        dark = np.zeros((network.slots, *network.command_shapes()["coefficients"]))
        self._coefficients = None if self.reflects or not network.surfaces else dark
        self.plan = max(self._evaluation.unaided(Action(coefficients=self._coefficients)), key=lambda plan: plan.rank)
        self.history = [("greedy" if self._tunes else "mpc", self.plan.objective)]
        first = self.plan
        for round_ in range(self._rounds):
            before = self.plan.objective
            for uav in setup.uavs.tolist():
                self._trajectory_step(uav, explore=round_ == 0)
            if self.plan is first or not setup.uavs.size:
                self._tune(self.plan)
            if self.plan.objective < before * (1 + 1e-4):
                break
        if not self.plan.arrives:
            limited = " on the battery" * any(spec.battery_j is not None for spec in network.uavs.specs)
            limited += " within the airspace" * has_rules(network)
            raise InputError(f"it found no flight that lasts the mission and ends at the destination{limited}")

    def act(self, obs: Observation) -> Action:
        fields = vars(self.plan.commands).items()
        return Action(**{name: values[obs.slot] for name, values in fields if values is not None})

    def _rule(self, commands: Action) -> Controller:
        return Greedy() if self._tunes else _Along(commands.acceleration_mps2, self._aim, self._phase_steps)

    def _consider(self, step: str, plan: Plan) -> None:
        if plan.rank[:2] > self.plan.rank[:2]:
            self.history.clear()  # the objectives so far were of plans that broke a constraint
        self.plan = max(self.plan, plan, key=lambda plan: plan.rank)
        self.history.append((step, self.plan.objective))

    def _tune(self, plan: Plan) -> None:
        """Improve the radio and then the surfaces along this plan's flight."""
        if not self._tunes:
            return
        tuning = Tuning(self.setup, plan)
        tuning.radio_step()
        proposals = {"radio": copy.deepcopy(tuning.commands)}
        if self.reflects and self.setup.surfaces.size:
            tuning.surface_step(self._phase_steps)
            proposals["surface"] = tuning.commands
        for step, tuned in zip(proposals, self._evaluation.evaluate(*proposals.values()), strict=True):
            self._consider(step, tuned)

    def _trajectory_step(self, uav: int, explore: bool) -> None:
        """New flights for one UAV, from the present one and, when exploring, from tours of the users."""
        setup, rows = self.setup, self.plan.rows
        network, slot_s = setup.network, setup.scenario.time.slot_s
        others_j = np.delete(rows["uavs/power_w"], uav, 1).sum() * slot_s
        users = setup.future.user_positions_m, setup.future.users_on
        mission = replace(mission_of(network, uav), others_j=others_j)
        aims = self._demand_bps(), self._objective
        search = FlightSearch(
            network,
            uav,
            *users,
            rows["uavs/position_m"],
            self.reflects,
            mission,
            *aims,
            portable_m=setup.future.portable_positions_m,
        )
        now_mps2 = rows["uavs/acceleration_mps2"]
        flown_mps = mission.flown_mps(now_mps2[:, uav])
        flights_mps = search.best([flown_mps, *(search.starts_mps() if explore else [])], self._flights)
        if not explore and self.plan.arrives and search.value(flights_mps[0]) < search.value(flown_mps) * _WORTH_TRYING:
            return
        commands = []
        for velocity_mps in flights_mps:
            commands.append(Action(now_mps2.copy(), self._coefficients))
            commands[-1].acceleration_mps2[:, uav] = np.diff(velocity_mps, axis=0) / slot_s
        best = max(self._evaluation.evaluate(*commands), key=lambda plan: plan.rank)
        self._consider("trajectory", best)
        self._tune(best)

    def _demand_bps(self) -> float:
        """The secondary traffic on offer, with a quarter more for bursts; infinite with a full buffer."""
        network, rows = self.setup.network, self.plan.rows
        secondary = network.users.secondary
        if not network.users.queued[secondary].all() or not rows["running"].all():
            return np.inf
        packet_bits = np.array([group.queue.packet_bits for group in network.scenario.users.values()])
        bits = rows["traffic/delivered_bits"][:-1].sum(0) + rows["traffic/queue_bits"][-1]
        bits += rows["traffic/dropped_packets"].sum(0) * packet_bits[network.users.group]
        floor_bps = LEAST_EFFICIENCY * network.scenario.spectrum.bandwidth_hz
        return max(BURSTS * bits[secondary].sum() / network.scenario.time.duration_s, floor_bps)


class _Along(Mpc):
    """`mpc`, told of the flight [T, V, 3] if another controller has it."""

    def __init__(self, acceleration_mps2: np.ndarray | None, objective: str, phase_steps: int) -> None:
        super().__init__(objective, phase_steps=phase_steps)
        self._acceleration_mps2 = acceleration_mps2

    def _path_m(self, obs: Observation, slots: np.ndarray) -> np.ndarray:
        path_m = super()._path_m(obs, slots)
        if self._acceleration_mps2 is not None:
            for uav in np.flatnonzero(obs.network.uavs.commanded).tolist():
                mission = mission_of(obs.network, uav)
                path_m[:, uav] = mission.states(mission.flown_mps(self._acceleration_mps2[:, uav]))[slots, 0]
        return path_m


class NoIrs(AlternatingOptimiser):
    """`ao` on the same network, with every coefficient 0."""

    reflects = False


def _require_fit(setup: Setup) -> None:
    network, scenario = setup.network, setup.scenario
    network.surfaces.require_plain("it")
    require_whole_view(setup)
    for part in PARTS:
        if set(network.devices(part).values()) - set(setup.indices(part).tolist()):
            raise InputError(f"it plans every device together, but another controller has some of the {part}")
    for name, jammer in network.jammers().items():
        if jammer in setup.stations or jammer in setup.later["radio"]:
            raise InputError(f"it can plan only round a steady jammer, but {name} has a controller; use greedy")
    for part in setup.parts:
        link, late = scenario.delivery(part), network.timing.command_lag(part)[1]
        lossy = link.loss * network.slots * len(network.devices(part)) > RISK  # bounds the chance of any loss at all
        if lossy or late or scenario.time.every(scenario.part(part).period_s) > 1:
            fault = "can be lost" if lossy else "arrive late" if late else "are held for several slots"
            raise InputError(f"it needs every command to act in its own slot, but {part} commands {fault}; use greedy")
    require_no_link_cap(network, tunable(network))
    if not network.users.secondary.any():
        raise InputError("there is no secondary user to plan for")
    if not (setup.uavs.size or tunable(network)):
        raise InputError("with power levels alone, and no flight to plan, it has nothing to alternate; use optimum")
    if (values := network.slots * network.largest_array) > MAX_VALUES:
        raise InputError(f"the episode's channels hold {values:,} values, past its limit of {MAX_VALUES:,}; shorten it")
