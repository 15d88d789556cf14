"""On which rows a subset is fitted and scored. Anything with ``split(X, y, groups)`` will do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection as ms

from searchfs._evaluation.left_out import LeftOut, compacted
from searchfs._evaluation.left_out import Split as Split
from searchfs._pipelines.seeding import seeded_splitter
from searchfs._tables.dates import find_dates
from searchfs._tables.table import Table
from searchfs._utils.arrays import Ints
from searchfs._utils.checks import check_choice

N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Setting:
    """What the default splits depend on. ``dates`` has each row's rank in time, if that decides them."""

    stratify: bool = False
    n_groups: int = 0
    dates: Ints | None = None
    seed: int = 0
    n_splits: int | None = None


@dataclass(eq=False)
class DateSplit:
    """``TimeSeriesSplit`` by date, or with ``test_size`` one split that scores the latest rows.

    Each cut moves to the nearest change of date, so a few dates give fewer splits.
    """

    dates: Ints
    n_splits: int = N_FOLDS
    test_size: float | None = None

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        n_rows, in_order = len(self.dates), np.sort(self.dates)
        if self.test_size is None:
            cuts = n_rows - max(n_rows // (self.n_splits + 1), 1) * np.arange(1, self.n_splits + 1)
        else:
            cuts = np.array([len(ms.train_test_split(in_order, test_size=self.test_size, shuffle=False)[0])])
        changes = np.flatnonzero(np.diff(in_order)) + 1
        # A stray early or late date is too little to train or score on.
        margins = np.minimum(changes, n_rows - changes)
        changes = changes[margins >= min((n_rows - cuts[0]) / 2, cuts[-1] / 2, margins.max())]
        starts = in_order[np.unique([changes[np.abs(changes - cut).argmin()] for cut in cuts])]
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
            yield (
                np.flatnonzero(self.dates < start),
                np.flatnonzero((self.dates >= start) & (self.dates < end)),
            )


class Evaluator:
    """A built-in evaluator, which picks its splitter to suit the data."""

    def splitter(self, setting: Setting) -> Any:
        raise NotImplementedError

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Index pairs, as for a regressor with ``random_state=0``.

        Parameters
        ----------
        X, y, groups
            As for ``search``.
        """
        yield from self.splitter(_setting(self, Table(X), groups)).split(X, y, groups)


@dataclass(frozen=True, eq=False)
class CrossValidation(Evaluator):
    """The mean loss over folds.

    Parameters
    ----------
    cv : int, splitter or index pairs, optional
        As in scikit-learn, but a number splits by group if there are ``groups``. Without it there are five
        folds: by group with ``groups``; else in time order if the table's index or one of its columns has
        dates in order; else shuffled. Those not in time order are stratified for classifiers.

    Examples
    --------
    >>> [test.tolist() for _, test in CrossValidation(2).split([[1], [2], [3], [4]])]
    [[0, 1], [2, 3]]
    """

    cv: Any = None

    def splitter(self, setting: Setting) -> Any:
        kinds = (
            (ms.GroupKFold, ms.StratifiedGroupKFold) if setting.n_groups else (ms.KFold, ms.StratifiedKFold)
        )
        if self.cv is None:
            n_splits = setting.n_splits or min(N_FOLDS, max(setting.n_groups or N_FOLDS, 2))
            if setting.dates is not None:
                return DateSplit(setting.dates, n_splits)
            return kinds[setting.stratify](n_splits, shuffle=True, random_state=setting.seed)
        if isinstance(self.cv, Integral) or (setting.n_splits and not hasattr(self.cv, "n_splits")):
            return kinds[setting.stratify](setting.n_splits or self.cv)
        splitter = seeded_splitter(ms.check_cv(self.cv), setting.seed)
        if setting.n_splits:
            splitter.n_splits = setting.n_splits
        return splitter


@dataclass(frozen=True)
class WithNSplits(Evaluator):
    """Another number of the same kind of folds."""

    kind: CrossValidation
    n_splits: int

    def splitter(self, setting: Setting) -> Any:
        return self.kind.splitter(replace(setting, n_splits=self.n_splits))


@dataclass(frozen=True, eq=False)
class Holdout(Evaluator):
    """The loss on one validation set.

    Parameters
    ----------
    test_size : float or int, default=0.25
        The share or number of the rows to hold out. They are chosen as ``CrossValidation`` makes its folds:
        by group, the latest dates, or at random and stratified.
    X, y : table and array-like, optional
        A validation set of your own, in place of ``test_size``.
    sample_weight : array-like, optional
        The weights of its rows.
    """

    test_size: float = 0.25
    X: Any = None
    y: Any = None
    sample_weight: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.test_size, Real):
            raise TypeError(f"test_size takes a number; got {type(self.test_size).__name__}. Name X= and y=.")

    def splitter(self, setting: Setting) -> Any:
        if self.X is not None or self.y is not None:
            raise ValueError("Holdout(X=, y=) takes both X and y, and is passed as evaluator=.")
        if setting.dates is not None:
            return DateSplit(setting.dates, test_size=self.test_size)
        kind = ms.StratifiedShuffleSplit if setting.stratify else ms.ShuffleSplit
        kind = ms.GroupShuffleSplit if setting.n_groups else kind
        return kind(1, test_size=self.test_size, random_state=setting.seed)


@dataclass(frozen=True)
class InSample(Evaluator):
    """The loss on the training rows.

    Parameters
    ----------
    criterion : {"aic", "bic"}, optional
        Measure this information criterion in place of the loss.
    """

    criterion: str | None = None

    def __post_init__(self) -> None:
        check_choice("criterion", self.criterion, (None, "aic", "bic"))

    def splitter(self, setting: Setting) -> Any:
        return self

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        rows = np.arange(Table(X).n_rows)
        yield rows, rows


def _setting(evaluator: Any, table: Table, groups: Any, stratify: bool = False, seed: int = 0) -> Setting:
    if groups is not None:
        return Setting(stratify, len(pd.unique(np.asarray(groups).ravel())), None, seed)
    kind = getattr(evaluator, "kind", evaluator)
    follows_dates = isinstance(kind, Holdout) or (isinstance(kind, CrossValidation) and kind.cv is None)
    return Setting(stratify, 0, find_dates(table) if follows_dates else None, seed)


def choose_evaluator(cv: Any, evaluator: Any) -> Any:
    if cv is not None and evaluator is not None:
        raise ValueError(f"Pass cv or evaluator, not both; got cv={cv!r} and evaluator={evaluator!r}.")
    if evaluator is None:
        return cv if isinstance(cv, Evaluator) else CrossValidation(cv)
    if isinstance(evaluator, str | type) or not hasattr(evaluator, "split"):
        raise TypeError(
            "evaluator takes CrossValidation(), Holdout(), InSample() or an object with split(X, y, groups); "
            f"got {evaluator!r}."
        )
    return evaluator


def evaluator_for_rows(evaluator: Any, table: Table, groups: Any, rows: Ints) -> Any:
    """The evaluator for a search on these ``rows`` of a table, which alone may not show its time order."""
    dates = _setting(evaluator, table, groups).dates
    if dates is None or not np.ptp(dates[rows]):
        return evaluator
    return evaluator.splitter(Setting(dates=dates[rows]))


def make_folds(
    evaluator: Any, table: Table, y: Any, groups: Any, stratify: bool, seed: int
) -> tuple[Sequence[Split], str]:
    """The splits, and a few words that name them."""
    if isinstance(evaluator, Evaluator):
        splitter = evaluator.splitter(_setting(evaluator, table, groups, stratify, seed))
    else:
        splitter = seeded_splitter(evaluator, seed)
    rows = np.arange(table.n_rows)
    # With groups, it has a warning to give.
    if type(splitter) is ms.LeaveOneOut and groups is None and len(rows) > 1:
        return LeftOut(rows), _describe(splitter, LeftOut(rows))
    folds = [
        (rows[np.asarray(train)], rows[np.asarray(test)])
        for train, test in splitter.split(table.data, y, groups)
    ]
    if not folds or not all(len(train) and len(test) for train, test in folds):
        raise ValueError(
            "cv takes splits with rows on both sides; got none, or an empty side. A generator serves only "
            "one search: pass a list."
        )
    return compacted(folds, len(rows)), _describe(splitter, folds)


def _describe(splitter: Any, folds: Sequence[Split]) -> str:
    if isinstance(splitter, InSample):
        return "the training rows"
    if len(folds) == 1:
        return f"{len(folds[0][1]):,} held-out rows"
    name = "TimeSeriesSplit by date" if isinstance(splitter, DateSplit) else type(splitter).__name__
    shuffled = ", shuffled" if getattr(splitter, "shuffle", False) else ""
    return f"{len(folds)} folds ({'given' if name.startswith('_') else name}{shuffled})"
