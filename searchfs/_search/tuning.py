"""Tuning the estimator's parameters with the subset, for far less than a search for each setting."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._core.objective import Failures, Filling, Layer, Objective, Rung, Sweep
from searchfs._core.pareto import agrees, tied_for_best
from searchfs._core.space import Space
from searchfs._evaluation.settings import Setting
from searchfs._objectives import Objectives
from searchfs._utils.arrays import Floats, Ints

# Subsets are scored, and then tuned, in parts of about this long, or of so many if they are refitted.
PART_SECONDS, SHORTEST_PART, LONGEST_PART = 0.25, 16, 4_096
# A long batch begins with short parts, so that most of it gets settings that have been learned.
FIRST_PART = 128
# Evaluations that may go to other settings: for each subset that is scored, and at first, for each setting.
CREDIT_EACH, FIRST_CREDIT = 1.0, 2
# Calling an engine at all takes about this long, which counts as so many evaluations, at most.
CALL_SECONDS, MOST_FOR_A_CALL = 4e-4, 100
# How much of the greatest recent gain from tuning is still expected after one more subset has been tuned.
GAIN_DECAY = 0.9
N_SWEPT = 2


class Tuner:
    """Scores subsets under every setting, by the fastest means, and remembers the outcome."""

    def __init__(self, objectives: Objectives, grid: list[Setting]) -> None:
        self.of_setting = [objectives.with_setting(setting) for setting in grid]
        self.fastest = [one.fastest for one in self.of_setting]
        self.n_folds, self.failures = self.fastest[0].n_folds, Failures()
        # Settings x folds, for each subset.
        self.losses: dict[Subset, Floats] = {}
        costs = [objective.cost for objective in self.fastest]
        self.cost = None if None in costs else float(np.median(np.array(costs)))
        self.part_length = int(np.clip(PART_SECONDS / (self.cost or math.inf), SHORTEST_PART, LONGEST_PART))

    def score(self, setting: int, batch: Batch, folds: Sequence[int], losses: Floats) -> Iterator[int]:
        with closing(self.fastest[setting].fill(batch, folds, losses)) as filling:
            yield from filling
        # scikit-learn's error for an invalid value is of both kinds. One that is only too large is not.
        error = self.of_setting[setting].failures.first
        if isinstance(error, TypeError) and isinstance(error, ValueError):
            error.add_note("This was under a setting of tune.")
            raise error

    def tune(self, batch: Batch, settings: Ints | None = None, known: Floats | None = None) -> Iterator[int]:
        """``known`` are fold losses that the subsets already have, each under one of ``settings``."""
        new = [place for place, subset in enumerate(batch) if subset not in self.losses]
        losses = np.full((len(self.fastest), len(new), self.n_folds), np.nan)
        if settings is not None and known is not None:
            losses[settings[new], np.arange(len(new))] = known[new]
        batch = batch.take(new)
        for setting, block in enumerate(losses):
            if np.isnan(block).any():
                yield from self.score(setting, batch, range(self.n_folds), block)
        self.losses.update(zip(batch, losses.swapaxes(0, 1), strict=True))

    def best(self, subset: Subset) -> int:
        """Of a subset that has been tuned. Ties go to the earlier setting."""
        return int(tied_for_best(self.losses[subset].mean(axis=1))[0])

    def fail(self, subset: Subset) -> None:
        """No setting fits it. The first one's error stands for all."""
        if cause := self.of_setting[0].failures.causes.get(subset):
            self.failures.causes.setdefault(subset, cause)
        self.failures.first = self.failures.first or self.of_setting[0].failures.first


