import gymnasium
import numpy as np
import pytest
from environment_support import ID, SHORT, SMALL, TINY, first_slot, make, play
from gymnasium import spaces

import netsim
from netsim.learning.coding import PolicyController

NORTH = SMALL | {"uavs.uav.start_velocity_mps": [0, 10, 0], "uavs.uav.destination_m": None}


def power_w(rows):
    return (abs(rows["radio/beams"]) ** 2).sum(-1)


@pytest.mark.parametrize(("power", "dbm"), [(-1, -20), (0, 0), (0.5, 10), (1, 20)])
def test_the_whole_range_of_power_in_decibels_counts(power, dbm):
    rows = first_slot([power, 1], TINY, (), power_range_db=40)
    assert 10 * np.log10(power_w(rows).item()) + 30 == pytest.approx(dbm, abs=1e-4)


def test_powers_in_decibels_are_scaled_down_together():
    rows = first_slot([1, 0.5, 1, 1], TINY, {"spectrum.subchannels": 2}, power_range_db=40)
    np.testing.assert_allclose(power_w(rows).ravel(), [0.1 / 1.1, 0.01 / 1.1], rtol=1e-5)
    assert rows["control/cuts"] == 0


def test_each_user_picks_a_subchannel_and_a_level():
    assert make("crn-crowded", SHORT, devices="sbs1", action="discrete").action_space == spaces.Discrete(16**2)
    rows = first_slot(16 * (1 + 3 * 4 + 2) + (1 + 3 * 1), "crn-crowded", SHORT, devices="sbs1", action="discrete")
    assert rows["radio/schedule"][1, :, 0].tolist() == [-1, 5, -1, -1, 4]
    np.testing.assert_allclose(10 * np.log10(power_w(rows)[1, [1, 4], 0]) + 30, [3, 23], atol=1e-4)


@pytest.mark.parametrize(("layers", "served"), [(1, [4]), (2, [4, 5])])
def test_users_who_pick_one_subchannel_fill_its_layers(layers, served):
    overrides = SHORT | {"stations.sbs1.layers": layers, "stations.sbs1.antennas": layers}
    rows = first_slot([1, 2], "crn-crowded", overrides, devices="sbs1", action="multi-discrete")
    assert rows["radio/schedule"][1, 0].tolist() == served


def test_each_transmission_picks_a_user_and_a_level_and_gets_a_matched_beam():
    rows = first_slot([5, 0, 0, 1, 4 + 2, 16], overrides=NORTH, action="multi-discrete")
    np.testing.assert_allclose(rows["uavs/acceleration_mps2"], [[5 / 2**0.5, 5 / 2**0.5, 0]])  # ahead and right
    assert rows["radio/schedule"][1, :, 0].tolist() == [-1, 0, 1, 3]
    np.testing.assert_allclose(power_w(rows)[1, :, 0], np.array([0, 1, 2, 4]) / 16, rtol=1e-5)
    channel, beam = rows["channels/effective"][1, 3, 3], rows["radio/beams"][1, 3, 0]
    assert abs(channel @ beam) == pytest.approx(np.linalg.norm(channel) * np.linalg.norm(beam), rel=1e-4)


def test_a_surface_favours_the_user_that_it_picks():
    overrides = SMALL | {"spectrum.subchannels": 1, "surfaces.irs.elements": [8, 8], "users.pu.count": 1}
    overrides |= {"channels.air_ground.fading": "none"}
    each = [first_slot(user, overrides=overrides, controls="surface", action="discrete") for user in range(4)]
    gains = np.array([np.linalg.norm(rows["channels/effective"][1, :4, 0], axis=-1) for rows in each])
    assert gains.argmax(0).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(("chosen", "action"), [([0, 0, -1, 1], None), (4, "discrete")])
def test_a_policy_can_be_a_jammer(chosen, action):
    jammer = {"role": "jammer", "position_m": [60, 0, 10], "max_power_dbm": 20}
    rows = first_slot(chosen, TINY, {"spectrum.subchannels": 2, "stations.jam": jammer}, devices="jam", action=action)
    np.testing.assert_allclose(power_w(rows)[1, :, 0], [0, 0.05], rtol=1e-5)


def turn(obs, chosen):
    return {"acceleration": [[0, {0: 0, 1: 0.4}[chosen["left"]]]]}


