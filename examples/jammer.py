"""A reactive jammer: it puts all its power on the subchannels on which a victim is being served.

netsim run irs-uav --set 'stations.jam={role: jammer, position_m: [200, 250, 10], max_power_dbm: 20}' \\
    -c examples/jammer.py:Reactive,devices=jam
"""

import numpy as np

import netsim


class Reactive(netsim.Controller):
    controls = ("radio",)

    def __init__(self, victim="su.0"):
        self.victim = victim

    def act(self, obs):
        served = (obs.issued.schedule == obs.network.users.names.index(self.victim)).any((0, 2))  # [subchannel]
        beams = np.zeros_like(obs.issued.beams)
        for jammer in self.setup.stations:  # it decides last, so it sees this slot's schedule
            beams[jammer, served, 0, 0] = np.sqrt(obs.network.stations.max_power_w[jammer] / max(served.sum(), 1))
        return netsim.Action(schedule=obs.issued.schedule, beams=beams)
