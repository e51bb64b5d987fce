"""Small scenarios and controllers that tests share."""

import itertools
from pathlib import Path

import numpy as np

import netsim
from netsim.network.crowd import crowds
from netsim.physics.arrays import read_only
from netsim.scenario.draws import Seeds

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"

# irs-uav cut down to a few slots, subchannels and elements
SMALL = {
    "time.duration_s": 6,
    "spectrum.subchannels": 6,
    "surfaces.irs.elements": [2, 3],
    "uavs.uav.destination_m": [80, 20, 100],
}


def one_link(**channel):
    """One antenna and one user, 100 m apart."""
    return {
        "time": {"slot_s": 1, "duration_s": 6},
        "spectrum": {"carrier_hz": 2.5e9, "bandwidth_hz": 1e6, "subchannels": 1},
        "stations": {"bs": {"position_m": [0, 0, 1.5], "max_power_dbm": 30}},
        "users": {"ue": {"station": "bs", "positions_m": [[100, 0]]}},
        "channels": {"ground_ground": channel},
    }


def network(scenario, overrides=()):
    return netsim.Network(netsim.load_scenario(scenario, overrides))


def play(scenario, controller=None, overrides=(), batch=1, **options):
    """Every slot of some evaluation episodes, on NumPy."""
    return netsim.rollout(
        scenario, controller, overrides=overrides, batch=batch, training=False, **{"device": None} | options
    )


def agrees(shares, expected):
    """Whether the 99.9% interval of a mean over episodes holds a value, and is narrow enough to mean something."""
    return abs(np.mean(shares) - expected) < 3.4 * np.std(shares, ddof=1) / len(shares) ** 0.5 < 0.02


def airs(scenario, overrides=(), episodes=1, slots=1):
    """The true channel of each slot, with the UAVs held at their starts."""
    laid_out, seeds = network(scenario, overrides), Seeds(0, range(episodes))
    source, ends_m = laid_out.channel_source(seeds), laid_out.propagation.ends_m(laid_out.start_m())
    ends_m = read_only(np.repeat(ends_m[None], episodes, 0))
    return [source.next(ends_m, crowd.position_m) for crowd in itertools.islice(crowds(laid_out, seeds), slots)]


class Scripted(netsim.Controller):
    """Returns what a function of the observation gives, and keeps every observation."""

    batched = True

    def __init__(self, controls, decide=lambda obs: {}):
        self.controls, self.decide, self.seen = controls, decide, []

    def act(self, obs):
        self.seen.append(obs)
        return netsim.Action(**self.decide(obs))


def radio(user, amplitude):
    """For Scripted: the same schedule and beams in every episode."""
    return lambda obs: {"schedule": 0 * obs.issued.schedule + user, "beams": 0 * obs.issued.beams + amplitude}
