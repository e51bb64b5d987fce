import json
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import torch
from support import Scripted, network, radio

import netsim
from netsim.errors import InputError
from netsim.learning.evaluation import Evaluation
from netsim.network import imported
from netsim.scenario.draws import Seeds


def gaussian(*shape, gain_db=0.0, seed=0):
    parts = np.random.default_rng([seed, *shape]).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1]) * (10 ** (gain_db / 20) / np.sqrt(2))


ARRAYS = {
    "direct": gaussian(12, 2, 3, 4, 2, gain_db=-100),
    "incident": gaussian(12, 2, 1, 4, 6, 2, gain_db=-55),
    "reflected": gaussian(12, 1, 3, 4, 6, gain_db=-55),
}


def scenario(path="channels.npz", **file):
    return {
        "time": {"slot_s": 1, "duration_s": 4},
        "spectrum": {"carrier_hz": 2e9, "bandwidth_hz": 1e6, "subchannels": 4},
        "stations": {
            "pbs": {"role": "primary", "antennas": 2, "max_power_dbm": 30, "policy": "matched"},
            "sbs": {"antennas": 2, "max_power_dbm": 30},
        },
        "surfaces": {"irs": {"elements": 6}},
        "users": {
            "pu": {"station": "pbs", "count": 1, "protection": {"max_interference_dbm": -90}},
            "su": {"station": "sbs", "count": 2},
        },
        "channels": {"file": {"path": path} | file},
    }


def recorded(source, controller=None, **options):
    result = netsim.run(source, controller, record="channels", **options)
    with netsim.open_trace(result.trace) as trace:
        return result, trace.read("channels/effective"), trace.read("surfaces/coefficients")


def by_definition(arrays, coefficients):
    """[E, T, S, U, D, A]"""
    shapes = {name: (12, *values.shape[1:]) for name, values in ARRAYS.items()}
    direct, incident, reflected = (np.broadcast_to(arrays[name], shapes[name]) for name in shapes)
    flat = coefficients.reshape(12, 1, 6)
    return (direct + np.einsum("trudn,trn,tsrdna->tsuda", reflected, flat, incident)).reshape(3, 4, 2, 3, 4, 2)


def save_matlab_73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            pairs = np.empty(values.T.shape, [("real", "f8"), ("imag", "f8")])
            pairs["real"], pairs["imag"] = values.T.real, values.T.imag
            file.create_dataset(name, data=pairs).attrs["MATLAB_class"] = np.bytes_("double")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


SAVERS = {
    "plain.npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "fortran.npz": lambda path, arrays: np.savez(path, **{k: np.asfortranarray(x, ">c16") for k, x in arrays.items()}),
    "plain.h5": save_hdf5,
    "v5.mat": scipy.io.savemat,
    "v7.mat": lambda path, arrays: scipy.io.savemat(path, arrays, do_compression=True),
    "v73.mat": save_matlab_73,
}


@pytest.mark.parametrize("path", SAVERS)
def test_every_format_gives_the_stated_channel_and_replays_without_the_file(path, monkeypatch):
    monkeypatch.setattr(imported, "_PIECE_BYTES", 5000)  # so that an episode takes several pieces
    SAVERS[path](path, ARRAYS)
    result, channels, coefficients = recorded(scenario(path), episodes=3, batch=2)
    assert np.allclose(channels, by_definition(ARRAYS, coefficients), 1e-4, 1e-10)
    assert result.summary["pu_violation_rate"] == 0 and result.summary["sum_rate_bps"] > 0
    Path(path).unlink()
    netsim.replay(result.trace, verify=True)
    assert netsim.replay(result.trace, "greedy").summary["sum_rate_bps"] == pytest.approx(
        result.summary["sum_rate_bps"]
    )


