"""The cost of a ray-traced slot over a statistical one of the same size, in CPU time, under `greedy`."""

import time
from typing import Any

from common import Timer, best_s

import netsim

SIZES: dict[str, dict[str, Any]] = {
    "`canyon`: 6 users, 4 antennas, 256 elements, 8 subchannels": {},
    "no surface": {"surfaces.wall": None},
    "1,024 elements": {"surfaces.wall.elements": [32, 32]},
    "22 users": {"users.hidden.count": 20},
    "32 subchannels": {"spectrum.subchannels": 32},
    "those three together": {"surfaces.wall.elements": [32, 32], "users.hidden.count": 20, "spectrum.subchannels": 32},
}
MODELS: dict[str, dict[str, Any]] = {
    "Rician fading on 8 taps": {"fading": "redrawn", "rician_k_db": 6, "taps": {"count": 8}},
    "a line of sight alone": {},
}


def cpu_timer(overrides: dict[str, Any], batch: int) -> Timer:
    """Seconds a slot of a whole `netsim.run` call."""
    network = netsim.Network(
        netsim.load_scenario("canyon", {"time.duration_s": 0.5 if batch == 1 else 0.125} | overrides)
    )

    def timer() -> float:
        started_s = time.process_time()
        netsim.run(network, "greedy", episodes=batch, batch=batch, record="none")
        return (time.process_time() - started_s) / (batch * network.slots)

    return timer


def main() -> None:
    print(f"| Size | Batch | Traced, slots/s | {' | '.join(f'Cost over {name}' for name in MODELS)} |")
    print("| --- " * (3 + len(MODELS)) + "|")
    for index, (name, size) in enumerate(SIZES.items()):
        drawn = [size | {"channels.file": None, "channels.ground_ground": model} for model in MODELS.values()]
        for batch in (1, 16) if index == 0 else (1,):
            traced_s, *drawn_s = best_s(*(cpu_timer(one, batch) for one in (size, *drawn)), repeats=4)
            print(f"| {name} | {batch} | {1 / traced_s:,.0f} | {' | '.join(f'{traced_s / s:.1f}' for s in drawn_s)} |")


if __name__ == "__main__":
    main()
