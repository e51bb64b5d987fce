"""A radio controller: users take turns on the subchannels, with matched beams that the guard keeps within limits.

netsim run irs-uav -c examples/radio.py:RoundRobin
"""

import numpy as np

import netsim
from netsim.physics.beams import matched_beam
from netsim_agents.guards import Protection


class RoundRobin(netsim.Controller):
    controls = ("radio",)

    def reset(self, setup: netsim.Setup) -> None:
        self.protection = Protection(setup)

    def act(self, obs: netsim.Observation) -> netsim.Action:
        stations, subchannel = obs.network.stations, np.arange(obs.network.subchannels)
        channels = obs.channels()  # [station, user, subchannel, antenna], as reported
        schedule, beams = obs.issued.schedule.copy(), obs.issued.beams.copy()
        for station in self.setup.stations:
            members = stations.members[station]
            schedule[station, :, 0] = user = members[(subchannel + obs.slot) % len(members)]
            power_w = stations.max_power_w[station] / len(subchannel)
            beams[station, :, 0] = matched_beam(channels[station, user, subchannel], power_w)
        schedule, beams = self.protection(obs, schedule, beams)
        return netsim.Action(schedule=schedule, beams=beams)
