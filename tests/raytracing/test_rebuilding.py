"""Channels from a file of paths. None of this needs Sionna."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from images import LIGHT_MPS, WAVELENGTH_M, flight, rays, street, traced
from support import Scripted, airs, network, play

import netsim
from netsim.scenario import shipped

OFFSETS_HZ = np.array([-4e6, 0, 4e6])


def exact(laid_out, from_m, to_m, sender, receiver=None):
    """[D, the receiver's ports, the sender's], from the images at these very places."""
    propagation, total = laid_out.propagation, 0

    def response(end, way):
        if end is None:
            return np.ones(1)
        cosine = way @ propagation.normal[end]
        pattern = np.pi * max(cosine, 0) if end >= propagation.stations else 1
        return pattern**0.5 * np.exp(
            2j * np.pi / WAVELENGTH_M * propagation.offset_m[propagation.end_of_port == end] @ way
        )

    for gain, length_m, leaves, arrives in rays(from_m, to_m):
        spectrum = gain * np.exp(-2j * np.pi * OFFSETS_HZ * length_m / LIGHT_MPS)
        total = total + np.einsum("d,n,a->dna", spectrum, response(receiver, arrives), response(sender, leaves))
    return total


@pytest.mark.parametrize("scenario", [street(), flight()], ids=["walk", "flight"])
def test_between_traced_points_the_channel_is_that_of_the_mirror_images(scenario):
    setting = np.exp(1j * np.arange(24.0) ** 2)
    fixed = Scripted(("surface",), lambda obs: {"coefficients": 0 * obs.issued.coefficients + setting})
    laid_out = network(traced(scenario))
    with netsim.open_trace(netsim.run(laid_out, fixed, episodes=2, batch=2, record="channels").trace) as trace:
        users_m, found = trace.read("users/position_m"), trace.read("channels/effective")
        stations_m = trace.read("uavs/position_m")[:, :, 0] if laid_out.uavs else np.full((2, 4, 3), [0, 0, 10.0])
    wall_m = np.array([20, 15, 5.0])
    for episode, slot, user in np.ndindex(users_m.shape[:3]):
        station_m, user_m = stations_m[episode, slot], users_m[episode, slot, user]
        onward, incident = exact(laid_out, wall_m, user_m, 1), exact(laid_out, station_m, wall_m, 0, 1)
        reflected = ((onward * setting) @ incident)[:, 0]
        left = found[episode, slot, 0, user] - exact(laid_out, station_m, user_m, 0)[:, 0]
        assert np.linalg.norm(left - reflected) < 0.03 * np.linalg.norm(reflected)


@pytest.mark.parametrize("element", [{}, {"pattern": "isotropic", "gain_dbi": 2, "spacing": 0.3}])
def test_a_lone_line_of_sight_gives_the_free_space_model_with_its_patterns_and_gains(element):
    """The paths are traced before the arrays are resized, turned and given patterns."""
    scenario = street()
    scenario["stations"]["bs"]["position_m"], scenario["surfaces"]["irs"]["position_m"] = [-300, 0, 60], [20, 200, 40]
    scenario["stations"]["other"] = {"position_m": [0, -300, 20], "max_power_dbm": 0}
    scenario["surfaces"]["second"] = {"position_m": [300, 9, 9], "normal": [-1, 0, 0], "elements": 2}
    changes = {
        "stations.bs": {"antennas": [3, 2], "pattern": "sector", "tilt_deg": 25, "normal": [1, 1, 0], "gain_dbi": 3},
        "surfaces.irs": {"elements": [4, 3], "normal": [-1, -2, 0], "element": element},
        "users.ue": {"gain_dbi": -2, "count": 3},
    }
    (model,) = airs(scenario, changes)
    (rebuilt,) = airs(traced(scenario, [()]), changes)
    assert rebuilt.gain == pytest.approx(model.gain, rel=1e-4, abs=0)
    assert (rebuilt.los_share == 1).all()
    for ours, theirs in [
        (rebuilt.channel.taps[:, :, 1], model.channel.taps[:, :, 0]),
        (rebuilt.channel.incident[:, :, 1], model.channel.incident),
    ]:
        assert (abs(ours - theirs) <= 0.02 * abs(theirs)).all()


@pytest.mark.parametrize("placing", [{"placement_seed": 2}, {"mobility": "random-walk"}])
def test_portable_stations_stand_or_walk_as_users_do(placing):
    vans = {"count": 2, "area_m": {"x": [-9, -4], "y": [0, 3]}, "max_power_dbm": 20} | placing
    scenario = street() | {"stations": {"bs": vans}, "users": {"ue": {"station": "bs", "positions_m": [[12, 3]]}}}
    scenario["spectrum"]["subchannels"], scenario["surfaces"]["irs"]["elements"] = 1, 1
    found = []
    for source in (scenario, traced(scenario, [()])):
        with netsim.open_trace(netsim.run(source, Scripted(("surface",)), record="channels").trace) as trace:
            found.append(trace.read("channels/effective"))
    assert found[1] == pytest.approx(found[0], rel=3e-4, abs=0)


def test_a_star_passes_traced_paths_to_users_behind_it():
    scenario = street()
    scenario["users"]["seated"]["positions_m"], scenario["stations"]["bs"]["position_m"] = [[30, 40]], [-200, -200, 10]
    star = {"surfaces.irs": {"mode": "star", "elements": [2, 2]}}
    (model,), (rebuilt,) = airs(scenario, star), airs(traced(scenario, [()]), star)
    assert rebuilt.gain == pytest.approx(model.gain, rel=1e-3, abs=0)
    assert rebuilt.channel.onward()[0, 2, 1, 0, 4:].all()
    assert rebuilt.channel.onward()[:, :, 1] == pytest.approx(model.channel.onward()[:, :, 1], rel=0.05, abs=0)
    assert rebuilt.channel.incident[:, :, 1] == pytest.approx(model.channel.incident, rel=0.05, abs=0)


def test_a_trace_replays_without_the_file_and_links_may_have_no_path(cli):
    for bounces in ([], [()]):
        result = netsim.run(traced(street(), bounces), "greedy", episodes=2)
        Path("paths.h5").unlink()
        assert (result.summary["sum_rate_bps"] > 0) == bool(bounces)
        netsim.replay(result.trace, verify=True)
        with netsim.open_trace(result.trace) as trace:
            assert "seated.0" in trace["channels"].path_name.values
        assert cli("export", result.trace, "-o", "run.mat", "--force").status == 0


def test_a_movement_file_is_traced_only_where_it_goes():
    Path("walk.csv").write_text("id,time,x,y\na,0,10,0\na,2,30,12\n")
    scenario = street() | {"users": {"ue": {"station": "bs", "movement": "walk.csv"}}}
    scenario = traced(scenario)
    with h5py.File("paths.h5") as file:
        assert np.count_nonzero(file["in_cell"][()] >= 0) < 0.25 * len(file["in_cell"])
    assert netsim.run(scenario, record="none").summary["sum_rate_bps"] > 0
    Path("walk.csv").write_text("id,time,x,y\na,0,10,8\na,2,22,0\n")
    with pytest.raises(netsim.InputError, match=r"ue.a has come to \[10, 8, 1.5\].*off the grid.*movement file"):
        netsim.run(scenario, record="none")


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("stations.bs.position_m=[0, 0.5, 10]", "bs is [0, 0.5, 10], but paths.h5 has it at [0, 0, 10]"),
        ("surfaces.irs.position_m=[20, 15, 6]", "irs is [20, 15, 6], but paths.h5 has it at [20, 15, 5]"),
        ("spectrum.carrier_hz=2.4e9", "is 2.4 GHz, but paths.h5 was traced at 3 GHz"),
        ("stations.new={position_m: [1, 1, 1], max_power_dbm: 0}", "nothing of this name; it has bs, irs, ue, seated"),
        ("users.ue.area_m.x=[24, 32]", "[32, 4, 1.5], but that is off the grid of paths.h5, which covers x 24 to 30"),
        ("users.ue.height_m=2", "which covers x 24 to 30, y 0 to 4, z 1.5 m"),
        ("users.seated.positions_m=[[12, 3], [13, 3]]", "holds only 1 of this group"),
        ("users.seated.mobility=random-walk", "but paths.h5 has it at [12, 3, 1.5]"),
    ],
)
def test_a_scenario_that_no_longer_matches_exits_2_saying_what_differs(cli, setting, reason):
    Path("street.yaml").write_text(json.dumps(traced(street())))
    outcome = cli("run", "street.yaml", "--set", setting)
    assert (outcome.status, reason in outcome.err) == (2, True), outcome.err


def test_a_uav_that_leaves_its_grid_stops_the_run():
    scenario = traced(flight(), flight_area_m=(-2, 0, 0, 2))
    with pytest.raises(netsim.InputError, match=r"bs has come to \[1\.7, 0\.6, 30\].*x -2 to 0.*--flight-area"):
        netsim.run(scenario, Scripted(("flight",)), episodes=2, batch=2)


@pytest.mark.parametrize(
    ("scenario", "setting", "reason"),
    [
        (flight(), "users.ue.mobility=random-walk", "needs one fixed end, but bs and ue both move"),
        (flight(), "users.ue.placement_seed=null", "fixed only if they have positions_m or a placement_seed"),
        (flight(), "surfaces.irs={position_m: null, mount: uav}", "bs and irs both move"),
        (street(), "users.seated.mobility=random-walk", "they can walk anywhere"),
        (street(), "users.ue.area_m={x: [0, 1e5], y: [0, 1e5]}", "use a wider spacing"),
    ],
)
def test_what_cannot_be_traced_is_refused(cli, scenario, setting, reason):
    Path("mine.yaml").write_text(json.dumps(scenario))
    outcome = cli("raytrace", "mine.yaml", "--scene", "simple_street_canyon", "--set", setting)
    assert (outcome.status, reason in outcome.err) == (2, True), outcome.err


def _huge(file, name):
    file.create_dataset(name, (2**40,), "c8", chunks=(1024,))


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("format_version", lambda old: old + 1, "format version is 2, and this netsim reads 1"),
        ("gain", lambda old: old * np.nan, "gain holds a NaN"),
        ("gain", lambda old: old[1:], "delay_s is float32 of shape"),
        ("gain", lambda old: h5py.ExternalLink("other.h5", "gain"), "no dataset gain"),
        ("gain", None, "it claims 8,192 GiB"),
        ("delay_s", lambda old: -old, "delay_s is out of range"),
        ("in_cell", lambda old: old + 1, "does not add up"),
        ("points", lambda old: old + (old > 1), "does not cover each point"),
        ("points", lambda old: old + 1, "a grid at both ends"),
        ("link_sites", lambda old: old + 1, "link_sites is out of range"),
        ("site_of_name", lambda old: old * 0.5, "site_of_name is float64"),
    ],
)
def test_a_damaged_file_is_refused(name, change, reason):
    scenario = traced(street())
    with h5py.File("paths.h5", "a") as file:
        old = file.pop(name)[()]
        file.__setitem__(name, change(old)) if change else _huge(file, name)
    with pytest.raises(netsim.InputError, match=rf"paths\.h5.*{reason}"):
        network(scenario)


def test_a_truncated_file_is_refused():
    scenario = traced(street())
    Path("paths.h5").write_bytes(Path("paths.h5").read_bytes()[:5000])
    with pytest.raises(netsim.InputError, match=r"paths\.h5: cannot be"):
        network(scenario)


def test_gradients_in_the_coefficients_match_finite_differences():
    scenario = traced(street())

    def rate(angle_rad):
        coefficients = torch.exp(1j * angle_rad * torch.arange(24.0))

        def decide(obs):
            sent = {"schedule": 0 * obs.issued.schedule, "beams": 0 * obs.issued.beams + 0.05}
            return sent | {"coefficients": 0 * obs.issued.coefficients + coefficients}

        return play(scenario, Scripted(("surface", "radio"), decide), device="cpu")["users/rate_bps"].sum()

    angle_rad = torch.tensor(0.4, requires_grad=True)
    rate(angle_rad).backward()
    with torch.no_grad():
        slope = (rate(angle_rad + 5e-3) - rate(angle_rad - 5e-3)) / 1e-2
    assert angle_rad.grad.item() == pytest.approx(slope.item(), rel=0.05)
    assert abs(slope) > 0


def test_on_canyon_the_surface_serves_users_who_have_no_line_of_sight():
    assert (shipped()["canyon"].parent / "paths" / "canyon.h5").stat().st_size < 2e6
    (truth,) = airs("canyon", episodes=8)
    assert (truth.los_share[:, :4, 1] == 0).all()
    assert (truth.los_share[:, :4, 2] > 0.3).all()
    both = [{"time.duration_s": 0.05} | change for change in ({}, {"surfaces.wall": None})]
    served, left = (netsim.run("canyon", overrides=one, episodes=8, batch=8, record="none").summary for one in both)
    assert served["sum_rate_bps"] > 1.1 * left["sum_rate_bps"]
