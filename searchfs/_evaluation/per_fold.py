"""What is built once for each fold, without building thousands before the search starts."""

from collections.abc import Callable
from typing import Generic, TypeVar

Built = TypeVar("Built")
# Among more folds than this, only the first few are built beforehand.
MANY_FOLDS, FIRST_FEW = 25, 2


class Unsupported(Exception):
    """Why a faster way does not apply. The text completes "refitted, because ..."."""


class PerFold(Generic[Built]):
    """``per_fold[fold]`` is ``build(fold)``, made on first use, or None if that raised ``Unsupported``.

    Attributes
    ----------
    first : list
        Those that are built at once. ``Unsupported`` from one of them reaches the caller.
    """

    def __init__(self, build: Callable[[int], Built], n_folds: int) -> None:
        self._build = build
        self.first = [build(fold) for fold in range(n_folds if n_folds <= MANY_FOLDS else FIRST_FEW)]
        self._built: dict[int, Built | None] = dict(enumerate(self.first))

    def __getitem__(self, fold: int) -> Built | None:
        if fold not in self._built:
            try:
                self._built[fold] = self._build(fold)
            except Unsupported:
                self._built[fold] = None
        return self._built[fold]
