"""The best subset of each size so far, and whether a part of the tree could hold a better one."""

from searchfs._core.pareto import TIE
from searchfs._engines.branch_and_bound.state import N_QUEUED, N_SCORED, Tree, first_free
from searchfs._utils.arrays import Bools, Floats
from searchfs.jit import bare_kernel, inlined


@inlined
def largest_open_size(tree: Tree, level: int, rss: float, low: int, high: int, largest_penalty: float) -> int:
    """The largest size at which the child in hand, of at least this RSS, may set a record; else 0."""
    place, n_features = tree.dropped[level], len(tree.widths)
    least = tree.products[level, place]
    penalty = tree.products[level, n_features] / tree.penalties[tree.features[level, place]]
    for size in range(n_features - level - 1, max(place - level, low - 1), -1):
        bound, lowest = rss * max(penalty, least), tree.lowest[size]
        if size <= high and bound <= lowest * (1 + TIE):
            if bound < lowest * (1 - TIE):
                return size
            _mark(tree, level, place)
            _mark_earliest(tree, level, place + 1, size - place + level)
            if _is_earlier(tree.mask, tree.best[size]):
                return size
        if penalty > least:
            penalty /= largest_penalty
    return 0


@inlined
def score(
    tree: Tree, level: int, end: int, place: int, loss: float, most_scored: int, keeps_records: bool
) -> None:
    """Count and judge the subset of the features before ``end`` and the one at ``place``."""
    size, counts = end - level + 1, tree.counts
    counts[N_SCORED] += 1
    if loss > tree.lowest[size] * (1 + TIE) or counts[N_SCORED] > most_scored:
        return
    _mark(tree, level, end)
    tree.mask[tree.features[level, place]] = True
    if keeps_records:
        offer(tree.lowest, tree.best, size, tree.mask, loss)
    elif loss < tree.lowest[size] * (1 - TIE) or _is_earlier(tree.mask, tree.best[size]):
        for feature in range(len(tree.mask)):
            tree.queue[counts[N_QUEUED], feature] = tree.mask[feature]
        counts[N_QUEUED] += 1


@bare_kernel
def offer(lowest: Floats, best: Bools, size: int, mask: Bools, loss: float) -> None:
    """Keep a subset if it beats the best of its size, or ties and comes earlier in dictionary order."""
    if loss < lowest[size] * (1 - TIE) or (
        loss <= lowest[size] * (1 + TIE) and _is_earlier(mask, best[size])
    ):
        lowest[size] = min(loss, lowest[size])
        for feature in range(len(mask)):
            best[size, feature] = mask[feature]


@inlined
def _mark(tree: Tree, level: int, end: int) -> None:
    """Set the mask to the node's features before ``end``."""
    for feature in range(len(tree.mask)):
        tree.mask[feature] = False
    for above in range(level + 1):
        for place in range(first_free(tree, above), end if above == level else tree.dropped[above]):
            tree.mask[tree.features[above, place]] = True


@inlined
def _mark_earliest(tree: Tree, level: int, start: int, count: int) -> None:
    """Add to the mask the ``count`` lowest features from the place ``start`` on."""
    for _ in range(count):
        lowest = len(tree.mask)
        for feature in tree.features[level, start:]:
            if feature < lowest and not tree.mask[feature]:
                lowest = feature
        tree.mask[lowest] = True


@inlined
def _is_earlier(mask: Bools, other: Bools) -> bool:
    for feature in range(len(mask)):
        if mask[feature] != other[feature]:
            return bool(mask[feature])
    return False
