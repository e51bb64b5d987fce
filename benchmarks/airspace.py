"""How the built-in controllers keep random airspaces, and what it costs: python benchmarks/airspace.py --help"""

import argparse
import math
import warnings

import numpy as np

import netsim
from netsim.errors import Note
from netsim.report.tables import with_interval
from netsim.running.result import broke_airspace

ENDS_M = np.array([[0, 0], [400, 0], [400, 60], [0, 60], [200, -200], [200, 260]])  # starts and destinations


def _uav(start: int, heading_rad: float) -> dict:
    return {
        "start_m": [*ENDS_M[start].tolist(), 100],
        "start_velocity_mps": [15 * math.cos(heading_rad), 15 * math.sin(heading_rad), 0],
        "destination_m": [*ENDS_M[start + 1].tolist(), 100],
        "min_speed_mps": 3,
    }


FLEET = {"uavs.second": _uav(2, math.pi), "uavs.third": _uav(4, math.pi / 2)}
CASES = {
    "as shipped": {},
    "lowest speed 15 m/s": {"uavs.uav.min_speed_mps": 15},
    "rotary wing": {"uavs.uav.airframe": {"model": "rotary-wing"}, "uavs.uav.min_speed_mps": 0},
    "no destination": {"uavs.uav.destination_m": None},
    "climbing": {"uavs.uav.altitude_m": [80, 160], "uavs.uav.destination_m": [400, 0, 150]},
    "slots of 0.1 s": {"time.slot_s": 0.1},
    "decisions every 2 s": {"control.flight.period_s": 2},
    "commands 1 s late": {"control.flight.commands.delay_s": 1},
    "10% of commands lost": {"control.flight.commands.loss": 0.1},
    "battery of 4.8 kJ": {"uavs.uav.battery_j": 4800},
    "three UAVs": FLEET,
    "three UAVs, two controllers": FLEET,
}


def airspace(layout: int, flight_m: np.ndarray) -> dict:
    """Three zones across a flight [T, 3], each at least 70 m from every start and destination."""
    rng, zones = np.random.default_rng(layout), {}
    while len(zones) < 3:
        radius_m = rng.uniform(25, 70)
        centre_m = rng.choice(flight_m)[:2] + rng.uniform(-0.7, 0.7, 2) * radius_m
        if np.linalg.norm(ENDS_M - centre_m, axis=-1).min() > radius_m + 70:
            zones[f"zone{len(zones)}"] = {"centre_m": centre_m.tolist(), "radius_m": radius_m}
    return {"airspace": {"min_separation_m": 50, "no_fly": zones}}


def row(case: str, controller: str, layouts: range, episodes: int) -> str:
    broke, arrived, kept = [], [], []
    cast = [f"{controller},devices=second", controller] if "two controllers" in case else controller
    for layout in layouts:
        usual = netsim.rollout("irs-uav", "greedy", overrides=CASES[case], seed=layout, device=None, training=False)
        rules = airspace(layout, usual["uavs/position_m"][0, :, 0])
        options = {"seed": layout, "episodes": episodes, "batch": episodes, "record": "none"}
        free, bound = (
            netsim.run("irs-uav", cast, overrides=CASES[case] | keys, **options).figures for keys in ({}, rules)
        )
        broke += broke_airspace(bound).tolist()
        arrived += (~(bound["arrival_error_m"] > 5)).tolist()
        kept.append(bound["energy_efficiency_bit_per_j"].mean() / free["energy_efficiency_bit_per_j"].mean())
    cells = case, f"`{controller}`", len(broke), sum(broke), sum(arrived), with_interval(np.array(kept), 0.01)
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--controllers", nargs="+", default=["greedy", "random"])
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES), metavar="CASE")
    parser.add_argument("--layouts", nargs=2, type=int, default=[1000, 1020], metavar=("FIRST", "END"))
    parser.add_argument("--episodes", type=int, default=4)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", Note)
    print("| Case | Controller | Episodes | Broke a rule | Arrived | Efficiency, % of that without rules |")
    print("|---|---|---|---|---|---|")
    for case in arguments.cases:
        for controller in arguments.controllers:
            print(row(case, controller, range(*arguments.layouts), arguments.episodes), flush=True)


if __name__ == "__main__":
    main()
