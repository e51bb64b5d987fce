"""Small Hermitian positive definite systems, for kernels. Only a matrix's lower triangle is read or written."""

import numpy as np

from netsim.compiled import formula
from netsim.physics.arrays import abs2, scaled


@formula
def add_outer(matrix: np.ndarray, row: np.ndarray, weight: float) -> None:
    """matrix += weight row^H row"""
    for i in range(len(row)):
        left = scaled(row[i].conjugate(), weight)
        for j in range(i + 1):
            matrix[i, j] += left * row[j]


@formula
def factorise(matrix: np.ndarray, ridge: float) -> None:
    """Turn the matrix into L, where L L^H = matrix + ridge I. The diagonal holds the inverses of L's."""
    for i in range(len(matrix)):
        pivot = matrix[i, i].real
        for j in range(i):
            entry = matrix[i, j]
            for k in range(j):
                entry -= matrix[i, k] * matrix[j, k].conjugate()
            matrix[i, j] = scaled(entry, matrix[j, j].real)
            pivot -= abs2(matrix[i, j])
        matrix[i, i] = 1 / np.sqrt(max(pivot + ridge, ridge))


@formula
def forward(factor: np.ndarray, x: np.ndarray) -> float:
    """Turn x into L^-1 x, and give its squared length, which is x^H matrix^-1 x."""
    total = 0.0
    for i in range(len(x)):
        entry = x[i]
        for j in range(i):
            entry -= factor[i, j] * x[j]
        x[i] = scaled(entry, factor[i, i].real)
        total += abs2(x[i])
    return total


@formula
def backward(factor: np.ndarray, x: np.ndarray) -> float:
    """Turn x into L^-H x, and give its squared length. After `forward`, that solves the system."""
    total = 0.0
    for i in range(len(x) - 1, -1, -1):
        x[i] = entry = scaled(x[i], factor[i, i].real)
        total += abs2(entry)
        for j in range(i):
            x[j] -= factor[i, j].conjugate() * entry
    return total