def eastwards(obs, chosen):
    return netsim.Action(acceleration_mps2=[[float(chosen), 0, 0]])


OWN = [
    ({"action": turn, "action_space": spaces.Dict(left=spaces.Discrete(2))}, {"left": np.array(1)}),
    ({"action": lambda obs, chosen: [0, 0.2 * chosen], "action_space": spaces.Discrete(3)}, 2),
    ({"action": eastwards, "action_space": spaces.Discrete(5, start=-2)}, -2),
]


@pytest.mark.parametrize(("options", "chosen"), OWN)
def test_a_decoder_may_return_any_form_of_action(options, chosen):
    rows = first_slot(chosen, overrides=NORTH, controls="flight", **options)
    np.testing.assert_allclose(rows["uavs/acceleration_mps2"], [[-2, 0, 0]], atol=1e-9)


def sweeping(space):
    """A fixed policy that goes through some of a space's actions as the mission goes on."""
    space.seed(0)
    actions = [space.sample() for _ in range(4)]
    return lambda seen: actions[round(4 * seen["time_left"].item()) - 1]


@pytest.mark.parametrize(
    "options",
    [
        {"action": "discrete", "controls": "flight+surface"},
        {"action": "multi-discrete", "power_range_db": 30, "guarded": True},
        {"power_range_db": 30, "guarded": {"arrival": False}},
        OWN[0][0] | {"controls": "flight"},
    ],
)
def test_every_option_gives_the_same_episode_alone_in_a_batch_and_as_a_controller(options):
    options = options | {"structured": True}
    env = make(training=False, **options)
    policy = sweeping(env.action_space)
    alone = play(env, policy, seed=3)[1]

    def for_both(seen):
        batch = gymnasium.vector.utils.create_empty_array(env.action_space, 2)
        each = [policy({"time_left": left}) for left in seen["time_left"]]
        return gymnasium.vector.utils.concatenate(env.action_space, each, batch)

    together = play(gymnasium.make_vec(ID, 2, overrides=SMALL, training=False, **options), for_both, seed=3)[1]
    run = netsim.run("irs-uav", PolicyController(policy, **options), seed=3, episodes=2, batch=2, overrides=SMALL)
    for name in ("sum_rate_bps", "energy_j", "pu_violation_rate"):
        assert together[name][0] == pytest.approx(alone[name], rel=1e-4)
        np.testing.assert_allclose(run.figures[name], together[name], rtol=1e-4)


def test_the_guards_protect_and_arrive():
    def flown(guarded):
        overrides = SMALL | {"time.duration_s": 10, "uavs.uav.destination_m": [120, 0, 100]}
        info = play(make(overrides=overrides, guarded=guarded), lambda seen: np.full(46, 0.5))[1]
        return info["pu_violation_rate"] == 0, info["arrival_error_m"] < 5

    assert [flown(one) for one in (False, True, {"protection": False})] == [(False, False), (True, True), (False, True)]


@pytest.mark.parametrize(
    ("options", "chosen", "reason"),
    [
        ({"action": "discreet"}, None, "action must be a function or 'discrete' or 'multi-discrete'"),
        ({"action": turn}, None, "needs `action_space`"),
        ({"action_space": spaces.Discrete(2)}, None, "goes with a function"),
        ({"action": turn, "action_space": 2}, None, "must be a Gymnasium space"),
        ({"action": "discrete"}, None, r"about 10\^6 values"),
        ({"power_range_db": -40}, None, "positive number of decibels"),
        ({"power_range_db": 40, "controls": "flight"}, None, "has no effect"),
        ({"guarded": {"rsik": 0.1}}, None, "guarded has no option rsik"),
        ({"gaurded": True}, None, "gaurded is not an option"),
        ({"action": "discrete", "controls": "flight"}, 9, r"must be in Discrete\(9\)"),
        ({"action": "discrete", "controls": "flight"}, 0.5, r"must be in Discrete\(9\)"),
        (OWN[1][0] | {"controls": "flight"}, 3, r"must be in Discrete\(3\)"),
        (OWN[1][0], 1, "must return a netsim.Action or a continuous action"),
    ],
)
def test_bad_options_and_actions_are_named(options, chosen, reason):
    with pytest.raises(netsim.InputError, match=reason):
        play(make(**options), lambda seen: chosen)
