"""Numba loops. The methods import them on first use, so that the others never wait for Numba."""
