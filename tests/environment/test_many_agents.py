import pickle
import runpy
import sys
import warnings

import gymnasium
import numpy as np
import pytest
from environment_support import ID, LINKS, SHORT, TINY, grid
from gymnasium import spaces
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test
from pettingzoo.utils import parallel_to_aec
from support import EXAMPLES, Scripted

import netsim
from netsim.control.observation import each_array
from netsim.learning.multi_agent import TeamController
from netsim.learning.rewards import AgentReward, Reward

NEAR_HOME = SHORT | {"uavs.uav.destination_m": [50, 0, 100], "uavs.uav2.destination_m": [350, -800, 120]}
CASES = {
    "crn": ("crn", SHORT),
    "two-uavs": ("two-uavs", NEAR_HOME),
    "uav-fleet": ("uav-fleet", SHORT),
    "sensing": ("sensing", {"time.duration_s": 0.4}),
    "multichannel": ("multichannel", {"time.duration_s": 0.04}),
    "d2d": ("d2d", {"time.duration_s": 0.02}),
    "grid": (grid(), {}),
    "hex-power": ("hex-power", {"time.duration_s": 0.08}),
    "commanded": (grid(association="commanded"), {}),
}


def make(case, agents="stations", view="shared", **options):
    scenario, overrides = with_view(case, view)
    return netsim.parallel_env(scenario, agents, overrides=overrides, training=False, **options)


def with_view(case, view):
    scenario, overrides = CASES[case]
    delay_s = 2 * netsim.load_scenario(scenario).time.slot_s
    return scenario, overrides | {"control.view": view} | (
        {"control.backhaul.delay_s": delay_s} if view == "delayed" else {}
    )


def policies(env):
    """Fixed ones that depend on every feature, and keep what they were shown."""
    shown = {name: [] for name in env.possible_agents}

    def policy(name, seen_space, space):
        weights = np.random.default_rng(list(name.encode())).normal(size=(*seen_space.shape, *space.shape))

        def act(seen):
            shown[name].append(seen)
            value = np.sin(seen @ weights)
            return value if isinstance(space, spaces.Box) else ((value + 1) / 2.001 * space.nvec).astype(int)

        return act

    return {x: policy(x, env.single_observation_spaces[x], env.single_action_spaces[x]) for x in shown}, shown


def play(env, policy, seed=3):
    """Each agent's rewards, and the last info."""
    seen, rewards = env.reset(seed)[0], []
    while env.agents:
        seen, reward, _, _, infos = env.step({name: policy[name](seen[name]) for name in env.agents})
        rewards.append(list(reward.values()))
    return np.array(rewards), infos[env.possible_agents[0]]


def sampling(env):
    for number, space in enumerate(env.action_spaces.values()):
        space.seed(number)
    return {name: lambda seen, space=space: space.sample() for name, space in env.action_spaces.items()}


@pytest.mark.parametrize(
    ("case", "agents", "options"),
    [
        *((case, "stations", {}) for case in CASES),
        ("two-uavs", "uavs", {"action": "discrete"}),
        ("two-uavs", "cells", {"view": "delayed", "structured": True}),
        ("commanded", "stations", {"view": "local", "action": "multi-discrete"}),
    ],
)
def test_pettingzoos_own_tests_pass(case, agents, options):
    env = make(case, agents, **options)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", module="pettingzoo.test.parallel_test")
        parallel_api_test(env)
    parallel_seed_test(lambda: pickle.loads(pickle.dumps(env)))
    with warnings.catch_warnings(action="ignore"):  # about agents' names, and unlike agents' unlike spaces
        api_test(parallel_to_aec(env), 10)
    assert env.state() in env.state_space


@pytest.mark.parametrize(
    ("case", "agents", "view", "options"),
    [
        ("crn", "stations", "shared", {"action": "multi-discrete", "guarded": True}),
        ("two-uavs", "cells", "shared", {}),
        ("two-uavs", "uavs", "delayed", {}),
        ("commanded", "stations", "local", {}),
        ("hex-power", "stations", "delayed", {"power_range_db": 30}),
    ],
)
def test_policies_run_as_a_controller_as_they_did_in_the_environment(case, agents, view, options):
    env, (scenario, overrides) = make(case, agents, view, **options), with_view(case, view)
    policy = policies(env)[0]
    info = play(env, policy)[1]
    result = netsim.run(scenario, TeamController(policy, agents, **options), seed=3, overrides=overrides)
    assert info["sum_rate_bps"] > 0
    assert result.summary["sum_rate_bps"] == info["sum_rate_bps"] == netsim.replay(result.trace).summary["sum_rate_bps"]


