"""Slots a second on one thread, beside Sionna on the same work. It prints the table of docs/speed.md."""

import subprocess
import sys
import tempfile

from common import best_s, in_new_process, many_cells, slots_per_s

import netsim
from netsim.running import interval


def row(work: str, result: str) -> None:
    print(f"| {work} | {result} |", flush=True)


def against_sionna() -> None:
    import torch
    from sionna_side import MuMiso

    sionna = MuMiso()
    theirs = interval(torch.cat([sionna.slot(64) for _ in range(30)]).numpy())
    ours = interval(netsim.run("mu-miso", episodes=64, batch=64, record="none").figures["sum_rate_bps"])
    if abs(ours[0] - theirs[0]) > 2 * (ours[1] + theirs[1]):
        sys.exit(f"the mean rates differ, so this is not the same work: {ours} here, {theirs} in Sionna")
    row(
        "`mu-miso`, mean rate",
        f"{ours[0] / 1e6:.1f} ± {ours[1] / 1e6:.1f} Mbit/s; Sionna {theirs[0] / 1e6:.1f} ± {theirs[1] / 1e6:.1f}",
    )
    for batch, calls, episodes in ((1, 200, 10), (64, 10, 64)):
        other = batch * calls / best_s(lambda batch=batch, calls=calls: [sionna.slot(batch) for _ in range(calls)])
        speed = slots_per_s("mu-miso", "rzf", episodes, batch, trace=True)
        row(
            f"`mu-miso`, batch of {batch}, with events and trace",
            f"{speed:,.0f} slots/s, {speed / other:.1f} times Sionna's {other:,.0f}",
        )


def main() -> None:
    row("Work", "Result")
    row("---", "---")
    traced, bare = (slots_per_s("irs-uav", "random", 50, 1, trace) for trace in (True, False))
    row("`irs-uav` under `random`, alone, with trace", f"{traced:,.0f} slots/s")
    row("the same with `--record none`", f"{bare:,.0f} slots/s, so the trace takes {1 - traced / bare:.0%} of a run")
    for batch in (32, 128):
        speed = slots_per_s("irs-uav", "random", 128, batch, True)
        row(f"`irs-uav` under `random`, batch of {batch}, with trace", f"{speed:,.0f} slots/s")
    row(
        "`crn` under `random`, batch of 1,024, `--record none`",
        f"{slots_per_s('crn', 'random', 1024, 1024, False):,.0f} slots/s",
    )
    for controller in ("random", "greedy"):
        speed, memory_mb = in_new_process(many_cells(50, 1000, 64, 20), controller)
        row(
            f"1,000 users in 50 cells, 64 subchannels, `{controller}`, with trace",
            f"{speed:,.1f} slots/s, {memory_mb:,.0f} MB",
        )
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "netsim", "run", "irs-uav"]
        row(
            "`netsim run irs-uav`, start to exit",
            f"{best_s(lambda: subprocess.run(command, cwd=folder, capture_output=True, check=True)):.2f} s",
        )
    against_sionna()


if __name__ == "__main__":
    main()