@pytest.mark.parametrize("path", ["plain.npz", "v5.mat", "v73.mat"])
def test_names_axes_conjugates_and_repeats_are_as_stated(path):
    meant = {
        "direct": ARRAYS["direct"][:, :, :, :1],
        "incident": ARRAYS["incident"][:1, :1, :, :1, :, :1],
        "reflected": ARRAYS["reflected"][:1],
    }
    stored = {
        "Hd": meant["direct"][:, :, :, 0].transpose(3, 2, 1, 0).conj(),
        "G": meant["incident"].reshape(6, 1) * 100,
        "reflected": meant["reflected"],
    }
    SAVERS[path](path, stored)
    matlab = {"axes": "NAT"} if path.endswith(".mat") else {"axes": "NA"}  # MATLAB drops the last axes of length 1
    keys = {
        "direct": {"name": "Hd", "axes": "AUST", "conjugate": True},
        "incident": {"name": "G", "gain_db": -40} | matlab,
    }
    result, channels, coefficients = recorded(scenario(path, **keys), episodes=3)
    assert np.allclose(channels, by_definition(meant, coefficients), 1e-4, 1e-10)
    netsim.replay(result.trace, verify=True)


def with_nan():
    direct = ARRAYS["direct"].copy()
    direct[9, 1, 2, 3, 0] = np.nan
    return direct


class Bomb:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"direct": None, "direkt": 1}, "direct in channels.npz is missing; the file holds .* did you mean direkt"),
        ({"reflected": np.ones((12, 1, 2, 4, 6))}, r"shape \[12, 1, 2, 4, 6\], but \[T, R=1, U=3, D=4, N=6\] .* user"),
        ({"direct": np.ones((12, 3, 2))}, "state its own axes"),
        ({"direct": with_nan()}, r"direct in channels.npz holds \(nan.* at \[9, 1, 2, 3, 0\]"),
        (
            {"incident": ARRAYS["incident"][:11]},
            "incident in channels.npz has 11 samples, but 3 episodes of 4 slots need 12",
        ),
        ({"direct": np.array([Bomb()])}, "must hold numbers, but holds Python objects"),
    ],
)
def test_a_faulty_file_exits_2_with_what_was_expected_and_found(changes, reason):
    np.savez("channels.npz", **{name: x for name, x in (ARRAYS | changes).items() if x is not None})
    with pytest.raises(InputError, match=reason):
        netsim.run(scenario(), episodes=3, record="none")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("path", ["plain.npz", "packed.npz", "plain.h5", "v7.mat", "v73.mat"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.9])
def test_a_truncated_file_is_refused(path, kept):
    SAVERS[path](path, ARRAYS)
    whole = Path(path).read_bytes()
    Path(path).write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(InputError, match=path):
        netsim.run(scenario(path), episodes=3, record="none")


def test_check_reads_the_whole_file(cli):
    Path("file.yaml").write_text(str(scenario()))
    np.savez("channels.npz", **ARRAYS)
    assert "enough samples for 3 episodes" in cli("check", "file.yaml").out
    np.savez("channels.npz", **ARRAYS | {"direct": with_nan()})
    assert cli("check", "file.yaml").status == 2


def test_a_long_file_is_never_held_whole(monkeypatch):
    monkeypatch.setattr(imported, "_PIECE_BYTES", 2**16)
    np.savez("channels.npz", **ARRAYS | {"direct": np.ones((40_000, 2, 3, 4, 2), complex)})
    tracemalloc.start()
    network(scenario()).channel_file.check()
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    assert peak < Path("channels.npz").stat().st_size / 10


def test_training_never_draws_the_episodes_that_are_held_out():
    np.savez("channels.npz", **ARRAYS)
    source = network(scenario(held_out_samples=4)).channel_source(Seeds(0, range(4), training=True))
    source.next(np.zeros((4, 3, 3)), None)
    assert np.allclose(source.rows["channels/direct"], ARRAYS["direct"][[4, 8, 4, 8]])


def test_shorter_training_episodes_spare_the_same_samples():
    np.savez("channels.npz", **ARRAYS)
    shorter = scenario(held_out_samples=7) | {"time": {"slot_s": 1, "duration_s": 2}}
    source = network(shorter).channel_source(Seeds(0, range(3), training=True))
    source.next(np.zeros((3, 3, 3)), None)
    assert np.allclose(source.rows["channels/direct"], ARRAYS["direct"][[7, 9, 7]], atol=0)
    with pytest.raises(InputError, match="has 12 samples, but held_out_samples is 13"):
        network(scenario(held_out_samples=13))