@pytest.mark.parametrize("view", ["local", "delayed"])
@pytest.mark.parametrize(
    ("case", "agents", "options"),
    [
        ("commanded", "stations", {}),
        ("d2d", "stations", {}),
        ("crn", "stations", {"action": "multi-discrete", "guarded": True}),
        ("two-uavs", ["uav", "uav2", "irs", ["irs2", "sbs2"], "sbs", "west", "east"], {"action": "multi-discrete"}),
        ("uav-fleet", ["uav1", "uav2", "sbs1", "sbs3"], {}),
    ],
)
def test_an_agent_sees_and_does_only_what_it_could_as_a_controller_of_its_own(case, agents, options, view):
    """The engine keeps separate controllers apart, so what differs has leaked from one agent to another."""
    env, (scenario, overrides) = make(case, agents, view, **options), with_view(case, view)
    (policy, together), (alone_policy, alone) = policies(env), policies(env)
    info = play(env, policy)[1]
    each = [TeamController(alone_policy, {name: one.devices}, **options) for name, one in env.agent.items()]
    result = netsim.run(scenario, each, seed=3, overrides=overrides, record="none")
    for name in together:
        np.testing.assert_allclose(together[name], alone[name], atol=1e-6, err_msg=name)
    assert result.summary["sum_rate_bps"] == pytest.approx(info["sum_rate_bps"])


class Postman(netsim.Node):
    def run(self):
        while True:
            yield self.slot_end()
            self.send("cell.1", "secret")
            self.send("cell", "notice")


def contents(obs):
    found = []
    each_array(found.append, obs)
    return [np.asarray(values).tolist() for values in found], [message.kind for message in obs.messages]


@pytest.mark.parametrize("view", ["local", "delayed"])
def test_functions_of_your_own_get_the_agents_view_in_every_field(view):
    def send(obs, station):
        user = np.zeros_like(obs.issued.schedule) + (obs.serving == station).argmax()
        return {"schedule": user, "beams": 0 * obs.issued.beams + 0.01 * (1 + obs.slot)}

    def observe(obs, agent):
        observed.append(contents(obs))
        return [0]

    def act(obs, choice, agent):
        acted.append(contents(obs))
        return netsim.Action(**send(obs, agent.stations[0]))

    scenario, observed, acted = grid(view=view) | {"nodes": {"post": Postman}}, [], []
    env = netsim.parallel_env(
        scenario, observation=observe, action=act, action_space=spaces.Discrete(1), training=False
    )
    observed.clear()
    play(env, sampling(env))
    spies = [Scripted(("radio",), lambda obs, station=station: send(obs, station)) for station in range(7)]
    for station, spy in enumerate(spies):
        spy.devices = (f"cell.{station}",)
    netsim.run(scenario, spies, seed=3, record="none")
    expected = [contents(spy.seen[slot]) for slot in range(6) for spy in spies]
    assert observed[:42] == acted == expected
    assert [kinds for _, kinds in expected[-7:-4]] == [["notice"], ["secret", "notice"], ["notice"]]


def test_the_state_is_global_under_any_view():
    states, seen = [], []
    for view in ("shared", "local"):
        env = make("grid", ["cell.0", "cell.1"], view, controller=Scripted(("radio",)), structured=True)
        env.reset(3)
        seen.append(env.step({name: act(None) for name, act in sampling(env).items()})[0]["cell.0"])
        states.append(env.state())
    assert all((states[0][name] == states[1][name]).all() for name in states[0])
    assert states[1]["user_freshness"].all() and seen[0]["victim_snr"].any() and not seen[1]["victim_snr"].any()


@pytest.mark.parametrize("overrides", [{}, LINKS])
def test_like_agents_have_the_same_spaces_in_a_network_of_any_size(overrides):
    envs = [netsim.parallel_env(grid(n, 2 * n, association="commanded"), overrides=overrides) for n in (7, 19)]
    for kind in ("observation_spaces", "action_spaces"):
        first, *rest = (space for env in envs for space in getattr(env, kind).values())
        assert len(rest) == 25 and all(space == first for space in rest)


def test_stations_with_fewer_users_are_padded():
    uneven = netsim.parallel_env("crn", overrides={"users.su2.count": 3}, action="multi-discrete")
    assert [len(space) for space in uneven.action_spaces.values()] == [4, 3, 3]
    assert [len(x) for x in make("crn", action="multi-discrete", max_users=4).action_spaces.values()] == [4, 4, 4]


