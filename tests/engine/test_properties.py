"""What must hold for any scenario, tried on generated ones."""

import h5py
import numpy as np
import pytest
from support import SMALL, play

import netsim


def audit(path):
    """Rates, limits and motion, worked out again from the trace alone."""
    with h5py.File(path) as trace:
        for episode, slots in enumerate(trace["slots_done"]):
            schedule, beams, channels, rate_bps = (
                trace[name][episode, :slots]
                for name in ("radio/schedule", "radio/beams", "channels/effective", "users/rate_bps")
            )
            again_bps = np.zeros_like(rate_bps)
            for t, s, d, layer in np.argwhere(schedule >= 0):
                user = schedule[t, s, d, layer]
                assert trace["users/station"][user] == s
                heard_w = abs(np.einsum("sa,sla->sl", channels[t, :, user, d].astype(complex), beams[t, :, d])) ** 2
                signal_w, heard_w[s, layer] = heard_w[s, layer], 0
                again_bps[t, user] += np.log1p(signal_w / (heard_w.sum() + trace["users/noise_w"][user])) / np.log(2)
            again_bps *= trace.attrs["subchannel_hz"] * trace.attrs["data_fraction"]
            np.testing.assert_allclose(rate_bps, again_bps, rtol=1e-3, atol=1e-6 * again_bps.max(initial=0) + 1e-9)
            power_w = (abs(beams) ** 2).sum(-1)
            assert np.isfinite(rate_bps).all() and (rate_bps >= 0).all()
            assert not power_w[schedule < 0].any()
            assert (power_w.sum((2, 3)) <= trace["stations/max_power_w"][:] * 1.0001).all()
            if "surfaces" in trace:
                assert (abs(trace["surfaces/coefficients"][episode]) <= 1.0001).all()
            if "uavs" in trace:
                q, v, a = (
                    trace[f"uavs/{name}"][episode, :slots]
                    for name in ("position_m", "velocity_mps", "acceleration_mps2")
                )
                np.testing.assert_allclose(np.diff(q, axis=0), v[:-1] * trace.attrs["slot_s"], atol=1e-9)
                np.testing.assert_allclose(np.diff(v, axis=0), a[:-1] * trace.attrs["slot_s"], atol=1e-9)
                assert (np.linalg.norm(v, axis=-1) <= 20.0001).all() and (np.linalg.norm(a, axis=-1) <= 5.0001).all()


def holds_everything(scenario, controller, overrides=()):
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        result = netsim.run(scenario, controller, overrides=overrides, episodes=2, batch=2, record="channels")
    audit(result.trace)
    alone = netsim.run(scenario, controller, overrides=overrides, episodes=2, record="none")
    replayed = netsim.replay(result.trace, verify=True)
    for name in result.figures.keys() - {"decision_time_s"}:
        for other in (alone, replayed):
            np.testing.assert_allclose(other.figures[name], result.figures[name], rtol=1e-4, atol=1e-6, err_msg=name)
    return result.summary


def generated(seed):
    rng = np.random.default_rng(seed)

    def one(*options):
        return options[rng.integers(len(options))]

    def place():
        return [*rng.uniform(-300, 300, 2).tolist(), one(1.5, 25)]

    masts = [{"model": "uma"}, {"model": "umi"}]
    drawn = [{"model": "al-hourani", "state": state} for state in ("random", "nlos")]

    def link(flying=False):
        return {
            "path_loss": one(
                {"exponent": 2.5}, {"exponent": 3.5}, *(drawn if flying else masts), {"model": "al-hourani"}
            ),
            "fading": one("none", "fixed", "redrawn", "jakes"),
            "shadowing_db": one(None, 6),
            "rician_k_db": one(None, 8),
            "taps": one({"count": 1}, {"count": 3}, {"profile": "tdl-d"}),
        }

    def delivery():
        return one({}, {}, {"delay_s": 0.7}, {"loss": 0.3}, {"delay_s": 0.5, "jitter_s": 1})

    wing = {"start_velocity_mps": [8, 0, 0], "min_speed_mps": 3}
    uavs = {
        f"uav{v}": {
            "start_m": [90 * v, 0, 80],
            "altitude_m": one(None, [70, 90]),
            "destination_m": one(None, [90 * v + 12, 0, 80]),
        }
        | one(wing, {"airframe": {"model": "rotary-wing"}, "battery_j": one(None, 300)})
        for v in range(one(0, 1, 2))
    }

    def site(**fixed):
        return one({"position_m": place(), **fixed}, *({"mount": name} for name in uavs))

    stations, users = {}, {}
    for s in range(one(1, 2, 3, 4)):
        role, policy = one("primary", "secondary", "secondary"), one("commanded", "commanded", "matched")
        levels = one([], [0, 20]) if policy == "commanded" else []
        policy = policy if role == "primary" else "commanded"
        stations[f"bs{s}"] = site() | {
            "role": role,
            "policy": policy,
            "antennas": one(1, 2, [2, 2]),
            "layers": one(1, 1, 2),
            "max_power_dbm": one(23, 33),
            "power_levels_dbm": levels,
        }
        users[f"ue{s}"] = {
            "station": f"bs{s}",
            "count": one(1, 2, 3) if s == 0 else one(0, 1, 3),
            "area_m": {"x": [-300, 300], "y": [-300, 300]},
            "mobility": {"model": one("static", "random-walk", "random-waypoint", "gauss-markov")},
            "traffic": one({}, {}, {"model": "poisson", "rate_bps": 1e5}),
            "activity": one(None, None, {"mean_on_s": 1, "mean_off_s": 1}),
            "max_subchannels": one(None, 1, 2),
            "protection": one({"max_interference_dbm": -95}, {"min_sinr_db": 0}) if role == "primary" else {},
        }
    hardware = [{}, {"phase_bits": 1}, {"amplitude": {}}, {"switching_s": 0.2}]
    return {
        "time": {"slot_s": 0.5, "duration_s": 2.5, "control_s": one(0, 0.1)},
        "spectrum": {"carrier_hz": 2e9, "bandwidth_hz": 1e6, "subchannels": one(3, 4, 5)},
        "uavs": uavs,
        "stations": stations,
        "users": users,
        "surfaces": {
            f"irs{r}": site(normal=[0, 1, 0]) | {"elements": one(1, [2, 3])} | one(*hardware)
            for r in range(one(0, 1, 2))
        },
        "channels": {"air_ground": link(flying=True), "ground_ground": link()},
        "csi": delivery() | one({}, {}, {"error_db": -15}, {"period_s": 1}),
        "commands": delivery(),
        "control": {"radio": one({}, {}, {"period_s": 1}, {"latency_s": 0.1})},
        "precision": one("single", "single", "double"),
    }


