"""The compiled loops and torch apply the same formulas, and torch's gradients are those of the loops."""

import numpy as np
import pytest
import torch
from support import SMALL, Scripted, play

from netsim.physics.arrays import like, namespace, to_numpy
from netsim_agents.guards import Guarded

TWO = {"time.duration_s": 4, "uavs.uav.destination_m": None, "uavs.uav2.destination_m": None}
LATE = {"csi.delay_s": 1, "csi.error_db": -15}
DOUBLE = {"precision": "double"}


@pytest.mark.parametrize(
    ("scenario", "settings"),
    [
        ("irs-uav", SMALL | {"surfaces.irs": {"phase_bits": 2, "amplitude": {"minimum": 0.2}}}),
        ("irs-uav", SMALL | {"csi.error_db": -30, "users.pu.protection.min_sinr_db": -3}),
        ("two-uavs", TWO),
        ("two-uavs", TWO | {"commands.loss": 0.3, "stations.pbs.policy": "commanded"}),
    ],
)
@pytest.mark.parametrize("controller", ["greedy", "random"])
def test_both_back_ends_send_the_same(scenario, settings, controller):
    compiled, on_torch = (play(scenario, controller, settings | DOUBLE, batch=2, device=one) for one in (None, "cpu"))
    assert compiled.summary["sum_rate_bps"].all()
    np.testing.assert_allclose(to_numpy(on_torch.summary["sum_rate_bps"]), compiled.summary["sum_rate_bps"], 1e-6)


def assert_gradient(scenario, settings, controller, point):
    def total(parameters, device):
        run = play(scenario, controller(parameters), settings | DOUBLE, batch=2, device=device)
        return run.summary["sum_rate_bps"].sum()

    parameters = torch.tensor(point, dtype=torch.float64, requires_grad=True)
    total(parameters, "cpu").backward()
    differences = [(total(point + step, None) - total(point - step, None)) / 2e-7 for step in 1e-7 * np.eye(len(point))]
    assert np.all(differences)
    assert parameters.grad.numpy() == pytest.approx(differences, rel=1e-3)


def test_greedy_follows_a_moving_uav_with_its_beams_and_phases():
    def pilot(push):
        return Scripted(("flight",), lambda obs: {"acceleration_mps2": push[[0, 1, 1]] + 0 * obs.uavs.velocity_mps})

    assert_gradient("irs-uav", SMALL, pilot, np.array([0.5, 2.0]))


@pytest.mark.parametrize("reports", [{}, LATE])
def test_the_guard_passes_a_gradient_to_beams_that_share_a_limit(reports):
    def learner(turns):
        def decide(obs):
            stations, beams = obs.network.stations, obs.issued.beams
            first = like(np.array([members[0] for members in stations.members])[:, None, None], beams)
            ramp = like(np.arange(beams.shape[-1]) * stations.antenna_mask[:, None, None], beams)
            steering = namespace(turns).exp(1j * turns[0] * ramp) * (1 + turns[1] * ramp)
            return {"schedule": 0 * obs.issued.schedule + first, "beams": 0 * beams + 0.05 * steering}

        return Guarded(Scripted(("radio",), decide))

    settings = TWO | reports | {"users.pu.protection.max_interference_dbm": -110}
    assert_gradient("two-uavs", settings, learner, np.array([0.7, 0.2]))


@pytest.mark.parametrize("layers", [1, 2])
def test_rzf_follows_a_surface_with_its_beams(layers):
    def controllers(slope):
        def decide(obs):
            ramp = like(np.arange(obs.network.elements), slope)
            return {"coefficients": 0 * obs.issued.coefficients + namespace(slope).exp(1j * slope[0] * ramp)}

        hover = Scripted(("flight",), lambda obs: {"acceleration_mps2": 0 * obs.uavs.velocity_mps})
        return [hover, Scripted(("surface",), decide), "rzf"]

    assert_gradient("irs-uav", SMALL | {"stations.sbs.layers": layers}, controllers, np.array([0.3]))
