"""Turns independent scattering into scattering that is correlated across each array."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from netsim.errors import RunError
from netsim.network.ends import Ends
from netsim.network.own_models import checked, is_built_in
from netsim.physics.arrays import Array, cast, copied, like, to_numpy
from netsim.scenario.models.scattering import Aperture, LocalScattering

_LOADING = 1e-7  # on the diagonal, since close elements make a matrix singular


class CorrelatedEnd:
    """The station or surface `end`, whose antennas or elements are the ports in `span`."""

    def __init__(self, model: Any, end: int, span: slice, array: Aperture, dtype: type) -> None:
        self.end, self.span, self._model, self._array, self._dtype = end, span, model, array, dtype
        self.directional = getattr(model, "directional", True)
        ahead = np.array([1.0, 0, 0])
        # A large array needs fewer waves than it has ports, and they are then a root without any factoring.
        self._by_waves = type(model) is LocalScattering and model.waves(array, ahead).shape[-1] <= len(array.offsets)
        self._root = None if self.directional else self.root(ahead)
        # The most by which a beam can raise the scattered power, over that of independent ports.
        self.focus = len(array.offsets) if self._root is None else np.linalg.norm(self._root, 2) ** 2

    def root(self, towards_m: np.ndarray) -> np.ndarray:
        """A factor of the correlation matrix that changes smoothly with the direction: [..., 3] -> [..., P, W <= P]."""
        ports, name = len(self._array.offsets), type(self._model).__name__
        towards = towards_m / np.maximum(np.linalg.norm(towards_m, axis=-1, keepdims=True), 1e-9)
        if self._by_waves:
            return self._model.waves(self._array, towards, np.finfo(self._dtype).dtype)
        call = partial(self._model.matrix, self._array, towards)
        matrix = checked(self._model, call, (*towards.shape[:-1], ports, ports))
        with suppress(np.linalg.LinAlgError):
            if is_built_in(self._model) or _is_hermitian_with_unit_diagonal(matrix):
                return np.linalg.cholesky((matrix + _LOADING * np.eye(ports)) / (1 + _LOADING)).astype(self._dtype)
        raise RunError(f"the model {name} must give a Hermitian, positive semi-definite matrix with a diagonal of 1")

    def roots(self, ends: Ends, ends_m: Array, others_m: Array) -> np.ndarray:
        """For its links to X points: [..., E, 3], [..., X, 3] -> [..., X, P, W], or [P, W] for all of them."""
        if self._root is not None:
            return self._root
        return self.root(to_numpy(ends.apart_m(others_m, ends_m[..., self.end, None, None, :]))[..., 0, :])


def _is_hermitian_with_unit_diagonal(matrix: np.ndarray) -> bool:
    return np.allclose(matrix.diagonal(0, -2, -1), 1) and np.allclose(matrix, matrix.conj().mT)


def correlated(scatter: Array, spans: list[slice], roots: list[np.ndarray]) -> Array:
    """[..., X, K, M], with each span of its ports mixed by a root, [..., X, P, W] or [P, W]."""
    mixed = copied(scatter)
    for span, root in zip(spans, roots, strict=True):
        draws, mixing = scatter[..., span][..., : root.shape[-1]], cast(like(root.mT, scatter), scatter.dtype)
        rows = draws if root.ndim > 2 else draws.reshape(*draws.shape[:-3], -1, draws.shape[-1])  # as one product
        mixed[..., span] = (rows @ mixing).reshape(*draws.shape[:-1], -1)
    return mixed
