"""The robust select rule: a subset's fit, plus a penalty for the search that it took to find it.

Both are on the scale of twice a log-likelihood, as in AIC. The constants were settled on the first half of
``benchmarks/held_out.py`` and on synthetic tables.
"""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from searchfs._core.history import History
from searchfs._core.space import Space
from searchfs._results.record import Setup
from searchfs._utils.arrays import Floats, Ints

SIZE_PENALTY, CHANCE_WEIGHT = 1.0, 1.5
# A log prior counts twice. Losses on few rows have heavier tails than a likelihood assumes, so it is more.
PRIOR_WEIGHT, FEW_ROWS_WEIGHT = 2.0, 50.0
# Shares of the constant's loss. Classes are separated by luck; a regression is exact only up to rounding.
CLASSIFIER_OFFSET, ROUNDING = 0.1, 1e-13
# Fits that differ by less are the same.
NEGLIGIBLE = 0.1
CHUNK = 256


class Ranking(NamedTuple):
    """Features, best first. The first ``n_significant`` stand out from what noise would give."""

    order: Ints
    n_significant: int = 0


def check_robust(setup: Setup) -> None:
    if not setup.n_held_out:
        raise ValueError(
            "select='robust' weighs losses by the number of held-out rows, and this search has recorded "
            "none, as with minimize, InSample or a result saved by version 0.1. Use 'best' or 'knee'."
        )


class RobustRule:
    """Chooses among rows of a history, which may grow between calls."""

    def __init__(
        self, setup: Setup, space: Space, history: History, rankings: Sequence[Ranking] = ()
    ) -> None:
        self._setup, self._space, self._history = setup, space, history
        counts = np.arange(space.n_features + 1)
        self._log_factorials = gammaln(counts + 1)
        self._ranks = [np.argsort(ranking.order) + 1 for ranking in rankings]
        # The k-th best of p columns of noise gains in proportion to log(p / k).
        by_chance = np.maximum(CHANCE_WEIGHT * np.log(space.n_features / counts[1:]), SIZE_PENALTY)
        self._size_penalties = [
            np.r_[0, np.where(counts[1:] <= n_significant, SIZE_PENALTY, by_chance).cumsum()]
            for _, n_significant in rankings
        ]
        self._known_penalties: dict[int, float] = {}

    def choose(self, rows: Ints, misfits: Floats) -> int:
        """The row with the best penalised fit, or the cheapest part of it that fits the same."""
        best = self._lowest(rows, misfits)
        history, priced = self._history, self._space.is_priced
        prices, sizes, changes = history.prices[rows], history.sizes[rows], misfits - misfits[best]
        is_rival = (changes if priced else np.abs(changes)) < NEGLIGIBLE
        rivals = np.flatnonzero(is_rival & (prices <= prices[best]) & (sizes <= sizes[best]))
        features = set(history.subset(rows[best]))
        # Rankings know no prices, so with prices a cheaper substitute may come in.
        for place in rivals[np.lexsort((misfits[rivals].round(6), sizes[rivals], prices[rivals]))]:
            if len(set(history.subset(rows[place])) - features) <= priced:
                return int(rows[place])
        return int(rows[best])

    def misfits(self, fold_losses: Floats) -> Floats:
        losses = fold_losses.mean(axis=1)
        return self.misfits_of_means(losses, fold_losses[losses.argmin()])

    def misfits_of_means(self, losses: Floats, best: Floats) -> Floats:
        """The number of rows times the log of each loss's distance from a perfect one.

        ``best`` has the fold losses of the lowest.
        """
        setup = self._setup
        perfect, n_rows = setup.perfect_loss, setup.n_held_out
        if not (losses.min() - perfect >= -1e-9):
            # As far below the best loss as 0 is below a squared error that varies as much between folds.
            perfect = losses.min() - best.std() * math.sqrt(n_rows / (2 * max(len(best) - 1, 1)))
        worst = setup.constant_loss if perfect < setup.constant_loss < math.inf else losses.max()
        shares = (losses - perfect) / (worst - perfect or 1)
        offset = CLASSIFIER_OFFSET * setup.classifies
        misfits: Floats = n_rows * (1 + offset) * np.log(np.maximum(shares + offset, ROUNDING))
        return misfits

    def _lowest(self, rows: Ints, misfits: Floats) -> int:
        """The place of the lowest sum. Size alone rules out most rows, whose features are then not read."""
        sizes = self._history.sizes[rows]
        totals = misfits + self._price_penalties(rows)
        bounds = totals + (
            np.min(self._size_penalties, axis=0)[sizes] if self._ranks else SIZE_PENALTY * sizes
        )
        scores, order = np.full(len(rows), np.inf), np.argsort(bounds, kind="stable")
        for start in range(0, len(rows), CHUNK):
            if bounds[(chunk := order[start : start + CHUNK])[0]] > scores.min():
                break
            scores[chunk] = totals[chunk] + self._penalties(rows[chunk].tolist())
        return int(np.argmax(scores <= scores.min() + 1e-6))

    def _price_penalties(self, rows: Ints) -> Floats | float:
        """Makes a feature's least penalty proportional to its price, with the same sum over all features."""
        if not (self._space.is_priced and self._setup.full_price > 0):
            return 0.0
        units = self._history.prices[rows] / self._setup.full_price * self._space.n_features
        return SIZE_PENALTY * (units - self._history.sizes[rows])

    def _penalties(self, rows: list[int]) -> Floats:
        """For its size and its departure from the ranking that suits each subset best."""
        sizes: Ints
        if not self._ranks:
            sizes = self._history.sizes[rows].astype(np.intp)
            return SIZE_PENALTY * sizes + PRIOR_WEIGHT * self._log_choose(self._space.n_features, sizes)
        if new := [row for row in rows if row not in self._known_penalties]:
            sizes = self._history.sizes[new].astype(np.intp)
            features = np.fromiter(chain.from_iterable(map(self._history.subset, new)), np.intp)
            weight = PRIOR_WEIGHT + FEW_ROWS_WEIGHT / math.sqrt(self._setup.n_held_out)
            penalties = [
                by_size[sizes] + weight * self._description_lengths(ranks[features], sizes)
                for ranks, by_size in zip(self._ranks, self._size_penalties, strict=True)
            ]
            self._known_penalties.update(zip(new, np.min(penalties, axis=0).tolist(), strict=True))
        return np.array([self._known_penalties[row] for row in rows])

    def _description_lengths(self, ranks: Ints, sizes: Ints) -> Floats:
        """The log of the number of subsets with as many features in the top m, and below it, at the best m.

        It is 0 for the top of the ranking. ``ranks`` holds those of each subset's features in turn.
        """
        n_features, owners = self._space.n_features, np.repeat(np.arange(len(sizes)), sizes)
        top = ranks[np.lexsort((ranks, owners))]
        inside = np.arange(1, len(top) + 1) - (sizes.cumsum() - sizes)[owners]
        at_each = self._log_choose(top, inside) + self._log_choose(n_features - top, sizes[owners] - inside)
        lengths = self._log_choose(n_features, sizes)
        np.minimum.at(lengths, owners, at_each)
        return lengths

    def _log_choose(self, n: Ints | int, k: Ints) -> Floats:
        logs: Floats = self._log_factorials[n] - self._log_factorials[k] - self._log_factorials[n - k]
        return logs
