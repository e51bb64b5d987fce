"""`d3qn-sac,preset=paper` on its own reward (eq. 26), beside its untrained network, `random` and `greedy`.

python benchmarks/d3qn_paper.py [FOLDER]

Without a training folder it takes the shipped weights.
"""

import sys

import common  # noqa: F401  (one thread)

import netsim
from netsim.control import load_controller
from netsim.report.tables import with_interval
from netsim_agents.learners.d3qn_sac.paper.reward import mean_reward
from netsim_agents.learners.d3qn_sac.paper.settings import Settings

EPISODES = 50
FIGURES = {"pu_violation_rate": 0.01, "arrival_error_m": 1}


def main(trained: str = "d3qn-sac,preset=paper,trained=true") -> None:
    network, first = netsim.Network(netsim.load_scenario("irs-uav")), None
    print("| | Reward a slot | Paired lead of the first | Violations, % | Miss, m |\n" + "|---" * 5 + "|")
    for name in (trained, "d3qn-sac,preset=paper,seed=1", "random", "greedy", f"{trained},guard=true"):
        controller = load_controller(name)
        if hasattr(controller, "form_for"):
            controller = controller.form_for(network)
        rollout = netsim.rollout(network, controller, batch=EPISODES, device=None, training=False)
        reward = mean_reward(Settings(), network, rollout, getattr(controller, "charged", []))
        first = reward if first is None else first
        cells = [with_interval(x, 1) for x in (reward, first - reward)]
        cells += [with_interval(rollout.summary[figure], scale) for figure, scale in FIGURES.items()]
        print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:2])
