"""Scheduling, RZF and SINR beside Sionna SYS: 21 sectors, 210 users, 12 antennas, 128 subcarriers."""

from typing import Any

from common import best_s, in_new_process, slot_timer, timed
from sionna_side import Sectors

import netsim

SLOTS = 200


def scenario(layers: int = 1, slots: int = SLOTS) -> dict[str, Any]:
    return {
        "time": {"slot_s": 1e-3, "duration_s": slots * 1e-3},
        "spectrum": {"carrier_hz": 3.5e9, "bandwidth_hz": 128 * 15e3, "subchannels": 128},
        "stations": {
            "cell": {
                "layout": {"hex": 7, "spacing_m": 200, "sectors": 3, "wraparound": True, "height_m": 10},
                "antennas": 12,
                "layers": layers,
                "max_power_dbm": 46,
            }
        },
        "users": {"ue": {"station": "cell", "count": 210, "association": "strongest", "min_distance_m": 10}},
        "channels": {"ground_ground": {"path_loss": {"model": "umi"}, "fading": "fixed", "taps": {"profile": "tdl-a"}}},
        "control": {"controller": "rzf"},
    }


class Probe(netsim.Controller):
    controls, batched = ("radio",), True

    def act(self, obs: netsim.Observation) -> netsim.Action:
        self.channel, self.serving, self.network = obs.channels(), obs.serving, obs.network
        return netsim.Action()


def main() -> None:
    probe = Probe()
    netsim.run(scenario(slots=1), probe, record="none")
    # Sionna needs ten users in each sector, so they are dealt out in the order of their stations.
    channel = probe.channel[:, probe.serving.argsort(kind="stable")]
    sionna = Sectors(channel, probe.network.stations.max_power_w[0], probe.network.users.noise_w[0])
    timers = slot_timer(scenario(), "rzf", 1, 1, False), slot_timer(scenario(), "rzf", 1, 1, True)
    sionna_s, *own_s = best_s(timed(sionna.slot), *timers, slot_timer(scenario(10, 40), "rzf", 1, 1, False), repeats=3)
    names = "one user a subcarrier, as in Sionna", "the same with events and a trace", "up to ten users a subcarrier"
    print("| Work | Result |\n| --- | --- |")
    for name, slot_s in zip(names, own_s, strict=True):
        print(f"| {name} | {1 / slot_s:,.0f} slots/s, {sionna_s / slot_s:.1f} times Sionna's {1 / sionna_s:.1f} |")
    print(f"| memory, with a trace | {in_new_process(scenario(), 'rzf', 1)[1]:,.0f} MB |")


if __name__ == "__main__":
    main()
