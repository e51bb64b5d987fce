"""Slots a second on one thread, beside Sionna on the same work. It prints the table of docs/speed.md."""

import subprocess
import sys
import tempfile

from common import best_s, in_new_process, many_cells, slot_timer, timed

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
        sionna_s, *own_s = best_s(
            timed(lambda batch=batch, calls=calls: [sionna.slot(batch) for _ in range(calls)]),
            *(slot_timer("mu-miso", "rzf", episodes, batch, trace) for trace in (True, False)),
        )
        other = batch * calls / sionna_s
        names = f"`mu-miso`, batch of {batch}, with events and trace", "the same with `--record none`"
        for name, slot_s in zip(names, own_s, strict=True):
            row(name, f"{1 / slot_s:,.0f} slots/s, {1 / slot_s / other:.1f} times Sionna's {other:,.0f}")


def main() -> None:
    row("Work", "Result")
    row("---", "---")
    traced_s, bare_s, *batched_s, crn_s = best_s(
        *(slot_timer("irs-uav", "random", 50, 1, trace) for trace in (True, False)),
        *(slot_timer("irs-uav", "random", 128, batch, True) for batch in (32, 128)),
        slot_timer("crn", "random", 1024, 1024, False),
    )
    row("`irs-uav` under `random`, alone, with trace", f"{1 / traced_s:,.0f} slots/s")
    row("the same with `--record none`", f"{1 / bare_s:,.0f} slots/s, so the trace takes {1 - bare_s / traced_s:.0%}")
    for batch, slot_s in zip((32, 128), batched_s, strict=True):
        row(f"`irs-uav` under `random`, batch of {batch}, with trace", f"{1 / slot_s:,.0f} slots/s")
    row("`crn` under `random`, batch of 1,024, `--record none`", f"{1 / crn_s:,.0f} slots/s")
    for controller in ("random", "greedy"):
        speed, memory_mb = in_new_process(many_cells(50, 1000, 64, 20), controller)
        row(
            f"1,000 users in 50 cells, 64 subchannels, `{controller}`, with trace",
            f"{speed:,.1f} slots/s, {memory_mb:,.0f} MB",
        )
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "netsim", "run", "irs-uav"]
        (whole_s,) = best_s(timed(lambda: subprocess.run(command, cwd=folder, capture_output=True, check=True)))
        row("`netsim run irs-uav`, start to exit", f"{whole_s:.2f} s")
    against_sionna()


if __name__ == "__main__":
    main()