@pytest.mark.parametrize("controller", ["random", "greedy"])
@pytest.mark.parametrize("seed", range(30))
def test_generated_scenarios(seed, controller):
    scenario = generated(seed)
    if all(station["policy"] == "matched" for station in scenario["stations"].values()):
        controller = None
    holds_everything(scenario, controller)


@pytest.mark.parametrize("controller", ["random", "greedy"])
@pytest.mark.parametrize("seed", range(100, 115))
def test_with_fresh_reports_secondary_stations_cause_no_violation(seed, controller):
    scenario = generated(seed) | {"csi": {}, "commands": {}, "control": {}}
    scenario["stations"]["sbs"] = {"position_m": [0, 50, 10], "max_power_dbm": 30, "antennas": 2}
    scenario["stations"]["pbs"] = {"position_m": [0, 0, 10], "max_power_dbm": 30, "role": "primary"}
    for group in scenario["users"].values():
        group["protection"] = {"max_interference_dbm": -100} if group["protection"] else {}
    scenario["users"]["su"] = {"station": "sbs", "positions_m": [[0, 80]]}
    scenario["users"]["pu"] = {"station": "pbs", "positions_m": [[9, 0]], "protection": {"max_interference_dbm": -100}}
    for surface in scenario["surfaces"].values():
        surface.pop("switching_s", None)
    assert not play(scenario, controller, batch=4).summary["pu_violation_rate"].any()


def sized(antennas, elements, users, subchannels):
    return SMALL | {
        "stations.sbs.antennas": antennas,
        "stations.pbs.antennas": antennas,
        "surfaces.irs.elements": elements,
        "users.su.count": users,
        "users.pu.count": 1,
        "spectrum.subchannels": subchannels,
    }


EDGES = {
    "all sizes differ": sized(3, 5, 6, 11),
    "one antenna": sized(1, 5, 6, 11),
    "one element": sized(3, 1, 6, 11),
    "one user": sized(3, 5, 1, 11),
    "one subchannel": sized(3, 5, 6, 1),
    "one of each": sized(1, 1, 1, 1),
    "below the UAV": SMALL
    | {"users.su": {"count": None, "positions_m": [[0, 0], [0, 0, 100]], "mobility": {"model": "static"}}},
    "on a station": SMALL
    | {"users.pu": {"count": None, "positions_m": [[200, -400, 25]], "mobility": {"model": "static"}}},
    "no power": SMALL | {"stations.sbs.max_power_dbm": -200},
    "no secondary users": SMALL | {"users.su.count": 0},
    "no primary users": SMALL | {"users.pu.count": 0},
    "every report lost": SMALL | {"csi.loss": 1},
    "every command lost": SMALL | {"commands.loss": 1},
    "a delay past the end": SMALL | {"csi.delay_s": 100},
}


@pytest.mark.parametrize("controller", ["random", "greedy"])
@pytest.mark.parametrize("edge", EDGES)
def test_edge_cases(edge, controller):
    summary = holds_everything("irs-uav", controller, EDGES[edge])
    assert not summary["pu_violation_rate"]
    silent = edge.startswith(("no power", "no secondary", "every", "a delay"))
    assert (summary["sum_rate_bps"] < 1) == silent


def test_relabelling_users_changes_nothing_else():
    def run(names, order):
        scenario = netsim.load_scenario("crn-crowded", {"time.duration_s": 1}).model_dump(
            mode="json", exclude_none=True
        )
        groups = list(scenario["users"].values())
        for index, group in enumerate(groups):
            corner = np.array([group["area_m"]["x"][0], group["area_m"]["y"][0]])
            points = corner + np.random.default_rng(index).uniform(0, 500, (group["count"], 2))
            group["positions_m"] = points[::order].tolist()
        scenario["users"] = dict(list(zip(names, groups, strict=True))[::order])
        return play(scenario, "greedy")["users/rate_bps"][0, 0][::order]

    np.testing.assert_allclose(run("abc", 1), run("zyx", -1), rtol=1e-5)
