"""The dropping-columns tree of Gatu and Kontoghiorghes (2006), preordered as by Hofmann et al. (2007).

A node has some features that are in all of its subsets, and then free ones, in an order. It scores each
beginning of that order. Its child at a place drops the feature there and takes in those before it. Nothing
below a node fits better than all of its features together, which is the bound.
"""

from searchfs._engines.branch_and_bound.givens import add_row, drop_columns, rss_of_column
from searchfs._engines.branch_and_bound.records import largest_open_size, score
from searchfs._engines.branch_and_bound.state import (
    FINISHED,
    LEVEL,
    N_QUEUED,
    N_SCORED,
    WORK,
    Tree,
    first_free,
)
from searchfs.jit import bare_kernel, inlined

# Ordering a node repays its cost from this many free features times open sizes, and this many such sizes.
SMALLEST_ORDERED, FEWEST_SIZES = 120, 3


@bare_kernel
def walk(tree: Tree, low: int, high: int, most_work: int, most_scored: int, keeps_records: bool) -> None:
    """Go on from ``counts[LEVEL]`` until the tree is finished, a limit is reached or the queue is full.

    Unless it ``keeps_records``, whatever may set one is queued.
    """
    counts, n_features, largest = tree.counts, len(tree.widths), 1.0
    for penalty in tree.penalties:
        largest = max(largest, penalty)
    level = counts[LEVEL]
    while counts[WORK] < most_work and counts[N_SCORED] < most_scored:
        if counts[N_QUEUED] + n_features > len(tree.queue):
            break
        size = high
        if level >= 0:
            place = tree.dropped[level] = tree.dropped[level] - 1
            if place < first_free(tree, level):
                level -= 1
                if level < 0:
                    level = FINISHED
                    break
                continue
            if not largest_open_size(tree, level, tree.bounds[level, place], low, high, largest):
                continue
            rss = tree.rss[level + 1] = _drop(tree, level, place)
            size = largest_open_size(tree, level, rss, low, high, largest)
            if not size:
                continue
            _inherit(tree, level, place)
        level += 1
        _visit(tree, level, low, size, most_scored, keeps_records)
    counts[LEVEL] = level


@inlined
def _drop(tree: Tree, level: int, place: int) -> float:
    """The RSS without the feature at ``place``. The next level gets the triangle."""
    start, end = tree.starts[level, place], tree.starts[level, place + 1]
    n_later = len(tree.row) - end
    tree.counts[WORK] += (end - start) * n_later * (n_later + 40) + 100
    rise = drop_columns(
        tree.triangles[level], start, end, tree.noise[level], tree.row, tree.triangles[level + 1]
    )
    return float(tree.rss[level] + rise)


@inlined
def _inherit(tree: Tree, level: int, place: int) -> None:
    for later in range(place + 1, len(tree.widths)):
        tree.features[level + 1, later] = tree.features[level, later]
    for column in range(tree.starts[level, place + 1], len(tree.row)):
        tree.noise[level + 1, column] = tree.noise[level, column]
    tree.starts[level + 1, place + 1] = tree.starts[level, place + 1]
    tree.products[level + 1, place + 1] = tree.products[level, place]


@inlined
def _visit(tree: Tree, level: int, low: int, high: int, most_scored: int, keeps_records: bool) -> None:
    """Score a new node's own subsets. None below it with over ``high`` features can set a record."""
    first, n_features, target = first_free(tree, level), len(tree.widths), len(tree.row) - 1
    triangle, n_sizes = tree.triangles[level], high + level - first
    for place in range(first, n_features):
        tree.bounds[level, place] = tree.rss[level]
    _lay_out(tree, level)
    if (n_features - first) * n_sizes >= SMALLEST_ORDERED and n_sizes >= FEWEST_SIZES:
        _order(tree, level)
    start = tree.starts[level, first]
    if n_sizes == 1 and target - start == n_features - first:
        # One step from the largest size, all that is left is each free column alone.
        tree.counts[WORK] += 3 * (target - start) ** 2
        tree.dropped[level] = first
        for place in range(first, n_features):
            column = tree.starts[level, place]
            rss = tree.rss[level] + rss_of_column(triangle, start, column, tree.noise[level, column])
            loss = rss * tree.products[level, first] * tree.penalties[tree.features[level, place]]
            score(tree, level, first, place, loss, most_scored, keeps_records)
        return
    tree.dropped[level], rss = min(n_features - 1, high + level), tree.rss[level]
    for place in range(n_features - 1, max(first, low + level - 1) - 1, -1):
        if place - level < high:
            score(
                tree, level, place, place, rss * tree.products[level, place + 1], most_scored, keeps_records
            )
        for column in range(tree.starts[level, place], tree.starts[level, place + 1]):
            rss += triangle[column, target] ** 2


@inlined
def _lay_out(tree: Tree, level: int) -> None:
    for place in range(first_free(tree, level), len(tree.widths)):
        feature = tree.features[level, place]
        tree.starts[level, place + 1] = tree.starts[level, place] + tree.widths[feature]
        tree.products[level, place + 1] = tree.products[level, place] * tree.penalties[feature]


@inlined
def _order(tree: Tree, level: int) -> None:
    """Put first the features that are missed most, so that the largest subtrees have the highest bounds."""
    first, n_features, target = first_free(tree, level), len(tree.widths), len(tree.row) - 1
    features, bounds, starts, old_starts = (
        tree.features[level],
        tree.bounds[level],
        tree.starts[level],
        tree.starts[-1],
    )
    for place in range(first, n_features):
        feature, bound, new = features[place], _drop(tree, level, place), place
        while new > first and bounds[new - 1] < bound:
            features[new], bounds[new], old_starts[new] = (
                features[new - 1],
                bounds[new - 1],
                old_starts[new - 1],
            )
            new -= 1
        features[new], bounds[new], old_starts[new] = feature, bound, starts[place]
    _lay_out(tree, level)
    triangle, noise, old, old_noise = (
        tree.triangles[level],
        tree.noise[level],
        tree.triangles[-1],
        tree.noise[-1],
    )
    start, columns = starts[first], tree.columns
    for place in range(first, n_features):
        for column in range(starts[place], starts[place + 1]):
            columns[column] = old_starts[place] + column - starts[place]
    for i in range(start, target):
        old_noise[i] = noise[i]
        for j in range(i, target + 1):
            old[i, j], triangle[i, j] = triangle[i, j], 0.0
    for i in range(start, target):
        noise[i] = old_noise[columns[i]]
    for i in range(start, target):
        for j in range(start, target + 1):
            tree.row[j] = old[i, columns[j]] if columns[j] >= i else 0.0
        tree.rss[level] += add_row(triangle, tree.row, start, noise)
    tree.counts[WORK] += (target - start) ** 2 * (target - start + 60) // 4
