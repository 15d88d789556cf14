"""Plots of DataFrames. Each takes ``ax`` and returns it. They need the ``plot`` extra."""

from searchfs.plotting._curves import plot_anytime, plot_front, plot_held_out, plot_progress
from searchfs.plotting._explanation import plot_explanation
from searchfs.plotting._features import plot_correlation, plot_features, plot_frequency, plot_ranking
from searchfs.plotting._strategies import plot_attainment, plot_critical_difference

__all__ = [
    "plot_anytime",
    "plot_attainment",
    "plot_correlation",
    "plot_critical_difference",
    "plot_explanation",
    "plot_features",
    "plot_frequency",
    "plot_front",
    "plot_held_out",
    "plot_progress",
    "plot_ranking",
]  # fmt: skip