class PartlyTuned(Layer):
    """Gives each subset the setting that did best at its size, and the whole grid to those near a record.

    A loss is so an estimate of the subset's lowest, from above.
    """

    def __init__(self, tuner: Tuner) -> None:
        super().__init__(min(tuner.fastest, key=lambda objective: objective.cost is None))
        self._tuner, self.failures, self.cost, self.exact = tuner, tuner.failures, tuner.cost, False
        self.nearly_exact = bool(tuner.cost) and all(one.exact or one.nearly_exact for one in tuner.fastest)
        self._settings: dict[int, int] = {}
        self._records: dict[int, float] = {}
        self._call = min(CALL_SECONDS / (tuner.cost or math.inf), MOST_FOR_A_CALL)
        self._credit, self._gain = (FIRST_CREDIT + self._call) * len(tuner.fastest), 0.0

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        start = 0
        while start < len(batch):
            length = min(self._tuner.part_length, max(FIRST_PART, start // 8))
            # Without an engine, the very first subset goes alone, so that a time limit soon has an answer.
            end = min(start + (length if self._settings or self.cost else 1), len(batch))
            with closing(self._fill_part(batch[start:end], folds, losses[start:end])) as work:
                yield from (start for _ in work)
            yield (start := end)

    def importances(self, columns: Subset, between_fits: Callable[[], None]) -> Floats | None:
        return self._tuner.fastest[self._setting_for(len(columns))].importances(columns, between_fits)

    def stand_ins(self, batch: Batch) -> Sequence[Rung]:
        return self._tuner.fastest[self._setting_for(batch.sizes[0])].stand_ins(batch)

    def pruner(self, space: Space) -> None:
        """One setting's bounds do not hold for the others."""

    def sweeper(self, columns: Subset) -> Sweep | None:
        sweeps = [sweep for objective in self._tuner.fastest if (sweep := objective.sweeper(columns))]

        def lowest(*block: object) -> Floats:
            common = [setting for setting, _ in Counter(self._settings.values()).most_common(N_SWEPT)]
            return np.asarray(np.min([sweeps[one](*block) for one in common or range(len(sweeps))], axis=0))  # type: ignore[arg-type]

        return lowest if len(sweeps) == len(self._tuner.fastest) else None

    def _setting_for(self, size: int) -> int:
        if size in self._settings or not self._settings:
            return self._settings.get(size, len(self._tuner.fastest) // 2)
        return self._settings[min(self._settings, key=lambda known: abs(known - size))]

    def _fill_part(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        tuner, n_settings = self._tuner, len(self._tuner.fastest)
        is_new = np.isnan(losses).all(axis=1, keepdims=True)
        self._credit += CREDIT_EACH * (np.isnan(losses).sum() / self.n_folds + self._call)
        settings = np.array(list(map(self._setting_for, batch.sizes)))
        for setting in set(settings.tolist()):
            places = np.flatnonzero(settings == setting)
            block = losses[places]
            yield from tuner.score(setting, batch.take(places.tolist()), folds, block)
            losses[places] = block
        first = settings.copy()
        # A setting that is too large for a subset is passed over.
        for setting in range(n_settings) if np.isinf(losses).any() else ():
            places = np.flatnonzero(np.isinf(losses[:, 0]) & (first != setting))
            yield from self._try(setting, batch, places, folds, losses, settings)
        for place in np.flatnonzero(np.isinf(losses[:, 0])).tolist():
            tuner.fail(batch[place])
        if len(folds) == self.n_folds:
            # Folds from an earlier stage of a race may have had another setting.
            yield from self._improve(batch, losses, settings, np.where(is_new, losses, np.nan))

    def _improve(self, batch: Batch, losses: Floats, settings: Ints, known: Floats) -> Filling:
        tuner, sizes, means = self._tuner, batch.sizes, losses.mean(axis=1)
        lowest = {size: self._records.get(size, math.inf) for size in sizes}
        for size, mean in zip(sizes, means.tolist(), strict=True):
            lowest[size] = min(lowest[size], mean)
        with np.errstate(invalid="ignore"):
            behind = means - np.array(list(map(lowest.__getitem__, sizes)))
        order = np.argsort(behind, kind="stable")[: np.count_nonzero(np.isfinite(means))]
        each = max(len(tuner.fastest) - 1, 1)
        tuned = order[behind[order] <= self._gain][: max(int(self._credit / each - self._call), 0)]
        if not len(tuned):
            return
        self._credit -= each * (len(tuned) + self._call)
        yield from tuner.tune(batch.take(tuned.tolist()), settings[tuned], known[tuned])
        changed = {}
        for place in tuned.tolist()[::-1]:
            best, size = tuner.best(batch[place]), sizes[place]
            losses[place] = tuner.losses[batch[place]][best]
            self._gain = max(GAIN_DECAY * self._gain, means[place] - (mean := losses[place].mean()))
            if mean < self._records.get(size, math.inf):
                self._records[size], self._settings[size], changed[size] = mean, best, best
        # Where a size has a new setting, the best of the others get it too.
        for size, setting in changed.items():
            others = order[len(tuned) :]
            others = others[(batch.size_array[others] == size) & (settings[others] != setting)]
            others = np.sort(others[: max(int(self._credit + len(batch) / 2), 0)])
            self._credit -= len(others) + self._call * bool(len(others))
            yield from self._try(setting, batch, others, range(self.n_folds), losses, settings)

    def _try(
        self, setting: int, batch: Batch, places: Ints, folds: Sequence[int], losses: Floats, settings: Ints
    ) -> Iterator[int]:
        """Score ``places`` under ``setting``, and keep what is better."""
        if len(places):
            block = np.full((len(places), len(folds)), np.nan)
            yield from self._tuner.score(setting, batch.take(places.tolist()), folds, block)
            better = block.mean(axis=1) < losses[places].mean(axis=1)
            losses[places[better]], settings[places[better]] = block[better], setting


class Tuned(Objective):
    """The real estimator's losses under each subset's best setting, which it notes in ``chosen``."""

    def __init__(self, tuner: Tuner, chosen: dict[Subset, int]) -> None:
        self._tuner, self._chosen, self.n_folds, self.failures = tuner, chosen, tuner.n_folds, tuner.failures
        # Whether each exact engine has agreed with the estimator on its first subset.
        self._agreed: dict[str, bool] = {}

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        tuner = self._tuner
        length = max(int(PART_SECONDS / (len(tuner.fastest) * (tuner.cost or math.inf))), 1)
        for row, subset in enumerate(batch):
            if row % length == 0:
                yield from (row for _ in tuner.tune(batch[row : row + length]))
            losses[row] = self._true_losses(subset)[list(folds)]
            yield row + 1

    def _true_losses(self, subset: Subset) -> Floats:
        tuner = self._tuner
        while np.isfinite(losses := tuner.losses[subset][setting := tuner.best(subset)]).all():
            fastest, real = tuner.fastest[setting], tuner.of_setting[setting].real
            if fastest is not real and not (fastest.exact and self._agreed.get(fastest.engine)):
                claimed, losses = losses.mean(), real.losses(Batch([subset]))[0]
                self._agreed.setdefault(fastest.engine, agrees(claimed, losses.mean()))
            if np.isfinite(losses).all():
                self._chosen[subset] = setting
                return np.asarray(losses)
            tuner.losses[subset][setting] = np.inf
        tuner.fail(subset)
        return np.asarray(losses)
