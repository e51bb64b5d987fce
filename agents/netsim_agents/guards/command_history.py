"""The radio commands that may still be in force. No station says which of them it holds."""

from netsim import Network, Observation
from netsim.physics.arrays import Array, like, to_numpy

Command = tuple[Array, Array]  # a schedule and its beams


class CommandHistory:
    """`hold` is the number of further slots for which a command may stand."""

    def __init__(self, network: Network, hold: int) -> None:
        scenario, self._hold = network.scenario, hold
        outlives_next = hold >= scenario.time.every(scenario.part("radio").period_s)
        # Whether two stations can hold commands of different decisions.
        self.out_of_step = outlives_next and len(network.devices("radio")) > 1
        self._sent: dict[int, Command] = {}

    def earlier(self, obs: Observation) -> list[Command]:
        """Those that may stand beside this slot's."""
        return [command for slot, command in self._sent.items() if obs.slot - self._hold <= slot < obs.slot]

    def add(self, obs: Observation, schedule: Array, beams: Array) -> None:
        if obs.due("radio"):
            self._sent = {slot: command for slot, command in self._sent.items() if slot > obs.slot - self._hold}
            self._sent[obs.slot] = like(to_numpy(schedule).copy(), beams), like(to_numpy(beams).copy(), beams)
