import numpy as np
import pytest
from environment_support import LINKS, first_slot, grid, make, play

import netsim
from netsim.learning.coding import PolicyController
from netsim.learning.offline import transitions


def recording(scenario, **options):
    rows = []
    return make(scenario, {}, reward=lambda slot, network: rows.append(slot) or 0, **options), rows


@pytest.mark.parametrize(
    ("keys", "action"), [({}, None), ({}, "multi-discrete"), ({"max_subchannels": 1}, "multi-discrete")]
)
def test_no_action_is_spent_on_a_user_of_another_station(keys, action):
    env = make(grid(**keys), {}, action=action)
    env.action_space.seed(0)
    info = play(env, lambda seen: env.action_space.sample())[1]
    assert info["handovers"] > 0 and info["sum_rate_bps"] > 0 and info["cuts"] == 0


def test_features_and_graph_say_who_serves_whom():
    (named, rows), graph = recording(grid(), structured=True), make(grid(), {}, observation="graph")
    seen, edges = named.reset(seed=0)[0], graph.reset(seed=0)[0]["edge_attr"]
    for _ in range(6):
        stations, own = seen["user_station"].argmax(-1), edges[:, 1].reshape(2, 7, 9)
        seen = named.step(named.action_space.sample())[0]
        edges = graph.step(graph.action_space.sample())[0]["edge_attr"]
        assert (stations == rows[-1]["users/serving"]).all() and (own.argmax(1) == stations).all()
    assert (rows[0]["users/serving"] != rows[-1]["users/serving"]).any()


def test_a_policy_hands_users_over():
    env, rows = recording(grid(association="commanded"), structured=True)
    env.reset(seed=0)
    orders = np.array([0, 0, 7, 6, 5, 4, 3, 2, 1])
    for _ in range(2):
        env.step(env.action_space.sample() | {"serving": orders})
    before, after = (slot["users/serving"] for slot in rows)
    assert after.tolist() == [*before[:2], 6, 5, 4, 3, 2, 1, 0]
    with pytest.raises(netsim.InputError, match="serving must be 0 for no order"):
        env.step(env.action_space.sample() | {"serving": orders + 1})


@pytest.mark.parametrize("overrides", [{}, LINKS])
@pytest.mark.parametrize("action", [None, "multi-discrete"])
def test_recorded_orders_are_encoded_as_the_actions_that_repeat_them(action, overrides):
    scenario = netsim.load_scenario(grid(association="commanded"), overrides)
    space = make(scenario, {}, action=action).action_space
    space.seed(0)
    first = netsim.run(scenario, PolicyController(lambda seen: space.sample(), action=action))
    data = transitions(first.trace, action=action)
    chosen = iter(data.actions)
    second = netsim.run(scenario, PolicyController(lambda seen: next(chosen), action=action))
    assert first.summary["handovers"] > 20
    assert (transitions(second.trace, action=action).commands.serving == data.commands.serving).all()
    assert second.summary["sum_rate_bps"] == pytest.approx(first.summary["sum_rate_bps"], 1e-3)


@pytest.mark.parametrize(("action", "chosen"), [(None, 0), ("multi-discrete", 2)])
def test_with_all_layers_a_policy_chooses_only_each_links_power(action, chosen):
    space = make(grid(), LINKS, action=action).action_space
    rows = first_slot(np.full(space.shape, chosen), grid(), LINKS, action=action)
    schedule, power_w = rows["radio/schedule"], (abs(rows["radio/beams"]) ** 2).sum(-1)
    assert sorted(schedule[schedule >= 0]) == sorted(2 * [*range(9)]) and power_w[schedule >= 0] == pytest.approx(0.005)
