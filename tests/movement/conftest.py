import numpy as np
import pytest

from netsim.movement import MovementFile, read_movement


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read text or bytes as a movement file, whose name says nothing of its format."""
    path = tmp_path_factory.mktemp("movement") / "file"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_movement(MovementFile(path=str(path), **options))

    return read


@pytest.fixture(scope="session")
def at():
    """{id: [x, y, z]} of the nodes present at a time."""

    def at(movement, time_s, digits=6):
        positions_m, present = movement.sample(np.array([time_s]))
        return {movement.ids[n]: positions_m[0, n].round(digits).tolist() for n in np.flatnonzero(present[0])}

    return at
