"""The records of a search: the best subset of each size, and the trade-off between loss and price."""

import numpy as np

from searchfs._core.pareto import TIE, beats, undominated
from searchfs._utils.arrays import Array, Floats, Ints


class Front:
    """Keeps the rows that set a record. Ties go to the smaller subset, then to the one offered first."""

    def __init__(self, n_features: int, is_priced: bool = False) -> None:
        self._is_priced = is_priced
        self._size_rows = np.zeros(n_features + 1, np.intp)
        self._size_losses = np.full(n_features + 1, np.inf)
        # Price, size, row and loss, by rising price. Without prices, the records by size say the same.
        self._points: Floats = np.zeros((0, 4))

    def offer(self, rows: Ints, sizes: Array, prices: Array, losses: Floats) -> list[int]:
        """Return the places of those that set a record. What may not be an answer has the loss ``inf``."""
        places = self._offer_by_size(rows, sizes, losses)
        if self._is_priced:
            places = sorted({*places, *self._offer_by_price(rows, sizes, prices, losses)})
        return places

    def by_size(self) -> Ints:
        """The best row of each size, by rising size."""
        return self._size_rows.compress(self._size_losses < np.inf)

    def rows(self) -> Ints:
        """The rows that beat every cheaper one, by rising price."""
        if self._is_priced:
            return self._points[:, 2].astype(np.intp)
        return self.by_size()[undominated(self._size_losses[self._size_losses < np.inf].tolist())]

    def _offer_by_size(self, rows: Ints, sizes: Array, losses: Floats) -> list[int]:
        contenders = (losses < self._size_losses[sizes]).nonzero()[0]
        if len(contenders) > 1:
            lowest = self._size_losses.copy()
            np.minimum.at(lowest, sizes[contenders], losses[contenders])
            lowest = lowest[sizes[contenders]]
            contenders = contenders[losses[contenders] <= lowest + TIE * np.abs(lowest)]
        places = []
        for place in contenders.tolist():
            if beats(losses[place], self._size_losses[size := sizes[place]]):
                self._size_rows[size], self._size_losses[size] = rows[place], losses[place]
                places.append(place)
        return places

    def _offer_by_price(self, rows: Ints, sizes: Array, prices: Array, losses: Floats) -> list[int]:
        known = self._points
        to_beat = np.append(np.inf, known[:, 3] + TIE * np.abs(known[:, 3]))
        is_close = losses <= to_beat[known[:, 0].searchsorted(prices, side="right")]
        contenders = (is_close & (losses < np.inf)).nonzero()[0]
        if not len(contenders):
            return []
        offered = np.column_stack([values[contenders] for values in (prices, sizes, rows, losses)])
        points = np.concatenate([known, offered])
        order = np.lexsort((points[:, 1], points[:, 0]))
        order = order[undominated(points[order, 3].tolist())]
        order = order[np.diff(points[order, 0], append=np.inf) > 0]
        self._points = points[order]
        places: list[int] = contenders[order[order >= len(known)] - len(known)].tolist()
        return places
