"""A flight controller: head for the nearest secondary user, and let the guard bring the UAV home.

netsim run irs-uav -c examples/flight.py:Nearest
"""

import numpy as np

import netsim
from netsim_agents.guards import Arrival


class Nearest(netsim.Controller):
    controls = ("flight",)  # the scenario's own controller runs the surface and the radio

    def reset(self, setup: netsim.Setup) -> None:
        self.arrival = Arrival(setup)

    def act(self, obs: netsim.Observation) -> netsim.Action:
        ways_m = obs.users.position_m[None] - obs.uavs.position_m[:, None]  # [uav, user, 3]
        distance_m = np.linalg.norm(ways_m, axis=-1)
        wanted = obs.users.active & ~obs.network.users.primary
        nearest = np.where(wanted, distance_m, np.inf).argmin(axis=1)
        push_mps2 = 0.02 * ways_m[np.arange(len(nearest)), nearest] + 0.1 * obs.uavs.velocity_mps
        return netsim.Action(acceleration_mps2=self.arrival(obs, push_mps2))
