"""One engine: alone, in a batch, on NumPy and on torch."""

import gc
import weakref

import numpy as np
import pytest
import torch
from support import EXAMPLES, SMALL, Scripted, play

import netsim
from netsim.physics.arrays import cis, namespace

CASES = {
    "irs-uav": SMALL | {"csi.loss": 0.3, "commands.loss": 0.2},
    "irs-uav-stale": {"time.duration_s": 0.008, "spectrum.subchannels": 8},
    "crn-crowded": {"time.duration_s": 5},
    "two-uavs": {"time.duration_s": 4, "uavs.uav.destination_m": None, "uavs.uav2.destination_m": [350, -800, 120]},
    "urban": {"time.duration_s": 1.6, "uavs.uav.destination_m": [2, 0, 100], "spectrum.subchannels": 8},
}


@pytest.mark.parametrize("controller", ["random", "greedy"])
@pytest.mark.parametrize("scenario", CASES)
def test_an_episode_is_the_same_alone_in_a_batch_and_on_torch(scenario, controller):
    alone = netsim.run(scenario, controller, overrides=CASES[scenario], episodes=3, seed=4, record="none").figures
    batched = play(scenario, controller, CASES[scenario], episodes=[2, 0], seed=4)
    tensors = play(scenario, controller, CASES[scenario], episodes=[2, 0], seed=4, device="cpu")
    assert len(set(alone["sum_rate_bps"])) == 3
    for name in batched.summary.keys() - {"decision_time_s"}:
        np.testing.assert_allclose(batched.summary[name], alone[name][[2, 0]], rtol=1e-6, atol=1e-6, err_msg=name)
        np.testing.assert_allclose(tensors.summary[name], batched.summary[name], rtol=1e-4, atol=1e-6, err_msg=name)
    assert isinstance(tensors["radio/beams"], torch.Tensor)
    np.testing.assert_array_equal(tensors["radio/schedule"], batched["radio/schedule"])


def test_a_controller_of_one_episode_is_copied_for_each():
    class Counting(netsim.Controller):
        controls, calls = ("flight",), 0

        def act(self, obs):
            self.calls += 1
            assert obs.uavs.position_m.shape == (1, 3)
            return netsim.Action(acceleration_mps2=[[0, self.calls * self.setup.rng.random(), 0]])

    controller = Counting()
    figures = [
        netsim.run("irs-uav", controller, overrides=SMALL, episodes=3, batch=batch, record="none").figures
        for batch in (1, 2)
    ]
    np.testing.assert_allclose(figures[0]["energy_j"], figures[1]["energy_j"])
    assert (len(set(figures[0]["energy_j"])), controller.calls) == (3, 0)


def test_the_controller_changes_no_draw_of_the_world():
    settings = SMALL | {"csi.loss": 0.3, "users.su.traffic": {"model": "poisson", "rate_bps": 1e9}}
    watchers = [Scripted(("surface",)), Scripted(("surface",))]
    play("irs-uav", [watchers[0], "random"], settings)
    play("irs-uav", [watchers[1], f"{EXAMPLES}/radio.py:RoundRobin"], settings)
    first, second = (watcher.seen[-1] for watcher in watchers)
    assert (first.uavs.position_m != second.uavs.position_m).any()
    assert (first.users.slot == second.users.slot).all()
    assert (first.users.position_m == second.users.position_m).all()
    assert (first.users.channel.effective()[0, 0] == second.users.channel.effective()[0, 0]).all()


def test_training_worlds_are_not_evaluation_worlds():
    worlds = [
        netsim.rollout("crn", "random", device=None, overrides={"time.duration_s": 1}, training=flag)
        for flag in (True, False)
    ]
    assert (worlds[0]["users/position_m"][..., :2] != worlds[1]["users/position_m"][..., :2]).all()


@pytest.mark.parametrize(
    "settings", [{}, {"csi.delay_s": 1, "commands.delay_s": 1, "csi.loss": 0.2, "channels.air_ground.shadowing_db": 3}]
)
def test_the_gradient_through_a_whole_run_matches_finite_differences(settings):
    def total(parameters, device):
        def decide(obs):
            channels = obs.channels()[..., 0, :, None, :]
            return {
                "acceleration_mps2": parameters[:3] + 0 * obs.uavs.velocity_mps + parameters[3] * obs.uavs.velocity_mps,
                "coefficients": 0.9 * cis(parameters[4] + 0 * obs.issued.coefficients.real),
                "schedule": 0 * obs.issued.schedule,
                "beams": channels.conj() * 1e3 * parameters[5] + 0.01,
            }

        everything = Scripted(("flight", "surface", "radio"), decide)
        run = play("irs-uav", everything, SMALL | settings | {"precision": "double"}, batch=2, device=device)
        return namespace(parameters).sum(run.summary["sum_rate_bps"] + 100 * run.summary["energy_efficiency_bit_per_j"])

    point = np.array([1.0, 3.0, 0.0, 0.05, 0.7, 1.5])
    parameters = torch.tensor(point, requires_grad=True)
    total(parameters, "cpu").backward()
    differences = [(total(point + step, None) - total(point - step, None)) / 2e-7 for step in 1e-7 * np.eye(6)]
    assert np.count_nonzero(differences) == 5  # level flight ignores the vertical command
    assert parameters.grad.numpy() == pytest.approx(differences, rel=1e-3)


def test_gradients_pass_through_the_rules_and_guards():
    push = torch.tensor([0.0, 2.0, 0.0], dtype=torch.float64, requires_grad=True)
    flight = Scripted(("flight",), lambda obs: {"acceleration_mps2": push + 0 * obs.uavs.velocity_mps})
    play("irs-uav", flight, SMALL, batch=4, device="cpu").summary["sum_rate_bps"].sum().backward()
    assert torch.isfinite(push.grad).all()
    assert push.grad[1] != 0


def test_an_episode_is_freed_without_the_garbage_collector():
    seen = []

    class Watches(netsim.Controller):
        controls = ("radio",)

        def act(self, obs):
            seen.append(weakref.ref(obs.users.channel))
            return netsim.Action()

    gc.disable()
    try:
        netsim.run("mu-miso", Watches(), overrides={"time.duration_s": 0.003}, episodes=3, record="none")
        assert len(seen) > 3 and not any(channel() for channel in seen)
    finally:
        gc.enable()


def test_a_layer_for_each_roaming_user_leaves_room_for_a_batch_except_on_torch():
    large = {"stations.cell.layout.hex": 56, "users.ue.count": 336, "time.duration_s": 0.02}
    assert netsim.rollout("hex-power", "full-power", overrides=large, batch=4, device=None).summary["cuts"].shape == (
        4,
    )
    with pytest.raises(netsim.InputError, match="from 1 to 3"):
        netsim.rollout("hex-power", "full-power", overrides=large, batch=4)