def test_gains_in_decibels_are_refused():
    np.savez("channels.npz", **ARRAYS | {"direct": 20 * np.log10(abs(ARRAYS["direct"])) - 30})
    with pytest.raises(InputError, match="look like decibels"):
        netsim.run(scenario(), record="none")


def test_the_best_weights_are_not_picked_on_the_episodes_that_are_held_out():
    np.savez("channels.npz", **ARRAYS)
    watcher = Scripted(("radio",))
    Evaluation([network(scenario(held_out_samples=4))], 4).run(watcher)
    assert np.allclose(watcher.seen[0].users.channel.effective(), ARRAYS["direct"][[4, 8, 4, 8]], atol=0)


def test_estimates_have_the_stated_error_and_age():
    np.savez("channels.npz", **ARRAYS)
    watcher = Scripted(("radio",))
    netsim.run(
        scenario(), watcher, overrides={"csi.error_db": -20, "csi.delay_s": 1}, episodes=3, batch=3, record="none"
    )
    reported = np.stack([obs.users.channel.effective() for obs in watcher.seen[1:]], 1)
    measured = ARRAYS["direct"].reshape(3, 4, 2, 3, 4, 2)[:, :3]
    assert (abs(reported - measured) ** 2).mean() / (abs(measured) ** 2).mean() == pytest.approx(0.01, rel=0.2)


@pytest.mark.parametrize("correlation", [0, 0.9, 0.9995])
@pytest.mark.parametrize("controller", ["greedy", "wmmse,iterations=3,surface_steps=1"])
def test_the_guard_takes_its_margin_from_the_reports(controller, correlation):
    arrays = {"incident": ARRAYS["incident"][:1]}
    for name, gain_db in (("direct", -100), ("reflected", -55)):
        arrays[name] = values = gaussian(480, *ARRAYS[name].shape[1:], gain_db=gain_db)
        for sample in range(1, len(values)):
            values[sample] = correlation * values[sample - 1] + np.sqrt(1 - correlation**2) * values[sample]
    np.savez("channels.npz", **arrays)
    late = {"time.duration_s": 40, "csi.delay_s": 2, "csi.loss": 0.1}
    guarded, trusting = (
        netsim.run(scenario(), name, overrides=late, episodes=12, batch=12, record="none").summary
        for name in (controller, f"{controller},margin=false")
    )
    assert guarded["pu_violation_rate"] < 0.01 and trusting["pu_violation_rate"] > 0.1
    assert guarded["sum_rate_bps"] > (0.3 if correlation > 0.99 else 0) * trusting["sum_rate_bps"]


def test_one_antenna_and_user_get_every_path_in_phase():
    arrays = {
        "direct": gaussian(1, 1, 1, 1, 1),
        "incident": gaussian(1, 1, 1, 1, 6, 1),
        "reflected": gaussian(1, 1, 1, 1, 6),
    }
    turn = np.exp(2j * np.pi * np.arange(4) / 4)[
        :, None
    ]  # a delay that all paths share cancels in a mean over the band
    np.savez("channels.npz", **arrays | {name: arrays[name] * turn for name in ("direct", "reflected")})
    alone = {"stations.pbs": None, "users.pu": None, "stations.sbs.antennas": 1, "users.su.count": 1}
    channels = recorded(scenario(), "greedy", overrides=alone)[1]
    cascades = abs(arrays["incident"].ravel() * arrays["reflected"].ravel())
    assert abs(channels) == pytest.approx(abs(arrays["direct"]).item() + cascades.sum(), 1e-5)


