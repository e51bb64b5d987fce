"""The order in which one controller decides several parts."""

from netsim import Action, Controller, Observation
from netsim.physics.arrays import Array


class InSequence(Controller):
    """Decides flight, surfaces and radio in that order, each only if it has such devices. None sends nothing."""

    def act(self, obs: Observation) -> Action:
        setup = self.setup
        acceleration_mps2 = self.flight(obs) if setup.uavs.size else None
        coefficients = self.surface(obs) if setup.surfaces.size else None
        if coefficients is not None:
            obs = obs.after(coefficients=coefficients)
        schedule, beams = self.radio(obs) if setup.stations.size else (None, None)
        return Action(acceleration_mps2, coefficients, schedule, beams)

    def flight(self, obs: Observation) -> Array:
        """Accelerations, [..., V, 3]."""
        raise NotImplementedError

    def surface(self, obs: Observation) -> Array:
        """Coefficients, [..., R, N], with other controllers' surfaces as issued."""
        raise NotImplementedError

    def radio(self, obs: Observation) -> tuple[Array, Array]:
        """A schedule and beams. `obs` shows the surfaces' new setting."""
        raise NotImplementedError
