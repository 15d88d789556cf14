"""Nearest-neighbour estimates of mutual information. ``x`` is sorted, so neighbours are a short walk away."""

import numpy as np

from searchfs.jit import kernel
from searchfs.toolkit import Floats, Ints


@kernel
def with_classes(x: Floats, classes: Ints, k: int, digamma: Floats) -> float:
    """Ross's estimate: count all the rows passed on the way to the k-th of the same class."""
    sizes = np.zeros(classes.max() + 1, dtype=np.intp)
    for label in classes:
        sizes[label] += 1
    # A row alone in its class has no neighbour. The infinite ends turn a walk around.
    line = np.full(len(x) + 2, np.inf)
    labels = np.full(len(x) + 2, -1)
    line[0] = -np.inf
    n = 0
    for i in range(len(x)):
        if sizes[classes[i]] > 1:
            n += 1
            line[n], labels[n] = x[i], classes[i]
    total = 0.0
    for i in range(1, n + 1):
        wanted = min(k, sizes[labels[i]] - 1)
        left, right, met = i - 1, i + 1, 0
        while met < wanted:
            leftwards = line[i] - line[left] < line[right] - line[i]
            met += labels[left if leftwards else right] == labels[i]
            left -= leftwards
            right += 1 - leftwards
        total += digamma[wanted] - digamma[sizes[labels[i]]] - digamma[right - left - 2]
    return digamma[n] + total / n if n else 0.0


@kernel
def _within(ordered: Floats, centre: float, radius: float) -> int:
    """How many values are nearer than ``radius``, by the same subtraction that gave the radius."""
    low = high = 0
    size = len(ordered)
    while size > 1:
        half = size // 2
        low += half * (centre - ordered[low + half - 1] >= radius)
        high += half * (ordered[high + half - 1] - centre < radius)
        size -= half
    return max(int(high + (ordered[high] - centre < radius) - low - (centre - ordered[low] >= radius)), 1)


@kernel
def with_numbers(x: Floats, y: Floats, y_sorted: Floats, k: int, digamma: Floats) -> float:
    """Kraskov's first estimate, in the maximum norm."""
    n = len(x)
    nearest = np.empty(k)
    total = 0.0
    for i in range(n):
        nearest[:] = radius = np.inf
        for step in range(1, max(i + 1, n - i)):
            near = False
            for j in (i - step, i + step):
                if 0 <= j < n and abs(x[j] - x[i]) < radius:
                    near = True
                    distance = max(abs(x[j] - x[i]), abs(y[j] - y[i]))
                    if distance < radius:
                        for place in range(k):
                            nearest[place], distance = (
                                min(nearest[place], distance),
                                max(nearest[place], distance),
                            )
                        radius = nearest[k - 1]
            if not near:
                break
        total += digamma[_within(x, x[i], radius)] + digamma[_within(y_sorted, y[i], radius)]
    return float(digamma[n] + digamma[k] - total / n)
