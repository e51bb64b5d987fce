import copy
import dataclasses
from functools import cache

import numpy as np
import pytest
import torch

import netsim
from netsim.learning import Task
from netsim.learning.checkpoint import load_checkpoint, save_checkpoint
from netsim.learning.training import train
from netsim_agents.learners.gnn.agent import WEIGHTS, Gnn
from netsim_agents.learners.gnn.graph import Graph, next_turn
from netsim_agents.learners.gnn.learner import GnnLearner
from netsim_agents.learners.gnn.policy import logits
from netsim_agents.rules.allocation import Allocation
from netsim_agents.rules.link_gains import LinkGains

ONE_SLOT = {"time.duration_s": 1}
FADING = {"channels.ground_ground": {"fading": "redrawn", "shadowing_db": 6, "taps": {"profile": "tdl-c"}}}


def rates(scenario, controller, episodes, overrides=ONE_SLOT):
    result = netsim.run(scenario, controller, episodes=episodes, batch=episodes, overrides=overrides, record="none")
    assert not result.summary["pu_violation_rate"]
    assert not result.summary["cuts"]
    return result.figures["sum_rate_bps"]


@pytest.mark.parametrize("scenario", ["crn-crowded", "crn-multi"])
def test_the_shipped_weights_come_within_two_percent_of_the_optimum_and_pass_greedy(scenario):
    best, greedy, learned = (rates(scenario, name, 200) for name in ("optimum", "greedy", "gnn"))
    assert learned.mean() >= max(0.98 * best.mean(), greedy.mean())
    assert (learned <= best * (1 + 1e-5)).all()


def test_they_pass_greedy_in_a_city_that_they_never_saw():
    assert rates("crn-city", "gnn,samples=1", 24).mean() > rates("crn-city", "greedy", 24).mean()


def test_they_are_small_and_named_in_traces():
    assert netsim.load_controller("gnn").files == (WEIGHTS,)
    assert WEIGHTS.stat().st_size < 2e6


def test_more_samples_never_lose_and_sometimes_gain():
    one, many = (rates("crn-crowded", f"gnn,samples={count}", 100) for count in (1, 8))
    assert (many >= one * (1 - 1e-6)).all()
    assert many.mean() > one.mean()


@cache
def problem():
    """A network of three users a cell, and eight drops of it with fading."""

    class Listening(Gnn):
        def act(self, obs):
            self.gains = LinkGains.of(self._guard, obs, self._guard.forecaster(obs))
            return netsim.Action()

    controller = Listening()
    more = {"users.su1.count": 3, "users.su2.count": 3}
    netsim.rollout("crn-crowded", controller, batch=8, device=None, overrides=ONE_SLOT | FADING | more)
    return controller, controller.gains


def test_renumbering_users_cells_and_blocks_renumbers_the_allocation():
    controller, gains = problem()
    station, block = np.array([0, 2, 1]), np.array([3, 0, 4, 2, 1])
    user = np.array([2, 0, 3, 1, 9, 7, 8, 5, 6, 4])  # the two cells swap, and each cell's users are shuffled
    tables = (x[:, user][..., block] for x in (gains.noise_and_interference_w, gains.budget_w))
    shuffled = LinkGains(gains.gain[:, station][:, :, user][..., block], *tables, gains.wanting[:, user])
    (holder, power_w), (new_holder, new_power_w) = controller.best(gains, 0), controller.best(shuffled, 0)
    assert (holder[:, 1:] >= 0).sum() > 30
    assert np.array_equal(np.append(user, -1)[new_holder], holder[:, station][..., block])
    assert np.array_equal(new_power_w, power_w[:, station][..., block])


def test_listing_users_in_another_order_changes_no_ones_rate():
    rng = np.random.default_rng(0)
    corners = {"pu": (0, 250), "su1": (500, 0), "su2": (500, 500)}
    places = {name: rng.uniform(0, 500, (4, 2)) + corner for name, corner in corners.items()}

    def user_rates(step):
        listed = {
            f"users.{name}": {"positions_m": xy[::step].tolist(), "count": None, "area_m": None, "mobility": None}
            for name, xy in places.items()
        }
        out = netsim.rollout("crn-crowded", "gnn", device=None, overrides=ONE_SLOT | listed)
        return out["users/rate_bps"].reshape(3, 4)[:, ::step]

    assert user_rates(-1) == pytest.approx(user_rates(1), rel=1e-5)