def test_features_match_a_link_budget():
    """Free space at 2 GHz loses 78.47 dB over 100 m, and 6.02 dB more for each doubling."""
    west, east = ({"position_m": [x, 0, 1.5], "max_power_dbm": 20} for x in (0, 300))
    users = {
        name: {"station": name[:4], "positions_m": [[x, 0]], "noise_dbm": -100}
        for name, x in (("west1", 100), ("east1", 400))
    }
    scenario = TINY | {"stations": {"west": west, "east": east}, "users": users}
    env = netsim.parallel_env(scenario | {"channels": {"ground_ground": {"fading": "none"}}}, structured=True)
    env.reset(0)
    seen = env.step({name: {"user": [[[1]]], "power": [[[power]]]} for name, power in (("west", 0), ("east", -0.9))})[0]
    decibels = {name: 40 * values.ravel() for name, values in seen["west"].items()}
    for name, expected in {
        "user_snr": [41.53],
        "user_power": [40],
        "neighbour_snr": [35.51, 0, 0],
        "neighbour_power": [30, 0, 0],
        "victim_snr": [29.49, 0, 0],
        "victim_signal": [31.53, 0, 0],
    }.items():
        assert decibels[name] == pytest.approx(expected, abs=0.02), name


def test_a_uav_sees_others_ahead_and_to_its_left():
    env = make("two-uavs", "uavs", structured=True)
    seen = env.reset(0)[0]["uav2"]  # it heads west from (400, -800), and the other is at (0, 0)
    ahead, left = seen["flight_uav_place"][0, 0]
    assert ahead > 0 and left == pytest.approx(-2 * ahead) and seen["flight_uav_present"].tolist() == [[1, 0, 0]]


def test_users_take_turns_at_too_few_seats():
    crowd = TINY | {"users": {"ue": {"station": "bs", "count": 5, "area_m": {"x": [20, 90], "y": [0, 9]}}}}
    env = netsim.parallel_env(crowd, overrides={"time.duration_s": 5}, max_users=2, action="discrete")
    env.reset(0)
    served = [env.step({"bs": 8})[4]["bs"]["slot"]["rate_bps"].argmax() for _ in range(5)]
    assert served == [1, 3, 0, 2, 4]


def test_an_agent_hands_a_user_to_the_strongest_other_station():
    looks = []
    env = make("commanded", structured=True, state=lambda obs: looks.append(obs) or [0])
    env.reset(0), env.state()
    actions = {name: act(None) for name, act in sampling(env).items()}
    env.step({name: one | {"serving": 0 * one["serving"] + 1} for name, one in actions.items()}), env.state()
    before, after = looks[-2:]
    assert (after.serving == np.where(np.eye(7)[before.serving], 0, before.users.gain).argmax(-1)).all()


@pytest.mark.parametrize("many", [False, True])
def test_a_policy_picks_what_is_sensed_and_sees_the_verdict(many):
    rows, overrides = [], {"time.duration_s": 0.3}
    options = {"overrides": overrides, "structured": True, "reward": lambda slot, network: rows.append(slot) or 0}
    env = (
        netsim.parallel_env("multichannel", **options)
        if many
        else gymnasium.make(ID, scenario="multichannel", **options)
    )
    space, verdicts = env.action_space("sbs") if many else env.action_space, []
    env.reset(seed=0)
    for slot in range(30):
        action = space.sample() | {"sensing": [[1 + slot % 3]]}
        seen = env.step({"sbs": action})[0]["sbs"] if many else env.step(action)[0]
        sensed, margin = (seen[name].reshape(-1, 3)[-1] for name in ("user_sensed", "user_sensed_margin"))
        assert slot == 29 or (np.flatnonzero(sensed).tolist() == [slot % 3] and (sensed == -np.sign(margin)).all())
        verdicts.append(sensed.min() < 0)
    assert verdicts[:-1] == [rows[slot + 1]["users/active"][slot % 3] for slot in range(29)] and 0 < sum(verdicts) < 29


def test_rewards_add_up_to_the_networks_and_can_be_replaced():
    rewards = None, Reward(), "sum_rate_bps", lambda rows, network, agent: agent.stations[0], AgentReward(others=1)
    envs = [make("grid", reward=reward) for reward in rewards]
    own, team, named, mine, selfless = (play(env, sampling(env))[0] for env in envs)
    assert own.sum(1) == pytest.approx(team[:, 0]) and own.std(1).all() and (team[:, 0] == team.T).all()
    assert named == pytest.approx(team * 1e7) and (mine == np.arange(7)).all()
    assert selfless == pytest.approx(team)


