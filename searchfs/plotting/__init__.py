"""Plots of DataFrames. Each takes ``ax`` and returns it. They need the ``plot`` extra."""

from searchfs.plotting._curves import plot_anytime, plot_front, plot_held_out, plot_progress
from searchfs.plotting._explanation import plot_explanation
from searchfs.plotting._features import plot_correlation, plot_features, plot_frequency, plot_ranking

__all__ = [
    "plot_anytime", "plot_correlation", "plot_explanation", "plot_features", "plot_frequency", "plot_front",
    "plot_held_out", "plot_progress", "plot_ranking",
]  # fmt: skip
