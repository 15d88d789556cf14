"""The objective that answers from the journal what it can, and records the rest."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import fields
from typing import Any

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._core.objective import Filling, Layer, Objective
from searchfs._evaluation.attempt import undefined_loss
from searchfs._evaluation.problem import Problem
from searchfs._execution.journal.file import Journal, subset_key
from searchfs._execution.journal.fingerprint import fingerprint
from searchfs._execution.workers import Workers
from searchfs._utils.arrays import Bools, Floats

_COSMETIC = ("display", "print_changed_only")


class JournalSection:
    """One search's part of a journal: that of its ``data`` and the user's ``code``."""

    def __init__(self, path: Any, data: Any, code: Any) -> None:
        self._data, self._code, self._code_print = fingerprint(data), code, fingerprint(code)
        self._keys: dict[Any, str] = {}
        self._numbers: dict[str, int] = {}
        self.journal = Journal(path)

    @classmethod
    def of_problem(cls, path: Any, problem: Problem) -> "JournalSection":
        # Every field but these counts, so that a new one cannot be forgotten. Whoever uses the seed adds it.
        parts = {one.name: getattr(problem, one.name) for one in fields(problem)}
        del parts["seed"], parts["folds_name"], parts["one_thread"], parts["set_aside"], parts["dated_table"]
        parts["table"], parts["folds"] = problem.given_table.data, list(problem.folds)
        parts["sklearn_config"] = [
            item for item in problem.sklearn_config.items() if item[0] not in _COSMETIC
        ]
        data = [parts.pop(name) for name in ("table", "y", "weights", "folds", "groups")]
        return cls(path, data, parts)

    def key(self, way: Any) -> str:
        """The fingerprint of what is computed in this ``way``."""
        if way not in self._keys:
            self._keys[way] = fingerprint((self._data, self._code_print, way))
        return self._keys[way]

    def number(self, key: str) -> int | None:
        """The journal's number for a key, once something has been saved under it."""
        if key not in self._numbers and (number := self.journal.problem(key)) is not None:
            self._numbers[key] = number
        return self._numbers.get(key)

    def close(self) -> None:
        # Code that counts its calls or fills a cache has changed by running, and is still the same code.
        with closing(self.journal), suppress(Exception):
            if (code_print := fingerprint(self._code)) != self._code_print:
                for way, key in self._keys.items():
                    self.journal.add_alias(key, fingerprint((self._data, code_print, way)))


class Journaled(Layer):
    """Keeps what ``inner`` returns, NaN and infinity included. An exception may pass, so it is not kept."""

    def __init__(
        self,
        inner: Objective,
        section: JournalSection,
        way: Any,
        seed: int = 0,
        is_worth_keeping: Callable[[Batch], bool] = lambda batch: True,
    ) -> None:
        super().__init__(inner)
        self._section, self._journal, self._way, self._seed = section, section.journal, way, seed
        self._is_worth_keeping = is_worth_keeping
        while isinstance(inner, Layer):
            inner = inner.inner
        self._undefined = inner.undefined if isinstance(inner, Workers) else {}

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        if not self._is_worth_keeping(batch):
            yield from self.inner.fill(batch, folds, losses)
            return
        problem, keys = self._section.key(self._way), list(map(subset_key, batch))
        failed = self._recall(problem, keys, folds, losses)
        unsaved, n_done = np.isnan(losses), 0
        try:
            # Even with nothing left to do: it sets the steps, which must be those of the first time.
            with closing(self.inner.fill(batch, folds, losses)) as filling:
                for done in filling:
                    for row in range(n_done, done):
                        if row in failed:
                            self.failures.add(batch[row], failed[row])
                        elif math.isinf(losses[row, 0]) and (cell := self._undefined.get(batch[row])):
                            self._journal.add_loss(problem, keys[row], *cell)
                    n_done = done
                    if self._journal.is_due:
                        self._note_losses(problem, keys, folds, losses, unsaved)
                        self._journal.save()
                    yield done
        finally:
            self._note_losses(problem, keys, folds, losses, unsaved)

    def importances(self, columns: Subset, between_fits: Callable[[], None]) -> Floats | None:
        problem, key = self._section.key((self._way, self._seed)), subset_key(columns)
        number = self._section.number(problem)
        values = None if number is None else self._journal.importances(number, key)
        if values is None and (values := self.inner.importances(columns, between_fits)) is not None:
            self._journal.add_importances(problem, key, values)
            if self._journal.is_due:
                self._journal.save()
        return values

    def _recall(
        self, problem: str, keys: list[bytes], folds: Sequence[int], losses: Floats
    ) -> dict[int, Exception]:
        """Fill in the cells that were asked for and are known; return why rows among them failed."""
        if (number := self._section.number(problem)) is None:
            return {}
        row_of = {key: row for row, key in enumerate(keys)}
        place_of = {fold: place for place, fold in enumerate(folds)}
        failed: dict[int, Exception] = {}
        for key, fold, loss in self._journal.losses(number, keys):
            row = row_of[key]
            if fold not in place_of or row in failed:
                continue
            if not math.isfinite(loss):
                failed[row], losses[row] = undefined_loss(loss, fold), np.inf
            elif math.isnan(losses[row, place_of[fold]]):
                losses[row, place_of[fold]] = loss
        return failed

    def _note_losses(
        self, problem: str, keys: list[bytes], folds: Sequence[int], losses: Floats, unsaved: Bools
    ) -> None:
        new = unsaved & np.isfinite(losses)
        for (row, place), loss in zip(np.argwhere(new).tolist(), losses[new].tolist(), strict=True):
            self._journal.add_loss(problem, keys[row], folds[place], loss)
        unsaved &= ~new
