"""The radio commands that may still be in force. No station says which of them it holds."""

from netsim import Network, Observation
from netsim.physics.arrays import Array, like, to_numpy
from netsim_agents.common.commands import Command


def _out_of_step(network: Network, hold: int) -> bool:
    """Whether two stations can hold commands of different decisions."""
    outlives_next = hold >= network.scenario.time.every(network.scenario.part("radio").period_s)
    return outlives_next and len(network.devices("radio")) > 1


class CommandHistory:
    """`hold` is the number of further slots for which a command may stand."""

    def __init__(self, network: Network, hold: int) -> None:
        self._hold, self.out_of_step = hold, network.shared(_out_of_step, hold)
        self._sent: dict[int, Command] = {}

    def earlier(self, obs: Observation) -> list[Command]:
        """Those that may stand beside this slot's."""
        return [command for slot, command in self._sent.items() if obs.slot - self._hold <= slot < obs.slot]

    def add(self, obs: Observation, schedule: Array, beams: Array) -> None:
        if obs.due("radio"):
            self._sent = {slot: command for slot, command in self._sent.items() if slot > obs.slot - self._hold}
            self._sent[obs.slot] = like(to_numpy(schedule).copy(), beams), like(to_numpy(beams).copy(), beams)
