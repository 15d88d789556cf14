"""What has been tried, and the best of it."""

import random
from collections.abc import Iterable
from functools import reduce
from operator import xor
from typing import NamedTuple

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._core.history import History, Status
from searchfs._core.pareto import beats, undominated
from searchfs._core.sorted_index import SortedIndex
from searchfs._core.space import Space
from searchfs._utils.arrays import Floats, Ints

# The row of the subset with no columns at all, which is never evaluated.
EMPTY = -1
LONGEST_DICT = 170_000


class Entry(NamedTuple):
    subset: Subset
    loss: float


class Archive:
    """The memory of a search. ``subset in archive`` tells whether proposing it again would be free.

    Attributes
    ----------
    best_loss : float
        The lowest loss of an allowed subset so far; ``inf`` before there is one.
    """

    def __init__(self, space: Space, n_folds: int) -> None:
        self._space = space
        self.history = History(space.n_features, n_folds)
        # A subset's key is the XOR of its features' random 128-bit codes: as small for 20,000 features as
        # for 5, and one operation away from its neighbours' keys.
        draw = random.Random(0).getrandbits
        self._codes = [draw(128) for _ in range(space.n_features)]
        self._rows: dict[int, int] = {} if space.n_fixed else {0: EMPTY}
        self._older_rows = SortedIndex()
        self._record_rows = np.full(space.n_features + 1, EMPTY)
        self._record_losses = np.full(space.n_features + 1, np.inf)
        self._n_listed = 0
        self.n_unlisted = 0
        self.has_success = False
        self.best_loss = float("inf")
        self.improved_at = 0

    def __len__(self) -> int:
        return self._n_listed + self.n_unlisted

    def __contains__(self, subset: Subset) -> bool:
        return self._row(subset) is not None

    def loss(self, subset: Subset) -> float:
        """The loss of a subset that was tried; ``inf`` if it failed or was raced out."""
        if (row := self._row(subset)) is None:
            raise KeyError(subset)
        return float(self.losses(np.array([row]))[0])

    def by_size(self) -> list[Entry]:
        """The best subset of each allowed size, with its loss, by rising size."""
        return self._entries(self.record_rows())

    def front(self) -> list[Entry]:
        """Those of ``by_size`` that beat every smaller one."""
        return self._entries(self.front_rows())

    @property
    def best(self) -> Entry | None:
        """The best allowed subset so far."""
        rows = self.front_rows()
        return self._entries(rows[-1:])[0] if len(rows) else None

    def entries(self) -> list[Entry]:
        """Every subset scored on all folds, in the order proposed."""
        return self._entries(np.flatnonzero(self.history.status[: self._n_listed] <= Status.ESTIMATED))

    def n_listed_allowed(self) -> int:
        sizes = self.history.sizes[: self._n_listed]
        return int(np.count_nonzero((sizes >= self._space.min_size) & (sizes <= self._space.max_size)))

    def record_rows(self) -> Ints:
        rows = self._record_rows[self._space.min_size : self._space.max_size + 1]
        return rows.compress(rows != EMPTY)

    def front_rows(self) -> Ints:
        rows = self.record_rows()
        return rows[undominated(self.history.losses[rows].tolist())]

    def losses(self, rows: Ints) -> Floats:
        if not len(self.history):
            return np.full(len(rows), np.inf)
        usable = (rows != EMPTY) & (self.history.status[rows] <= Status.ESTIMATED)
        return np.where(usable, self.history.losses[rows], np.inf)

    def admit(self, batch: Batch, budget: float) -> tuple[Ints, list[int]]:
        """Give rows to at most ``budget`` new subsets.

        Returns the row of each subset before the cut, and the places in the batch of the new ones.
        """
        known, code, base_key = self._rows, self._codes.__getitem__, self._key(batch.base)
        rows: list[int] = []
        new: list[int] = []
        next_row = len(self.history)
        limit, has_older = next_row + budget, len(self._older_rows) > 0
        for place, flips in enumerate(batch.flips):
            key = base_key ^ code(flips[0]) if len(flips) == 1 else reduce(xor, map(code, flips), base_key)
            row = known.get(key)
            if row is None and has_older:
                row = self._older_rows.get(key)
            if row is None:
                if next_row >= limit:
                    break
                row = known[key] = next_row
                next_row += 1
                new.append(place)
            rows.append(row)
        if new:
            self.history.append(batch if len(new) == len(batch) else batch.take(new))
        return np.array(rows, dtype=np.intp), new

    def record(self, rows: Ints, fold_losses: Floats, status: Status) -> None:
        """Store scores. Admitted rows must come here in order."""
        losses = self.history.write(rows, fold_losses, status)
        self._n_listed = max(self._n_listed, int(rows.max()) + 1)
        sizes = self.history.sizes[rows]
        contenders = (losses < self._record_losses[sizes]) & (self.history.status[rows] == status)
        for place in contenders.nonzero()[0].tolist():
            size, loss = int(sizes[place]), float(losses[place])
            if beats(loss, self._record_losses[size]):
                self._record_rows[size], self._record_losses[size] = rows[place], loss
                self.has_success = True
                if self._space.allows(size) and beats(loss, self.best_loss):
                    self.best_loss, self.improved_at = loss, max(len(self) - len(rows) + place + 1, 0)

    def drop_unscored(self) -> None:
        """Forget the admitted subsets that a stop or an interrupt left without a score."""
        if len(self.history) > self._n_listed:
            self.history.truncate(self._n_listed)
        while len(self._rows) + len(self._older_rows) > self._n_listed + (not self._space.n_fixed):
            self._rows.popitem()
        if len(self._rows) > LONGEST_DICT:
            self._older_rows.add(self._rows)
            self._rows.clear()

    def _row(self, subset: Subset) -> int | None:
        row = self._rows.get(key := self._key(subset))
        return self._older_rows.get(key) if row is None and self._older_rows else row

    def _key(self, subset: Iterable[int]) -> int:
        return reduce(xor, map(self._codes.__getitem__, subset), 0)

    def _entries(self, rows: Ints) -> list[Entry]:
        losses = self.history.losses[rows].tolist()
        return [
            Entry(self.history.subset(row), loss) for row, loss in zip(rows.tolist(), losses, strict=True)
        ]