def test_slopes_and_gradients_in_the_coefficients_match_finite_differences():
    np.savez("channels.npz", **ARRAYS)

    def rate(phases):
        def decide(obs):
            return {"coefficients": 0.9 * torch.exp(1j * phases)[None, None]} | radio(1, 0.1)(obs)

        controller = Scripted(("surface", "radio"), decide)
        return netsim.rollout(scenario(), controller, overrides={"precision": "double"}).summary["sum_rate_bps"] / 1e6

    assert torch.autograd.gradcheck(
        rate, torch.linspace(0, 3, 6, dtype=torch.float64, requires_grad=True), fast_mode=True
    )
    laid_out = network(scenario(), {"precision": "double"})
    channel, weights = laid_out.channel_source(Seeds(0)).next(np.zeros((3, 3)), None).channel, gaussian(1, 3, 4, 2)
    moved = [(weights * (channel.effective(one[None]) - channel.effective())[1:]).sum() for one in np.eye(6)]
    assert np.allclose(channel.slope(weights, np.array([1]))[0], moved, atol=0)


@pytest.mark.parametrize("controller", ["ao", "mpc", "neural-planner"])
def test_planners_say_why_they_cannot_use_arrays(controller):
    np.savez("channels.npz", **ARRAYS)
    uav = {"start_m": [0, 0, 50], "start_velocity_mps": [15, 0, 0], "min_speed_mps": 3, "destination_m": [60, 0, 50]}
    flying = {"uavs.uav": uav, "stations.sbs.mount": "uav"}
    with pytest.raises(InputError, match="channels come from a file"):
        netsim.run(scenario(), controller, overrides=flying, record="none")


def test_the_other_controllers_and_gymnasium_run_on_arrays():
    import gymnasium

    np.savez("channels.npz", **ARRAYS)
    for controller in ("random", "rzf"):
        assert netsim.run(scenario(), controller, record="none").summary["pu_violation_rate"] == 0
    env = gymnasium.make("Network-v0", scenario=scenario())
    assert env.reset(seed=0)[0] in env.observation_space
    assert np.isfinite(env.step(env.action_space.sample())[1])


def test_a_file_leaves_users_of_a_grid_in_its_cells_and_places_a_group_of_stations():
    np.savez("channels.npz", direct=gaussian(1, 1, 1, 1, 1))
    groups = {
        "surfaces": None,
        "stations.sbs.layout": {"hex": 3, "spacing_m": 100},
        "stations.tx": {"count": 2, "max_power_dbm": 0},
        "users.rx": {"station": "tx", "association": "paired"},
    }
    grounds = network(scenario(), groups).grounds
    assert (grounds["su"].high_m > 50).all() and not grounds["tx"].high_m.any()


def test_hybrid_overlay_does_not_take_one_sample_for_the_statistics():
    direct = np.full((1, 2, 3, 4, 2), 1e-4)
    direct[:, 1, 0, 0] = 1e-9  # the primary user is all but deaf to the secondary station on the first subchannel
    np.savez("channels.npz", direct=direct)
    sensing = {"time.sensing_s": 0.1, "users.su.sensing.false_alarm": 0.01, "users.pu.reports": False, "surfaces": None}
    result = netsim.run(scenario(), "overlay,hybrid=true,risk=0.1", overrides=sensing, record="none")
    assert result.summary["pu_violation_rate"] == 0


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        ("check --set stations.sbs.gain_dbi=3", 0, "stations.sbs.gain_dbi: has no effect"),
        (
            "check --set stations.pbs.role=secondary --set stations.pbs.policy=null --set users.pu.protection=null "
            "--set users.su.station=[pbs,sbs]",
            0,
            "use strongest",
        ),
        ("sweep --vary surfaces.irs.element.spacing=0.25,0.5 -o out", 2, "element.spacing: has no effect"),
        ("sweep --seed 1 --seed 2 --episodes 1 -o out", 2, "--seed: every seed takes the same samples"),
        ("run --set channels.file.held_out_samples=4 --episodes 2 --record none", 0, "only the first 4"),
    ],
)
def test_commands_say_what_arrays_leave_without_meaning(cli, command, status, said):
    np.savez("channels.npz", **ARRAYS)
    Path("arrays.yaml").write_text(json.dumps(scenario()))
    outcome = cli(*command.split(), "arrays.yaml")
    assert outcome.status == status and said in outcome.out + outcome.err
