"""What has been tried, and the best of it."""

import random
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, reduce
from operator import xor
from typing import NamedTuple

import numpy as np

from searchfs._core import racing
from searchfs._core.batch import Additions, Batch, Subset
from searchfs._core.front import Front
from searchfs._core.history import History, Status
from searchfs._core.pareto import beats
from searchfs._core.sorted_index import SortedIndex
from searchfs._core.space import Space
from searchfs._utils.arrays import Bools, Floats, Ints

# The row of the subset with no columns at all, which is never evaluated.
EMPTY = -1
LONGEST_DICT, SHORTEST_STEP = 170_000, 200


class Entry(NamedTuple):
    subset: Subset
    loss: float


class Rows(NamedTuple):
    """Some rows of an archive, as arrays. ``fold_losses`` is NaN where a race was lost before that fold."""

    sizes: Ints
    prices: Floats
    feasible: Bools
    fold_losses: Floats


class _Step(NamedTuple):
    """Additions to one base, which have consecutive rows."""

    base_key: int
    added: Ints
    first_row: int


class Archive:
    """The memory of a search. ``subset in archive`` tells whether proposing it again would be free.

    Each subset has a row, as in ``Result.history``, by which a strategy can read many at once.

    Attributes
    ----------
    n_rows : int
    best_loss : float
        The lowest loss of a feasible subset so far; ``inf`` before there is one.
    improved_at : int
        The number of evaluations at which that was reached.
    """

    def __init__(self, space: Space, n_folds: int) -> None:
        self._space = space
        self.history = History(space.n_features, n_folds)
        self._front = Front(space.n_features, space.is_priced)
        # A subset's key is the XOR of its features' random 128-bit codes: as small for 20,000 features as
        # for 5, and one operation away from its neighbours' keys.
        self._codes = list(map(random.Random(0).getrandbits, [128] * space.n_features))
        self._rows: dict[int, int] = {} if space.n_fixed else {0: EMPTY}
        self._older_rows = SortedIndex()
        # A long forward step to a size not seen before is all new, and is indexed whole under that size.
        self._steps: dict[int, _Step] = {}
        self._sizes_seen: set[int] = set()
        self.n_rows = self.n_unlisted = self.improved_at = 0
        self.has_success = False
        self.best_loss = float("inf")

    def __len__(self) -> int:
        return self.n_rows + self.n_unlisted

    def __contains__(self, subset: Iterable[int]) -> bool:
        return self._row(set(subset)) is not None

    def row(self, subset: Iterable[int]) -> int:
        """The row of a subset that was tried."""
        if (row := self._row(self._space.checked(subset))) is None:
            raise KeyError(subset)
        return row

    def loss(self, subset: Iterable[int]) -> float:
        """The loss of a subset that was tried; ``inf`` if it failed or was raced out."""
        return float(self.losses(np.array([self.row(subset)]))[0])

    def fold_losses(self, subset: Iterable[int]) -> Floats:
        """Its loss on each fold: ``inf`` if it failed, and NaN on those that it did not reach in a race."""
        row, known = self.row(subset), self.history.fold_losses
        return np.full(known.shape[1], np.inf) if row == EMPTY else known[row].copy()

    def by_size(self) -> list[Entry]:
        """The best feasible subset of each size, with its loss, by rising size."""
        return self._entries(self.size_rows())

    def front(self) -> list[Entry]:
        """The feasible subsets that beat every cheaper one, by rising price."""
        return self._entries(self.front_rows())

    @property
    def best(self) -> Entry | None:
        """The best feasible subset so far."""
        rows = self.front_rows()
        return self._entries(rows[-1:])[0] if len(rows) else None

    def entries(self) -> list[Entry]:
        """Every subset scored on all folds, in the order proposed."""
        return self._entries(np.flatnonzero(self.history.status[: self.n_rows] <= Status.ESTIMATED))

    def size_rows(self) -> Ints:
        """The rows of ``by_size``."""
        return self._front.by_size()

    def front_rows(self) -> Ints:
        """The rows of ``front``."""
        return self._front.rows()

    def subset(self, row: int) -> Subset:
        """The subset in a row."""
        return self.history.subset(row)

    def read(self, rows: Ints) -> Rows:
        """The ``sizes``, ``prices``, ``feasible`` and ``fold_losses`` of an array of rows."""
        return Rows(*(getattr(self.history, name)[rows] for name in Rows._fields))

    def losses(self, rows: Ints) -> Floats:
        """``loss`` for an array of rows."""
        if not len(self.history):
            return np.full(len(rows), np.inf)
        # NumPy is slow to compare with an enumeration's member.
        usable = (rows != EMPTY) & (self.history.status[rows] <= int(Status.ESTIMATED))
        return np.where(usable, self.history.losses[rows], np.inf)

    def estimates(self, rows: Ints) -> Floats:
        """``losses``, but for a subset that was raced out, what its folds so far predict."""
        losses, history = self.losses(rows), self.history
        partial = (history.status[rows] == Status.RACED) & np.isfinite(history.losses[rows])
        if partial.any():
            losses[partial] = racing.estimated_losses(history, self.front_rows(), rows[partial])[0]
        return losses

    def n_feasible(self) -> int:
        return int(np.count_nonzero(self.history.feasible[: self.n_rows])) + self.n_unlisted

    def admit(self, batch: Batch, budget: float) -> tuple[Ints, Sequence[int]]:
        """Give rows to at most ``budget`` new subsets.

        Returns the row of each subset before the cut, and the places in the batch of the new ones.
        """
        known, code, base_key = self._rows, self._codes.__getitem__, self._key(batch.base)
        next_row, is_long_step = len(self.history), SHORTEST_STEP <= len(batch) <= budget
        if is_long_step and isinstance(batch, Additions) and batch.largest not in self._sizes_seen:
            self._append(batch, [batch.largest])
            self._steps[batch.largest] = _Step(base_key, batch.added, next_row)
            return np.arange(next_row, next_row + len(batch)), range(len(batch))
        rows: list[int] = []
        new: list[int] = []
        limit, has_older = next_row + budget, len(self._older_rows) > 0
        has_steps = bool(self._steps) and not self._steps.keys().isdisjoint(batch.sizes)
        for place, flips in enumerate(batch.flips):
            key = base_key ^ code(flips[0]) if len(flips) == 1 else reduce(xor, map(code, flips), base_key)
            row = known.get(key)
            if row is None and has_older:
                row = self._older_rows.get(key)
            if row is None and has_steps:
                row = self._row_in_step(key, batch.sizes[place])
            if row is None:
                if next_row >= limit:
                    break
                row = known[key] = next_row
                next_row += 1
                new.append(place)
            rows.append(row)
        if new:
            batch = batch if len(new) == len(batch) else batch.take(new)
            self._append(batch, batch.sizes)
        return np.array(rows, dtype=np.intp), new

    def record(self, rows: Ints, fold_losses: Floats, status: Status) -> None:
        """Store scores. Admitted rows must come here, or to ``keep``, in order."""
        history, at = self.history, self.index_of(rows)
        losses = history.write(at, fold_losses, status)
        self.keep(rows)
        complete = history.status[at] == int(status)
        self.has_success = self.has_success or bool(complete.any())
        losses = np.where(complete & history.feasible[at], losses, np.inf)
        for place in self._front.offer(rows, history.sizes[at], history.prices[at], losses):
            if beats(loss := float(losses[place]), self.best_loss):
                self.best_loss, self.improved_at = loss, max(len(self) - len(rows) + place + 1, 0)

    def index_of(self, rows: Ints) -> Ints | slice:
        """For the history's arrays: a slice, which copies nothing, if these are the next rows to be kept."""
        start, end = self.n_rows, self.n_rows + len(rows)
        is_next = rows[0] == start and rows[-1] == end - 1 and (len(rows) < 3 or (rows[1:] > rows[:-1]).all())
        return slice(start, end) if is_next else rows

    def keep(self, rows: Ints) -> None:
        """Count admitted rows as evaluations."""
        self.n_rows = max(self.n_rows, int(rows.max()) + 1)

    def drop_unscored(self) -> None:
        """Forget the admitted subsets that a stop or an interrupt left without a score."""
        if len(self.history) > self.n_rows:
            self.history.truncate(self.n_rows)
            for size, step in self._steps.items():
                self._steps[size] = step._replace(added=step.added[: self.n_rows - step.first_row])
        while self._rows and next(reversed(self._rows.values())) >= self.n_rows:
            self._rows.popitem()
        if len(self._rows) > LONGEST_DICT:
            self._older_rows.add(self._rows)
            self._rows.clear()

    def _append(self, batch: Batch, sizes: Iterable[int]) -> None:
        self._sizes_seen.update(sizes)
        self.history.append(batch, self._space.price(batch), self._space.feasible(batch))

    def _row(self, subset: Collection[int]) -> int | None:
        row = self._rows.get(key := self._key(subset))
        if row is None and self._older_rows:
            row = self._older_rows.get(key)
        return self._row_in_step(key, len(subset)) if row is None else row

    def _row_in_step(self, key: int, size: int) -> int | None:
        step = self._steps.get(size)
        if step is None or (feature := self._feature_with_code.get(key ^ step.base_key)) is None:
            return None
        place = int(step.added.searchsorted(feature))
        return step.first_row + place if place < len(step.added) and step.added[place] == feature else None

    @cached_property
    def _feature_with_code(self) -> dict[int, int]:
        return {code: feature for feature, code in enumerate(self._codes)}

    def _key(self, subset: Iterable[int]) -> int:
        return reduce(xor, map(self._codes.__getitem__, subset), 0)

    def _entries(self, rows: Ints) -> list[Entry]:
        return list(map(Entry, map(self.subset, rows.tolist()), self.history.losses[rows].tolist()))
