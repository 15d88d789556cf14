"""The objective that answers from the journal what it can, and records the rest."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import fields
from typing import Any

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._core.objective import Filling, Layer, Objective
from searchfs._evaluation.attempt import undefined_loss
from searchfs._evaluation.problem import Problem
from searchfs._execution.journal.file import Journal, subset_key
from searchfs._execution.journal.fingerprint import fingerprint
from searchfs._utils.arrays import Bools, Floats

_UNDEFINED = re.compile(r"ValueError: The loss is (nan|-?inf) on fold (\d+)\.")
_COSMETIC = ("display", "print_changed_only")


class JournalSection:
    """One search's part of a journal: that of its ``data`` and the user's ``code``."""

    def __init__(self, path: Any, data: Any, code: Any) -> None:
        self._data, self._code, self._code_print = fingerprint(data), code, fingerprint(code)
        self._numbers: dict[Any, int] = {}
        self.journal = Journal(path)

    @classmethod
    def of_problem(cls, path: Any, problem: Problem) -> "JournalSection":
        # Every field but these counts, so that a new one cannot be forgotten. Whoever uses the seed adds it.
        parts = {one.name: getattr(problem, one.name) for one in fields(problem)}
        del parts["seed"], parts["folds_name"]
        parts["table"] = problem.table.data
        parts["sklearn_config"] = [
            item for item in problem.sklearn_config.items() if item[0] not in _COSMETIC
        ]
        code = [parts.pop(name) for name in ("estimator", "metric", "params")]
        return cls(path, parts, code)

    def number(self, way: Any) -> int:
        """The journal's number for what is computed in this ``way``."""
        if way not in self._numbers:
            self._numbers[way] = self.journal.problem(fingerprint((self._data, self._code_print, way)))
        return self._numbers[way]

    def close(self) -> None:
        with closing(self.journal):
            self.journal.save()
            # Code that counts its calls or fills a cache has changed by running, and is still the same code.
            try:
                code_print = fingerprint(self._code)
            except TypeError:
                return
            for way, number in self._numbers.items():
                self.journal.problem(fingerprint((self._data, code_print, way)), same_as=number)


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

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        if not self._is_worth_keeping(batch):
            yield from self.inner.fill(batch, folds, losses)
            return
        problem, keys = self._section.number(self._way), list(map(subset_key, batch))
        failed = self._recall(problem, keys, folds, losses)
        unsaved, n_done = np.isnan(losses), 0
        try:
            # Even with nothing left to do: it sets the steps, which must be those of the first time.
            with closing(self.inner.fill(batch, folds, losses)) as filling:
                for done in filling:
                    for row in range(n_done, done):
                        if row in failed:
                            self.failures.add(batch[row], failed[row])
                        elif math.isinf(losses[row, 0]):
                            self._note_failure(problem, keys[row], batch[row])
                    n_done = done
                    if self._journal.is_due:
                        self._note_losses(problem, keys, folds, losses, unsaved)
                        self._journal.save()
                    yield done
        finally:
            self._note_losses(problem, keys, folds, losses, unsaved)

    def importances(self, columns: Subset, between_fits: Callable[[], None]) -> Floats | None:
        problem, key = self._section.number((self._way, self._seed)), subset_key(columns)
        values = self._journal.importances(problem, key)
        if values is None and (values := self.inner.importances(columns, between_fits)) is not None:
            self._journal.add_importances(problem, key, values)
            if self._journal.is_due:
                self._journal.save()
        return values

    def _recall(
        self, problem: int, keys: list[bytes], folds: Sequence[int], losses: Floats
    ) -> dict[int, Exception]:
        """Fill in the cells that were asked for and are known; return why rows among them failed."""
        row_of = {key: row for row, key in enumerate(keys)}
        place_of = {fold: place for place, fold in enumerate(folds)}
        failed: dict[int, Exception] = {}
        for key, fold, loss in self._journal.losses(problem, keys):
            row = row_of[key]
            if fold not in place_of or row in failed:
                continue
            if not math.isfinite(loss):
                failed[row], losses[row] = undefined_loss(loss, fold), np.inf
            elif math.isnan(losses[row, place_of[fold]]):
                losses[row, place_of[fold]] = loss
        return failed

    def _note_losses(
        self, problem: int, keys: list[bytes], folds: Sequence[int], losses: Floats, unsaved: Bools
    ) -> None:
        new = unsaved & np.isfinite(losses)
        for (row, place), loss in zip(np.argwhere(new).tolist(), losses[new].tolist(), strict=True):
            self._journal.add_loss(problem, keys[row], folds[place], loss)
        unsaved &= ~new

    def _note_failure(self, problem: int, key: bytes, columns: Subset) -> None:
        if found := _UNDEFINED.fullmatch(self.failures.causes.get(columns, "")):
            self._journal.add_loss(problem, key, int(found[2]), float(found[1]))
