"""A station fails in mid-mission, and a metric shows what the weakest user is left with.

netsim run crn --set nodes.fault=examples/outage.py:Outage --set metrics.weakest_bps=examples/outage.py:Weakest
"""

import netsim


class Outage(netsim.Node):
    def __init__(self, station="sbs1", start_s=40, length_s=20):
        self.station, self.start_s, self.length_s = station, start_s, length_s

    def run(self):
        for wait_s, on in ((self.start_s, False), (self.length_s, True)):
            yield self.env.timeout(round(wait_s * 1e9))  # SimPy's clock counts nanoseconds
            self.switch(self.station, on)
            self.send("controllers", "alarm", station=self.station, on=on)


class Weakest(netsim.Metric):
    units = "bit/s"

    def slot(self, rows, network):
        return rows["users/rate_bps"][..., ~network.users.primary]

    def episode(self, mean):
        return mean.min(-1)
