"""Every built-in controller on every shipped scenario that it fits. It prints the table of docs/results.md.

python benchmarks/controllers.py [SCENARIO ...]

Scores are kept under results/controllers, so that it resumes; delete that folder to start afresh.
Decision times are measured on every call, with episodes run one at a time.
"""

import json
import sys
from pathlib import Path

import common  # noqa: F401  (one thread)
import numpy as np

import netsim
from netsim.control import registered
from netsim.report.tables import number, with_interval

FOLDER = Path("results/controllers")
TIMED_SLOTS = 20
# Episodes, and slots where drops matter more than long walks.
SIZES = {
    "irs-uav": (50, None),
    "irs-uav-relay": (50, None),
    "irs-uav-stale": (8, 100),
    "two-uavs": (10, None),
    "urban": (5, None),
    "crn": (500, 2),
    "crn-crowded": (500, 2),
    "crn-multi": (200, 2),
    "crn-city": (20, 2),
    "mu-miso": (10, 10),
    "irs-uav-deadline": (10, None),
    "hex-power": (50, 10),
    "d2d": (20, 20),
    "sensing": (20, None),
    "multichannel": (20, None),
    "uav-fleet": (10, None),
    "canyon": (20, 20),
}
# The papers' learners, and the distributed one, with their shipped weights. Untrained, they are left out.
TRAINED = ("d3qn-sac", "gcn-pg", "local-power")
LEFT_OUT = ("guarded", "mlp-pg", "cnn-pg")


def shortened(scenario: str, slots: int | None) -> netsim.Scenario:
    slot_s = netsim.load_scenario(scenario).time.slot_s
    return netsim.load_scenario(scenario, {"time.duration_s": slots * slot_s} if slots else {})


def scores(scenario: str, controller: str) -> dict | None:
    path = FOLDER / scenario / f"{controller}.json"
    if not path.exists():
        episodes, slots = SIZES[scenario]
        try:
            run = netsim.run(shortened(scenario, slots), controller, episodes=episodes, batch=50, record="none")
            found = {"oracle": run.oracle} | {name: values.tolist() for name, values in run.figures.items()}
        except netsim.InputError as error:
            print(f"{scenario}: {error}", file=sys.stderr)
            found = None
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(found))
    return json.loads(path.read_text())


def decision_ms(scenario: str, controller: str, oracle: bool) -> float:
    """The median of three episodes, so that a library's first call does not count; of one for an oracle."""
    timed = shortened(scenario, SIZES[scenario][1] and TIMED_SLOTS)
    run = netsim.run(timed, controller, episodes=1 if oracle else 3, record="none")
    return 1e3 * float(np.median(run.figures["decision_time_s"]))


def main(scenarios: list[str]) -> None:
    controllers = [name + ",trained=true" * (name in TRAINED) for name in registered() if name not in LEFT_OUT]
    print(
        "| Scenario | Controller | Mbit/s | kbit/J | Violations, % | Primary Mbit/s | Worst arrival, m |"
        " Decision, ms |\n" + "|---" * 8 + "|"
    )
    for scenario in scenarios:
        found = {name: figures for name in controllers if (figures := scores(scenario, name))}
        found = {name: figures for name, figures in found.items() if name == "random" or any(figures["sum_rate_bps"])}
        if not netsim.load_scenario(scenario).surfaces:
            found.pop("no-irs", None)
        rate = "throughput_bps" if np.isfinite(found["random"]["throughput_bps"][0]) else "sum_rate_bps"
        score = rate if np.isnan(found["random"]["energy_j"][0]) else "energy_efficiency_bit_per_j"
        for rank, name in enumerate(sorted(found, key=lambda name: -np.mean(found[name][score]))):
            figures = found[name]
            cells = [
                "" if rank else f"`{scenario}`",
                f"`{name}`" + " (oracle)" * figures["oracle"],
                with_interval(figures[rate], 1e6),
                with_interval(figures["energy_efficiency_bit_per_j"], 1e3),
                with_interval(figures["pu_violation_rate"], 0.01),
                with_interval(figures["primary_rate_bps"], 1e6),
                number(round(max(figures["arrival_error_m"]), 2)),
                number(decision_ms(scenario, name, figures["oracle"]), 2),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(SIZES))
