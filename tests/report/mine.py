"""A user's file, with awkward names, units and shapes."""

import numpy as np

import netsim


class Weakest(netsim.Metric):
    units = "bit/s"

    def slot(self, rows, network):
        return rows["users/rate_bps"][..., network.users.secondary]

    def episode(self, mean):
        return mean.min(-1)


class Debt(netsim.Metric):
    """It is negative, and its unit is not the one that its name ends in."""

    units = "=<b>kbit</b>"

    def slot(self, rows, network):
        return -rows["users/rate_bps"].sum(-1) / 1e3


class Level(Weakest):
    """Minus infinity, once a user has gone without."""

    units = "dB"

    def slot(self, rows, network):
        return np.where(super().slot(rows, network) > 0, 0, -np.inf)


class Watcher(netsim.Node):
    logs = {"total_bps": (), "_grid": (2, 3), "slot": (), "wide": (10, 20)}  # noqa: RUF012

    def run(self):
        for slot in range(self.network.slots):
            rows = yield self.slot_end()
            self.log("total_bps", rows["users/rate_bps"].sum())
            self.log("slot", 10 * slot)
            self.log("wide", slot + np.arange(200).reshape(10, 20))
            if slot % 2:
                self.log("_grid", slot + np.arange(6).reshape(2, 3) / 10)
            for name in ("sbs", "su.1"):
                self.switch(name, slot not in ((3, 4) if name == "sbs" else (0, 1)))
            self.send("controllers", "constructor" if slot % 2 else "-load")


class Staircase(netsim.LinkModel):
    def spectral_efficiency(self, sinr):
        return 2.0 * (sinr > 10)
