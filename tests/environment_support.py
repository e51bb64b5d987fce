"""What the tests of the Gymnasium environments share."""

import gymnasium
import numpy as np

ID = "netsim:Network-v0"
SHORT = {"time.duration_s": 4}
SMALL = SHORT | {"spectrum.subchannels": 4, "surfaces.irs.elements": [2, 2], "uavs.uav.destination_m": [50, 0, 100]}
TINY = {
    "time": {"slot_s": 1, "duration_s": 2},
    "spectrum": {"carrier_hz": 2e9, "bandwidth_hz": 1e6, "subchannels": 1},
    "stations": {"bs": {"position_m": [0, 0, 10], "max_power_dbm": 20}},
    "users": {"ue": {"station": "bs", "positions_m": [[50, 0]]}},
}


def make(scenario="irs-uav", overrides=SMALL, **options):
    return gymnasium.make(ID, scenario=scenario, overrides=overrides, **options)


def play(env, policy, seed=0):
    """The rewards of one episode, and its last info."""
    seen, _ = env.reset(seed=seed)
    rewards, over = [], False
    while not np.all(over):
        seen, reward, over, truncated, info = env.step(policy(seen))
        assert seen in env.observation_space
        assert not np.any(truncated)
        rewards.append(reward)
    return np.array(rewards), info


def first_slot(chosen, scenario="irs-uav", overrides=SMALL, **options):
    """The true rows of the slot that one action brings about."""
    rows = []
    env = make(scenario, overrides, reward=lambda slot, network: rows.append(slot) or 0, **options)
    env.reset(seed=0)
    env.step(chosen)
    return rows[0]


def linear(env):
    """A fixed policy that depends on every feature."""
    weights = np.random.default_rng(0).normal(size=(*env.observation_space.shape, *env.action_space.shape))
    return lambda seen: np.tanh(seen @ weights / np.sqrt(len(weights)))


def grid(sites=7, users=9, view="shared", **keys):
    """Cells 100 m apart, among which fast users are handed over."""
    walkers = {"count": users, "area_m": {"x": [-120, 120], "y": [-120, 120]}}
    walkers["mobility"] = {"model": "random-walk", "max_speed_mps": 30}
    return {
        "time": {"slot_s": 1, "duration_s": 6},
        "spectrum": {"carrier_hz": 2e9, "bandwidth_hz": 1e6, "subchannels": 2},
        "stations": {"cell": {"layout": {"hex": sites, "spacing_m": 100}, "antennas": 2, "max_power_dbm": 20}},
        "users": {"ue": {"station": "cell", **walkers, **keys}},
        "channels": {"ground_ground": {"fading": "redrawn", "path_loss": {"exponent": 4}}},
        "control": {"view": view} | ({"backhaul": {"delay_s": 2}} if view == "delayed" else {}),
    }


LINKS = {"stations.cell.layers": "all", "stations.cell.max_power_dbm": None, "stations.cell.max_link_power_dbm": 10}
