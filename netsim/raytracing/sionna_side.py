"""The only code that imports Sionna RT. It runs as a script in a process of its own, which a bad LLVM may abort.

Its argument is a folder that holds job.json and points.npz. It writes triangles.npz there, and N.npz for each batch.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

DONE = "netsim: traced "  # opens a line of its output, and the batch's number follows
REFUSED = 3  # the exit status once Sionna runs but will not take the job; the file `refusal` says why
_SPECULAR, _DIFFRACTION = 1, 8
_PATHS_A_PAIR = 0.1  # room for candidate paths, for each sample


def _scene_file(rt: Any, name: str) -> str:
    shipped = {name: path for name, path in vars(rt.scene).items() if isinstance(path, str) and path.endswith(".xml")}
    if name not in shipped and not os.path.isfile(name):
        raise ValueError(f"there is no such file, and Sionna's own scenes are {', '.join(sorted(shipped))}")
    return shipped.get(name, name)


def _triangles_m(rt: Any, scene_file: str) -> list[np.ndarray]:
    """[X, 3 corners, 3] for each object. Tracing merges those of one material, which would join neighbours' walls."""
    meshes = [one.mi_mesh for one in rt.load_scene(scene_file, merge_shapes=False).objects.values()]
    return [m.vertex_positions_buffer().numpy().reshape(-1, 3)[m.faces_buffer().numpy().reshape(-1, 3)] for m in meshes]


def _traced(rt: Any, scene: Any, job: dict[str, Any], senders_m: np.ndarray, receivers_m: np.ndarray) -> dict[str, Any]:
    """Every path, with its receiver's and its sender's number."""
    for name in [*scene.transmitters, *scene.receivers]:
        scene.remove(name)
    for kind, places_m in ((rt.Transmitter, senders_m), (rt.Receiver, receivers_m)):
        for index, place_m in enumerate(places_m.tolist()):
            scene.add(kind(f"netsim-{kind.__name__}-{index}", place_m))
    # Not the deterministic solver, which can give one path many times over.
    paths = rt.PathSolver()(
        scene,
        max_depth=job["depth"],
        samples_per_src=job["samples"],
        max_num_paths_per_src=len(receivers_m) * max(10_000, int(_PATHS_A_PAIR * job["samples"])),
        refraction=job["refraction"],
        diffraction=job["diffraction"],
    )
    if not paths.tau.shape[-1]:
        return {}
    gain, delay_s = paths.cir(normalize_delays=False, out_type="numpy")  # normalised delays lose the carrier's phase
    gain = gain[:, 0, :, 0, :, 0]
    at = receiver, sender, _ = np.nonzero((delay_s > 0) & np.isfinite(gain) & (gain != 0))
    kinds, corners_m = np.zeros((0, len(sender)), int), np.zeros((0, len(sender), 3))
    if job["depth"]:
        kinds, corners_m = paths.interactions.numpy()[:, *at], paths.vertices.numpy()[:, *at]
    return {
        "receiver": receiver,
        "sender": sender,
        "gain": gain[at],
        "delay_s": delay_s[at],
        "departure_rad": np.stack([paths.theta_t.numpy()[at], paths.phi_t.numpy()[at]], -1),
        "arrival_rad": np.stack([paths.theta_r.numpy()[at], paths.phi_r.numpy()[at]], -1),
        "interactions": np.count_nonzero(kinds, 0),
        "mirror": _mirror(senders_m[sender], corners_m, receivers_m[receiver], kinds),
    }


def _mirror(from_m: np.ndarray, corners_m: np.ndarray, to_m: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """[P, 3, 3]: the product of each path's reflections; 0 past an edge, which holds the far end's direction."""
    legs_m = np.diff([from_m, *np.where(kinds[..., None] > 0, corners_m, to_m), to_m], axis=0)
    normals = _unit(np.diff(_unit(legs_m), axis=0)) * (kinds == _SPECULAR)[..., None]
    mirror = np.tile(np.eye(3, dtype=np.float32), (len(to_m), 1, 1))
    for normal in normals:
        mirror -= 2 * normal[:, :, None] * (normal[:, None, :] @ mirror)
    return mirror * ~(kinds == _DIFFRACTION).any(0)[:, None, None]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def main(folder: Path) -> None:
    import drjit
    import sionna.rt as rt

    job, points = json.loads((folder / "job.json").read_text()), np.load(folder / "points.npz")
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        drjit.set_thread_count(int(threads))
    try:
        scene_file = _scene_file(rt, job["scene"])
        np.savez(folder / "triangles.npz", *_triangles_m(rt, scene_file))
        scene = rt.load_scene(scene_file)
        scene.frequency = job["carrier_hz"]
        scene.tx_array = scene.rx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
        for batch in range(job["batches"]):
            found = _traced(rt, scene, job, points[f"senders{batch}"], points[f"receivers{batch}"])
            np.savez(folder / f"{batch}.npz", **found)
            print(f"\n{DONE}{batch}", flush=True)
    except Exception as error:
        (folder / "refusal").write_text(str(error) or repr(error), encoding="utf-8")
        sys.exit(REFUSED)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
