"""Every built-in controller on every shipped scenario that it fits. It prints the table of docs/results.md.

python benchmarks/controllers.py [SCENARIO ...]

Scores and trained policies are kept under results/controllers, so that it resumes; delete that folder to start afresh.
Decision times are measured on every call, with episodes run one at a time.
"""

import json
import sys
from pathlib import Path

import common  # noqa: F401  (one thread)
import numpy as np

import netsim
from netsim.control import registered
from netsim.learning.training import train
from netsim.report.tables import number, with_interval

FOLDER = Path("results/controllers")
TIMED_SLOTS = 20
# Episodes, and slots where drops matter more than long walks.
SIZES = {
    "irs-uav": (50, None),
    "irs-uav-relay": (20, None),
    "irs-uav-stale": (8, 100),
    "two-uavs": (10, None),
    "urban": (5, None),
    "crn": (500, 2),
    "crn-crowded": (500, 2),
    "crn-multi": (200, 2),
    "crn-city": (20, 2),
    "mu-miso": (10, 10),
}
TRAINED = ("d3qn-sac", "d3qn-sac,actions=compact", "gcn-pg", "mlp-pg", "cnn-pg")
TRAINED_ON = {"d3qn": ("irs-uav", "irs-uav-relay"), "pg": ("crn", "crn-crowded", "crn-multi")}
TRAINING = {"d3qn": {"steps": 20, "eval_episodes": 16, "eval_every": 5}, "pg": {"steps": 300}}


def shortened(scenario: str, slots: int | None) -> netsim.Scenario:
    slot_s = netsim.load_scenario(scenario).time.slot_s
    return netsim.load_scenario(scenario, {"time.duration_s": slots * slot_s} if slots else {})


def source(scenario: str, controller: str) -> str:
    """What to run: the name, or the folder of a policy trained for this scenario."""
    if controller not in TRAINED:
        return controller
    family = "d3qn" if controller.startswith("d3qn") else "pg"
    if scenario not in TRAINED_ON[family]:
        raise netsim.InputError("not trained here")
    folder = FOLDER / scenario / controller.replace(",actions=", "-")
    if not (folder / "best.pt").exists() or not json.loads((folder / "training.json").read_text())["spent"]["finished"]:
        train(shortened(scenario, SIZES[scenario][1]), controller, folder, seed=1, resume=True, **TRAINING[family])
    return str(folder)


def scores(scenario: str, controller: str) -> dict | None:
    path = FOLDER / scenario / f"{controller}.json"
    if not path.exists():
        episodes, slots = SIZES[scenario]
        try:
            run = netsim.run(
                shortened(scenario, slots), source(scenario, controller), episodes=episodes, batch=50, record="none"
            )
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
    run = netsim.run(timed, source(scenario, controller), episodes=1 if oracle else 3, record="none")
    return 1e3 * float(np.median(run.figures["decision_time_s"]))


def main(scenarios: list[str]) -> None:
    controllers = [name for name in registered() if name not in (*TRAINED, "guarded")] + list(TRAINED)
    print(
        "| Scenario | Controller | Mbit/s | kbit/J | Violations, % | Worst arrival, m | Decision, ms |\n"
        + "|---" * 7
        + "|"
    )
    for scenario in scenarios:
        found = {name: figures for name in controllers if (figures := scores(scenario, name))}
        rate = "throughput_bps" if scenario == "urban" else "sum_rate_bps"
        score = rate if np.isnan(found["random"]["energy_j"][0]) else "energy_efficiency_bit_per_j"
        for rank, name in enumerate(sorted(found, key=lambda name: -np.mean(found[name][score]))):
            figures = found[name]
            cells = [
                "" if rank else f"`{scenario}`",
                f"`{name}`" + " (oracle)" * figures["oracle"],
                with_interval(figures[rate], 1e6),
                with_interval(figures["energy_efficiency_bit_per_j"], 1e3),
                with_interval(figures["pu_violation_rate"], 0.01),
                number(round(max(figures["arrival_error_m"]), 2)),
                number(decision_ms(scenario, name, figures["oracle"]), 2),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(SIZES))
