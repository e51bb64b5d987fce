"""neural-planner against ao, without each of its parts, and against greedy away from what it learnt.

python benchmarks/planner.py [FOLDER ...]

It prints the figures of docs/neural-planner.md. Training folders are scored beside the shipped weights.
ao's scores are kept under results/planner.
"""

import sys
import warnings
from pathlib import Path
from unittest import mock

import common  # noqa: F401  (one thread)
import numpy as np
import torch

import netsim
from netsim.learning.checkpoint import load_checkpoint
from netsim.report.tables import with_interval
from netsim.running import interval
from netsim_agents.learners.planner import navigator
from netsim_agents.learners.planner.agent import WEIGHTS, NeuralPlanner
from netsim_agents.learners.planner.aims import aims_of
from netsim_agents.learners.planner.policy import Policy

FOLDER, EPISODES, EFFICIENCY = Path("results/planner"), 12, "energy_efficiency_bit_per_j"
FAINT = "stations.sbs.max_power_dbm=0"
MISSIONS = {
    "as shipped": ["irs-uav"],
    "0 dBm, 65 s": ["irs-uav", FAINT, "time.duration_s=65"],
    "15 dBm, 65 s, 5 users": ["irs-uav", "stations.sbs.max_power_dbm=15", "time.duration_s=65", "users.su.count=5"],
    "0 dBm, 100 s, 8 users": ["irs-uav", FAINT, "time.duration_s=100", "users.su.count=8"],
    "96 m in 12 s": ["irs-uav", "time.duration_s=12", "uavs.uav.destination_m=[96, 0, 100]"],
    "relay": ["irs-uav-relay"],
}
NARROW = "spectrum={subchannels: 16, bandwidth_hz: 2.5e6}"
CHANGES = [
    *("commands.delay_s=1", "commands.loss=0.2", "csi={delay_s: 2, loss: 0.3, error_db: -20}"),
    *("control.flight.period_s=3", "time.slot_s=0.2", "time.slot_s=4", "time.duration_s=22", "time.duration_s=200"),
    *("uavs.uav.battery_j=5400", "uavs.uav.battery_j=4000", "uavs.uav.destination_m=null"),
    *("uavs.uav={max_speed_mps: 50, max_acceleration_mps2: 10}", "uavs.uav.airframe={c1: 0.05, c2: 500}"),
    *("uavs.uav.max_acceleration_mps2=1.5", "uavs.uav={altitude_m: [50, 150], destination_m: [400, 0, 60]}"),
    *("users.su.count=30", "users.su.area_m={x: [-2000, 2000], y: [500, 2000]}"),
    *(
        "users.su.mobility={model: random-waypoint, max_speed_mps: 20}",
        "users.su.activity={mean_on_s: 4, mean_off_s: 8}",
    ),
    *("users.su.traffic={model: poisson, rate_bps: 1e5}", "stations.sbs.antennas=1", "surfaces.irs.phase_bits=1"),
    *("channels.air_ground={rician_k_db: -10, shadowing_db: 8}", "link.max_sinr_db=20"),
    "airspace.no_fly={school: {centre_m: [200, 120], radius_m: 45}}",
]
ELSEWHERE = [[name, NARROW, change] for name in ("irs-uav", "irs-uav-relay") for change in CHANGES]
ELSEWHERE += [["two-uavs", NARROW], ["irs-uav-stale", "time.duration_s=0.1"]]


def figures(world, controller):
    batch = 1 if controller == "ao" else EPISODES
    return netsim.run(world[0], controller, overrides=world[1:], episodes=EPISODES, batch=batch, record="none").figures


def oracle(name):
    if not (path := FOLDER / f"{name}.npy").exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        np.save(path, figures(MISSIONS[name], "ao")[EFFICIENCY])
    return np.load(path)


def with_one_aim(world):
    """Left turns round the users' centre, so that looking ahead has nothing to choose from."""
    with mock.patch.object(navigator, "aims_of", lambda *given: aims_of(*given).at(slice(None), slice(1))):
        return figures(world, "neural-planner,fallback=false")


def untrained(world):
    torch.manual_seed(0)
    weights = load_checkpoint(WEIGHTS)
    return figures(world, NeuralPlanner(weights | {"policy": Policy(weights["width"], aimed=True).state_dict()}))


def against_ao(folders):
    names = [
        "neural-planner",
        *folders,
        *(f"neural-planner,{x}" for x in ("fallback=false", "phase_steps=1", "phase_steps=0")),
        "greedy",
    ]
    rows = {name: lambda world, name=name: figures(world, name) for name in names}
    rows |= {"one aim, no fallback": with_one_aim, "an untrained network": untrained}
    best = {name: oracle(name) for name in MISSIONS}
    print(f"| % of ao | {' | '.join(best)} | Violations | Completed |")
    print(f"| ao, kbit/J | {' | '.join(with_interval(values, 1e3) for values in best.values())} |")
    for label, play in rows.items():
        found = [play(world) for world in MISSIONS.values()]
        gaps = [
            interval(100 * (one[EFFICIENCY] - ao) / ao.mean()) for one, ao in zip(found, best.values(), strict=True)
        ]
        checks = [np.mean([one[name] for one in found]) for name in ("pu_violation_rate", "completed")]
        cells = [f"{100 + gap:.1f} ± {half:.1f}" for gap, half in gaps] + [f"{check:.2%}" for check in checks]
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


def against_greedy():
    print("\n| Scenario | Lead over greedy, % | Without the fallback | Violations | greedy's | Completed | greedy's |")
    for world in ELSEWHERE:
        own, bare, rule = (figures(world, x) for x in ("neural-planner", "neural-planner,fallback=false", "greedy"))
        cells = [with_interval(x[EFFICIENCY] - rule[EFFICIENCY], rule[EFFICIENCY].mean() / 100) for x in (own, bare)]
        cells += [f"{x[name].mean():.2%}" for name in ("pu_violation_rate", "completed") for x in (own, rule)]
        print(f"| {world[0]}, {world[-1]} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    against_ao(sys.argv[1:])
    against_greedy()
