"""Small scenarios that these tests share."""

import netsim

SMALL = {
    "spectrum.subchannels": 8,
    "surfaces.irs.elements": [2, 2],
    "time.duration_s": 8,
    "uavs.uav.destination_m": [100, 0, 100],
}
CHANGES = [
    {"csi.delay_s": 2, "csi.loss": 0.3, "csi.error_db": -20, "commands.delay_s": 1},
    {"users.pu": None, "stations.pbs": None},
    {"stations.sbs.antennas": 1, "users.su.count": 1},
    {
        "uavs.uav.airframe": {"model": "rotary-wing"},
        "uavs.uav.min_speed_mps": 0,
        "uavs.uav.start_velocity_mps": [0] * 3,
    },
]


def summary(controller, scenario="irs-uav", **more):
    return netsim.run(scenario, controller, episodes=4, batch=4, overrides=SMALL | more, record="none").summary