def test_numpy_and_torch_give_the_same_logits_and_edges_count():
    controller, gains = problem()
    network, layers = controller.setup.network, load_checkpoint(WEIGHTS)
    allocation = Allocation(network, np.arange(3), gains)
    allocation.open()
    graph = next_turn(allocation, network.users.weight).graph
    plain = logits({name: layer.numpy() for name, layer in layers.items()}, graph)
    twice = Graph.joined([graph, graph], "cpu")
    assert logits(layers, twice).numpy() == pytest.approx(np.tile(plain, (2, 1)), abs=1e-3)
    for edges in ("rivals", "holders"):
        cut = dataclasses.replace(twice, **{edges: 0 * getattr(twice, edges)})
        assert abs(logits(layers, cut) - logits(layers, twice)).max() > 0.1


@pytest.mark.parametrize(
    "changes",
    [
        {},
        FADING,
        {"users.pu.protection": {"max_interference_dbm": -110}},
        {"stations.pbs": {"policy": "matched", "power_levels_dbm": [], "max_power_dbm": 40}},
        {"stations.sbs1.max_power_dbm": 20, "stations.sbs2.power_levels_dbm": [10], "users.su1.weight": 4},
        {"users.su1.activity": {"mean_on_s": 1, "mean_off_s": 1}, "users.su2.count": 0},
        {"spectrum.subchannels": 1, "users.pu.count": 0},
    ],
)
def test_masks_keep_protection_whatever_the_weights(changes):
    torch.manual_seed(0)
    wild = {name: torch.randn_like(layer) / 4 for name, layer in load_checkpoint(WEIGHTS).items()}
    assert rates("crn-crowded", Gnn(wild), 20, ONE_SLOT | changes).mean() > 0


def test_it_runs_alone_in_a_batch_and_on_torch_alike():
    short = {"time.duration_s": 3} | FADING
    batch = rates("crn-crowded", "gnn", 4, short)
    alone = netsim.run("crn-crowded", "gnn", episodes=4, overrides=short, record="none").figures["sum_rate_bps"]
    on_torch = netsim.rollout("crn-crowded", "gnn", batch=4, overrides=short, training=False).summary["sum_rate_bps"]
    assert alone == pytest.approx(batch, rel=1e-5)
    assert on_torch.numpy() == pytest.approx(batch, rel=1e-4)


def test_it_can_take_the_levelled_stations_of_a_mixed_network():
    short = ONE_SLOT | {"uavs.uav.destination_m": None, "uavs.uav2.destination_m": None}
    assert rates("two-uavs", "gnn,devices=west+east", 2, short).mean() > 0


def test_training_starts_at_greedy_and_improves_on_it():
    train("crn-crowded", "gnn,links=32", "trained", steps=60, overrides=ONE_SLOT, eval_episodes=0)
    untrained = load_checkpoint("trained/latest.pt")
    untrained["score"] *= 0
    greedy = rates("crn-crowded", "greedy", 300).mean()
    assert rates("crn-crowded", Gnn(untrained, samples=1), 300).mean() == pytest.approx(greedy, rel=1e-5)
    assert rates("crn-crowded", "trained,samples=1", 300).mean() > 1.005 * greedy


def test_a_restored_learner_goes_on_exactly():
    networks = [netsim.Network(netsim.load_scenario("crn-crowded", ONE_SLOT))]
    task, first, second = Task(networks, 0, "cpu", np.random.default_rng(0)), GnnLearner(), GnnLearner()
    first.start(task)
    second.start(task)
    first.step(task)
    second.restore(copy.deepcopy(first.state()))
    assert second.step(copy.deepcopy(task)) == first.step(task)
    assert all(torch.equal(layer, second.weights()[name]) for name, layer in first.weights().items())


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["run", "irs-uav", "-c", "gnn"], "sbs has no power_levels_dbm"),
        (["train", "irs-uav", "-c", "gnn", "-o", "out"], "sbs has no power_levels_dbm"),
        (["run", "crn", "-c", "gnn,devices=pbs"], "no secondary station"),
        (["run", "crn", "-c", "gnn,samples=0"], "samples"),
        (["run", "crn", "-c", "gnn,weights=odd.pt"], "do not fit"),
        (["train", "crn", "-c", "gnn,samples=1", "-o", "out"], "samples"),
    ],
)
def test_bad_input_is_explained(cli, tmp_path, arguments, reason):
    save_checkpoint(tmp_path / "odd.pt", "gnn", {"score": torch.zeros(3, 1)})
    outcome = cli(*arguments)
    assert outcome.status == 2
    assert reason in outcome.err
