import gymnasium
import numpy as np
import pytest
from environment_support import ID, SHORT, SMALL, make
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

import netsim
from netsim.learning.coding import PolicyController

TYPED = spaces.Dict(
    slot=spaces.Discrete(4),
    pair=spaces.Tuple([spaces.MultiBinary(8), spaces.Box(0, 2**53, (1,), np.int64)]),
    place=spaces.Box(-1e4, 1e4, (3,), np.float64),
)


def typed(obs):
    return {"slot": obs.slot, "pair": (obs.users.active, [2**40 + 1]), "place": obs.uavs.position_m[0]}


def test_an_observation_keeps_the_types_of_its_space():
    options = {"controls": "flight", "observation": typed, "observation_space": TYPED}
    env, envs, given = make(**options), gymnasium.make_vec(ID, 2, overrides=SMALL, **options), []
    netsim.run("irs-uav", PolicyController(lambda seen: given.append(seen) or [0, 0], **options), overrides=SMALL)
    assert env.observation_space is TYPED
    assert envs.reset()[0] in envs.observation_space
    for seen in (env.reset()[0], given[0]):
        assert seen in TYPED
        assert (seen["pair"][0].dtype, seen["place"].dtype, seen["pair"][1][0]) == (np.int8, np.float64, 2**40 + 1)


@pytest.mark.parametrize(
    ("seen", "space", "reason"),
    [
        ({"slot": 0}, TYPED, "must be a dict of"),
        ({"a": [1, 2]}, spaces.Dict(a=spaces.Box(0, 1, (3,))), r"observation's a has shape \(2,\)"),
        ([0.5], spaces.Box(0, 9, (1,), np.int64), "holds numbers that"),
        ([300], spaces.Box(0, 255, (1,), np.uint8), "holds numbers that"),
        (4, spaces.Discrete(4), "must be in Discrete"),
        ([np.nan], None, "NaN"),
    ],
)
def test_an_observation_outside_its_space_is_named(seen, space, reason):
    with pytest.raises(netsim.InputError, match=reason):
        make(observation=lambda obs: seen, observation_space=space)


def after_one_step(**options):
    """Primary users are 0 to 3. User 4 has subchannel 0 and user 6 has subchannel 0, both at 23 dBm."""
    rows = []
    overrides = SHORT | {"csi.interference": True}
    env = make("crn-crowded", overrides, action="multi-discrete", reward=lambda x, _: rows.append(x) or 0, **options)
    env.reset(seed=0)
    return env, env.step([0, 0, 0, 0, 3, 0, 3, 0])[0], rows[0]


def test_interference_is_a_feature_where_reports_hold_it():
    assert "radio_total_interference" not in make("crn-crowded", SHORT, structured=True).observation_space.keys()  # noqa: SIM118
    env, seen, rows = after_one_step(structured=True)
    ratio = rows["radio/secondary_interference_w"][1, 0, 0] / env.unwrapped.network.users.noise_w[4]
    assert seen["radio_total_interference"][4].tolist() == pytest.approx([np.log10(1 + ratio) / 4, 0, 0, 0, 0])


def test_the_graph_joins_each_station_to_each_user_both_ways():
    env, graph, rows = after_one_step(observation="graph")
    check_env(env.unwrapped, skip_render_check=True)
    assert graph["edge_index"].dtype == np.int64
    assert graph["x"][:, :5].sum(0).tolist() == [8, 3, 0, 5, 6]
    edges = dict(zip(map(tuple, graph["edge_index"].T.tolist()), graph["edge_attr"], strict=True))
    assert len(edges) == 2 * 3 * 8
    assert edges[9, 4][:2].tolist() == [1, 1] and edges[4, 9][:2].tolist() == [0, 1] and edges[10, 4][1] == 0
    snr, scheduled, interference = edges[10, 4][3:].reshape(3, 5)
    assert edges[9, 4][8:13].tolist() == [1, 0, 0, 0, 0] and not scheduled.any()
    assert interference[0] == pytest.approx(snr[0], abs=0.01)  # an equal share is the top level, and users move
    sinr = (10 ** (4 * edges[9, 4][3]) - 1) / 10 ** (4 * interference[0])
    assert sinr == pytest.approx(rows["radio/sinr"][1, 0, 0], rel=0.1)


def test_a_graph_follows_the_uav_in_a_batch():
    envs = gymnasium.make_vec(ID, 2, overrides=SMALL, controls="flight", observation="graph")
    envs.reset(seed=0)
    graph = envs.step([[1, 0], [-1, 0]])[0]
    assert graph in envs.observation_space
    np.testing.assert_allclose(graph["x"][:, -3:, 9], [[0, 1, 1], [0, 0.5, 0.5]])  # pbs, then sbs and irs on board
