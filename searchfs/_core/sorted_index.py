"""The older part of the archive's index, at 20 bytes an entry where a dict takes 120."""

from bisect import bisect_left

import numpy as np

LOW_BITS = 2**64 - 1


class SortedIndex:
    """Rows by 128-bit key, in arrays sorted by the key's low half."""

    def __init__(self) -> None:
        # Views, since they give Python's own integers, and far faster than an array gives NumPy's.
        self._lows = self._highs = np.zeros(0, np.uint64).data
        self._rows = np.zeros(0, np.int32).data

    def __len__(self) -> int:
        return len(self._rows)

    def get(self, key: int) -> int | None:
        low, lows = key & LOW_BITS, self._lows
        place = bisect_left(lows, low)
        while place < len(lows) and lows[place] == low:
            if self._highs[place] == key >> 64:
                return self._rows[place]
            place += 1
        return None

    def add(self, rows: dict[int, int]) -> None:
        lows = np.fromiter((key & LOW_BITS for key in rows), np.uint64)
        highs = np.fromiter((key >> 64 for key in rows), np.uint64)
        order = lows.argsort()
        places = np.searchsorted(self._lows, lows[order])
        self._lows = np.insert(self._lows, places, lows[order]).data
        self._highs = np.insert(self._highs, places, highs[order]).data
        self._rows = np.insert(self._rows, places, np.fromiter(rows.values(), np.int32)[order]).data
