"""Decision time against network size for gnn, greedy and optimum, on one thread.

Run `python benchmarks/decision_time.py`. The networks are crn-crowded, and parts of crn-city with as many primary
users as cells and 1.25 blocks a cell. It takes under a minute.
"""

import time

from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

import netsim

CONTROLLERS = ("greedy", "gnn,samples=1", "gnn", "optimum")
CELLS = (6, 11, 7, 10, 2, 15, 3, 14, 5, 12, 8, 9, 1, 16, 4, 13)  # crn-city's, from the centre outwards
SLOTS, EPISODES = 4, 3


class Timed(netsim.Controller):
    """Adds up the wall and CPU time of another controller's decisions."""

    controls = ("radio",)
    batched = True

    def __init__(self, name: str) -> None:
        self.inner = netsim.load_controller(name)
        self.wall_s = self.cpu_s = 0.0
        self.decisions = 0

    def reset(self, setup: netsim.Setup) -> None:
        self.inner.setup = setup
        self.inner.reset(setup)

    def act(self, obs: netsim.Observation) -> netsim.Action:
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        action = self.inner.act(obs)
        if obs.slot:  # the first decision may import a solver
            self.wall_s += time.perf_counter() - wall_s
            self.cpu_s += time.process_time() - cpu_s
            self.decisions += 1
        return action


def city(cells: int) -> netsim.Network:
    blocks = cells + -(-cells // 4)
    changes = {"spectrum": {"subchannels": blocks, "bandwidth_hz": blocks * 180e3}, "users.pu.count": cells}
    changes |= {key: None for cell in CELLS[cells:] for key in (f"stations.sbs{cell}", f"users.su{cell}")}
    return netsim.Network(netsim.load_scenario("crn-city", changes | {"time.duration_s": SLOTS}))


def timing(network: netsim.Network, name: str) -> str:
    timed = Timed(name)
    # Small networks decide so fast that the CPU clock needs more decisions.
    episodes = EPISODES * (5 if len(network.users) < 16 else 1)
    try:
        netsim.run(network, timed, episodes=episodes, record="none")
    except netsim.InputError:
        return "refused"
    return f"{timed.wall_s / timed.decisions * 1e3:.1f} ({timed.cpu_s / timed.decisions * 1e3:.1f})"


def main() -> None:
    crowded = netsim.Network(netsim.load_scenario("crn-crowded", {"time.duration_s": SLOTS}))
    table = Table("Cells", "Users", "Blocks", *CONTROLLERS, title="Milliseconds a decision: wall (CPU)", box=None)
    for network in (crowded, *map(city, (2, 3, 4, 8, 16))):
        sizes = len(network.stations) - 1, len(network.users), network.subchannels
        table.add_row(*map(str, sizes), *(timing(network, name) for name in CONTROLLERS))
    Console(width=120).print(table)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
