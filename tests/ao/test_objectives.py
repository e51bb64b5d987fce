from functools import cache

import numpy as np
import pytest
from scipy.optimize import linprog, minimize
from support import EXAMPLES

import netsim
from netsim_agents.optimisers.objectives import OBJECTIVES, Objective

EFFICIENCY = "energy_efficiency_bit_per_j"
SMALL = (
    "spectrum={subchannels: 8, bandwidth_hz: 1.25e6}",
    "surfaces.irs.elements=[4, 4]",
    "time.duration_s=12",
    "uavs.uav.destination_m=[150, 0, 100]",
)
PLANNERS = ["mpc", "ao,rounds=1,flights=1,phase_steps=3"]
VIP = "users.vip={station: sbs, positions_m: [[0, -60]], noise_figure_db: 20, weight: %s}"


@cache
def outcome(controller, *overrides):
    """The summary, and each user's mean rate."""
    result = netsim.run("irs-uav", controller, seed=3, overrides=[*SMALL, *overrides], output="run.h5", force=True)
    with netsim.open_trace(result.trace) as trace:
        rate_bps = trace.read("users/rate_bps", 0).mean(0)
    assert (result.summary["completed"], result.summary["pu_violation_rate"]) == (1, 0)
    return result.summary, rate_bps


@pytest.mark.parametrize("name", ["min-rate", "fair"])
def test_the_balanced_value_matches_a_general_solver(name):
    network = netsim.Network(netsim.load_scenario(EXAMPLES / "max_min.yaml", ["users.users.count=3"]))
    rng, objective = np.random.default_rng(0), Objective(network, name)
    bits, earlier = rng.uniform(1e3, 9e3, (12, 3)) * [1, 2, 0.5], np.array([4e3, 0, 1e3])
    objective.weight = weight = np.array([1, 0.5, 0.25])
    gets, spans = np.hstack([np.diag(row) for row in bits]), np.kron(np.eye(12), np.ones(3))
    if name == "min-rate":
        limits = np.block([[-gets, weight[:, None]], [spans, np.zeros((12, 1))]])
        best = -linprog([0] * 36 + [-1], limits, [*earlier, *np.ones(12)]).fun
    else:
        whole = {"type": "ineq", "fun": lambda shares: 1 - spans @ shares}
        cost = lambda shares: -weight @ np.log(gets @ shares + earlier + 1e-9) / weight.sum()  # noqa: E731
        best = np.exp(-minimize(cost, np.full(36, 1 / 3), bounds=[(0, 1)] * 36, constraints=whole, tol=1e-9).fun)
    objective.balance(bits, earlier)
    assert objective.by_span(bits, earlier).sum() == pytest.approx(best, rel=5e-3)


@pytest.mark.parametrize("planner", PLANNERS)
def test_each_objective_wins_on_its_own_figure(planner):
    figures = []
    for name in OBJECTIVES:
        summary, rate_bps = outcome(f"{planner},objective={name}")
        figures.append([summary[EFFICIENCY], summary["sum_rate_bps"], summary["min_rate_bps"], rate_bps[:4].prod()])
    assert np.argmax(figures, 0).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("planner", PLANNERS)
def test_a_weak_user_is_served_for_its_weight(planner):
    assert outcome(planner, VIP % 1)[1][-1] < 0.5 * outcome(planner, VIP % 4)[1][-1]
    rate_bps = outcome(f"{planner},objective=min-rate", VIP % 2)[1]
    assert rate_bps[-1] == pytest.approx(2 * rate_bps[:4].mean(), rel=0.15)


@pytest.mark.parametrize("planner", PLANNERS)
def test_several_layers_are_used(planner):
    layers = "stations.sbs.layers=4"
    own = outcome(planner, layers)[0][EFFICIENCY]
    assert own > outcome("wmmse", layers)[0][EFFICIENCY] > 1.2 * outcome(planner)[0][EFFICIENCY]


def test_the_least_rate_of_wu_zeng_and_zhang():
    summary = netsim.run(EXAMPLES / "max_min.yaml", "mpc,objective=min-rate", seed=3, record="none").summary
    assert summary["completed"] == 1
    assert 1.58 < summary["min_rate_bps"] / 1e6 < np.log2(1001) / 6


@pytest.mark.parametrize("planner", ["mpc", "ao"])
def test_an_unknown_objective_is_refused(cli, planner):
    refusal = cli("run", "irs-uav", "-c", f"{planner},objective=most", "--record", "none")
    assert refusal.status == 2
    assert "one of efficiency, sum-rate, min-rate, fair" in refusal.err
