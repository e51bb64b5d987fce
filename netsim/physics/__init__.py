"""Pure functions on arrays of shape `[..., axes]`, for NumPy and torch alike.

Axes: S station, U user, V UAV, R surface, N element, D subchannel, L layer, A antenna, K tap.
"""
