"""Violations and rate of `greedy` under late reports. It prints the table of docs/controllers.md."""

import netsim
from netsim.report.tables import with_interval

REPORTS = {"20 ms late, 30% lost": {"delay_s": 0.02, "loss": 0.3}}


def figures(controller: str, csi: dict) -> dict:
    return netsim.run("irs-uav-stale", controller, overrides={"csi": csi}, episodes=10, batch=10, record="none").figures


if __name__ == "__main__":
    immediate_bps = figures("greedy", {"delay_s": 0, "error_db": None})["sum_rate_bps"]
    print("| Reports | Controller | Violations, % | Rate, % of immediate and exact reports' |\n|---|---|---|---|")
    for reports, csi in REPORTS.items():
        for controller in ("greedy", "greedy,margin=false"):
            late = figures(controller, csi)
            scores = (
                with_interval(values, 0.01)
                for values in (late["pu_violation_rate"], late["sum_rate_bps"] / immediate_bps)
            )
            print(f"| {reports} | `{controller}` | {' | '.join(scores)} |", flush=True)