def test_each_uav_pays_for_its_own_miss():
    """In 4 s straight on at 15 m/s, one ends 10 m past its destination, and the other on it."""
    returns = []
    for penalty in (0, 1):
        overrides = NEAR_HOME | {"uavs.uav2.destination_m": [340, -800, 120], "uavs.uav.start_velocity_mps": [15, 0, 0]}
        env = netsim.parallel_env(
            "two-uavs", "uavs", overrides=overrides, reward=AgentReward(arrival_penalty_per_m=penalty)
        )
        returns.append(play(env, dict.fromkeys(env.possible_agents, lambda seen: [0, 0]))[0].sum(0))
    assert returns[0] - returns[1] == pytest.approx([10, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("case", "agents", "options"), [("commanded", "stations", {}), ("two-uavs", "cells", {"action": "multi-discrete"})]
)
def test_a_batch_is_its_episodes_side_by_side(case, agents, options):
    envs, env = (make(case, agents, "delayed", num_envs=count, **options) for count in (3, None))
    policy, (scenario, overrides) = policies(env)[0], with_view(case, "delayed")
    rewards, info = play(envs, policy)
    assert envs.state() in envs.state_space and envs.reset()[0][envs.agents[0]] in envs.observation_space(
        envs.agents[0]
    )
    for episode in range(3):
        assert play(env, policy, None if episode else 3)[0] == pytest.approx(rewards[..., episode], rel=1e-2, abs=1e-3)
    for vectorised, batch in ((False, 3), (True, 3), (True, 1)):
        controller = TeamController(policy, agents, vectorised, **options)
        result = netsim.run(scenario, controller, seed=3, episodes=3, batch=batch, overrides=overrides, record="none")
        assert result.figures["sum_rate_bps"] == pytest.approx(info["sum_rate_bps"], 1e-2)


@pytest.mark.parametrize(
    ("agents", "names"),
    [
        ("cells", ["sbs", "sbs2", "west", "east"]),
        (["uav+sbs", ["west", "east"]], ["uav", "west"]),
        ({"air": ["uav", "uav2"], "ground": "west"}, ["air", "ground"]),
    ],
)
def test_agents_are_named_after_their_devices(agents, names):
    assert make("two-uavs", agents).possible_agents == names


@pytest.mark.parametrize(
    ("agents", "options", "reason"),
    [
        ("uavs", {}, "gives no agent"),
        ("station", {}, "agents must be 'stations'"),
        (["sbs3"], {}, "no commanded device named sbs3; it has pbs, sbs1, sbs2"),
        (["sbs1", ["sbs2", "sbs1"]], {}, "sbs1 is given twice"),
        ([[]], {}, "an agent must be"),
        ("stations", {"devices": "sbs1"}, "`agents` says what is controlled"),
        ("stations", {"max_users": 0}, "max_users must be a whole number"),
        ("stations", {"max_users": "all"}, "max_users must be a whole number"),
        ("stations", {"observation": "graph"}, "holds the whole network"),
        ("stations", {"state": 3}, "state must be a function"),
        ("stations", {"action": print, "action_space": {"pbs": spaces.Discrete(2)}}, "no entry for the agent sbs1"),
        ("stations", {"num_envs": 0}, "num_envs must be from 1"),
        ("stations", {"reward": AgentReward}, "must be an instance"),
    ],
)
def test_bad_arguments_are_named(agents, options, reason):
    with pytest.raises(netsim.InputError, match=reason):
        make("crn", agents, **options)


def test_a_bad_action_is_blamed_on_its_agent():
    env = make("crn")
    env.reset()
    actions = {name: act(None) for name, act in sampling(env).items()}
    for bad, reason in (([0], "sbs2: the action has shape"), (actions["sbs2"] * np.nan, "sbs2: the action holds NaN")):
        with pytest.raises(netsim.InputError, match=reason):
            env.step(actions | {"sbs2": bad})
    with pytest.raises(netsim.InputError, match="one for each of pbs, sbs1, sbs2; not those of pbs"):
        env.step({"pbs": actions["pbs"]})


def test_without_pettingzoo_the_error_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "netsim.learning.parallel", raising=False)
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    with pytest.raises(ModuleNotFoundError, match="pip install pettingzoo"):
        netsim.parallel_env("crn")


def test_the_example_runs(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["many_agents.py", "5"])
    runpy.run_path(str(EXAMPLES / "many_agents.py"), run_name="__main__")
    assert "trained: " in capsys.readouterr().out
