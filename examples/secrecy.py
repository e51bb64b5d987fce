"""Secrecy against an eavesdropper: beams that put a null on it, beside beams that ignore it.

python examples/secrecy.py
"""

import numpy as np

import netsim
from netsim.physics.beams import limited_beam


class Nulling(netsim.Controller):
    controls = ("radio",)

    def act(self, obs):
        user, listener = obs.channels()[0]  # [subchannel, antenna] each, as reported
        power_w = np.full(len(user), obs.network.stations.max_power_w[0] / len(user))
        beams = limited_beam(user, listener, power_w, 0 * power_w)
        return netsim.Action(schedule=0 * obs.issued.schedule, beams=beams[None, :, None])


wiretap = {
    "users.ue.count": 1,
    "stations.bs.layers": 1,
    "users.eve": {"role": "listener", "positions_m": [[30, 80]], "noise_dbm": 10},
}
for name, controller in (("greedy", "greedy"), ("nulling", Nulling())):
    summary = netsim.run("mu-miso", controller, overrides=wiretap, record="none").summary
    print(
        f"{name}: {summary['sum_rate_bps'] / 1e6:.1f} Mbit/s, of which {summary['secrecy_rate_bps'] / 1e6:.1f} secret"
    )
