"""On which rows a subset is fitted and scored. Anything with ``split(X, y, groups)`` will do."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn import model_selection as ms

from searchfs._tables.table import Table, is_frame
from searchfs._utils.arrays import Ints
from searchfs._utils.checks import check_choice

Split = tuple[Ints, Ints]
N_FOLDS = 5


@dataclass(frozen=True)
class Setting:
    """What the default splits depend on."""

    stratify: bool = False
    n_groups: int = 0
    time_direction: int = 0
    seed: int = 0


def _count(groups: Any) -> int:
    return 0 if groups is None else len(pd.unique(np.asarray(groups).ravel()))


def time_direction(X: Any) -> int:
    """1 or -1 if a datetime index or column rises or falls down the table, and else 0."""
    clocks: list[Any] = []
    if isinstance(X, pd.DataFrame):
        clocks = [X.index.get_level_values(level) for level in range(X.index.nlevels)]
        clocks = [clock for clock in clocks if _is_time(clock.dtype)]
        kinds = enumerate(X.dtypes.tolist())
        clocks += [
            X.iloc[:, place] for place, dtype in kinds if _is_time(dtype) or _holds_dates(X, place, dtype)
        ]
    elif is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        names = [name for name, dtype in frame.schema.items() if dtype in (nw.Date, nw.Datetime)]
        clocks = [pd.Index(frame[name].to_numpy()) for name in names]
    clocks = [clock.dropna() for clock in clocks if clock.notna().mean() > 0.5]
    directions = (int(clock.is_monotonic_increasing) - int(clock.is_monotonic_decreasing) for clock in clocks)
    return next(filter(None, directions), 0)


def _is_time(dtype: Any) -> bool:
    return dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype)


def _holds_dates(X: pd.DataFrame, place: int, dtype: Any) -> bool:
    return dtype.type is np.object_ and pd.api.types.infer_dtype(X.iloc[:, place]) in ("date", "datetime")


def seeded_splitter(splitter: Any, seed: int) -> Any:
    """A copy, so that the caller's generator stays as it is, with a seed if it shuffles without one."""
    splitter = copy.deepcopy(splitter)
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = seed
    return splitter


@dataclass(frozen=True)
class _NewestFirst:
    """Splits in time for a table whose latest row comes first."""

    splitter: Any

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        last = Table(X).n_rows - 1
        return ((last - train[::-1], last - test[::-1]) for train, test in self.splitter.split(X))


@dataclass(frozen=True)
class _Tail:
    """One split that scores on the last rows."""

    test_size: float

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        yield tuple(ms.train_test_split(np.arange(Table(X).n_rows), test_size=self.test_size, shuffle=False))


def _in_time(splitter: Any, setting: Setting) -> Any:
    return splitter if setting.time_direction > 0 else _NewestFirst(splitter)


class Evaluator:
    """A built-in evaluator, which picks its splitter to suit the data."""

    def splitter(self, setting: Setting) -> Any:
        raise NotImplementedError

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Index pairs, as for a regressor with ``random_state=0``."""
        setting = Setting(n_groups=_count(groups), time_direction=time_direction(X))
        yield from self.splitter(setting).split(X, y, groups)


@dataclass(frozen=True, eq=False)
class CrossValidation(Evaluator):
    """The mean loss over folds.

    ``cv`` means what it does in scikit-learn, but a number splits by group if there are ``groups``.
    Without it there are five folds: by group with ``groups``; else in time order if the table has a sorted
    datetime index or column; else shuffled. They are stratified for classifiers.
    """

    cv: Any = None

    def splitter(self, setting: Setting) -> Any:
        if self.cv is None and setting.time_direction and not setting.n_groups:
            return _in_time(ms.TimeSeriesSplit(N_FOLDS), setting)
        if self.cv is None or isinstance(self.cv, Integral):
            kinds = (
                (ms.GroupKFold, ms.StratifiedGroupKFold)
                if setting.n_groups
                else (ms.KFold, ms.StratifiedKFold)
            )
            if self.cv is None:
                n_folds = min(N_FOLDS, max(setting.n_groups or N_FOLDS, 2))
                return kinds[setting.stratify](n_folds, shuffle=True, random_state=setting.seed)
            return kinds[setting.stratify](self.cv)
        return seeded_splitter(ms.check_cv(self.cv), setting.seed)


@dataclass(frozen=True, eq=False)
class Holdout(Evaluator):
    """The loss on one validation set: a share or number of the rows, or the given ``X`` and ``y``.

    Rows are held out as ``CrossValidation`` makes its folds: by group, from the end of time, or stratified.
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
        if setting.time_direction and not setting.n_groups:
            return _in_time(_Tail(self.test_size), setting)
        kind = ms.StratifiedShuffleSplit if setting.stratify else ms.ShuffleSplit
        kind = ms.GroupShuffleSplit if setting.n_groups else kind
        return kind(1, test_size=self.test_size, random_state=setting.seed)


@dataclass(frozen=True)
class InSample(Evaluator):
    """The training loss, or with ``criterion="aic"`` or ``"bic"`` that information criterion."""

    criterion: str | None = None

    def __post_init__(self) -> None:
        check_choice("criterion", self.criterion, (None, "aic", "bic"))

    def splitter(self, setting: Setting) -> Any:
        return self

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        rows = np.arange(Table(X).n_rows)
        yield rows, rows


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


def make_folds(
    evaluator: Any, table: Table, y: Any, groups: Any, stratify: bool, seed: int
) -> tuple[list[Split], str]:
    """The splits, and a few words that name them."""
    if isinstance(evaluator, Evaluator):
        splitter = evaluator.splitter(Setting(stratify, _count(groups), time_direction(table.data), seed))
    else:
        splitter = seeded_splitter(evaluator, seed)
    rows = np.arange(table.n_rows)
    folds = [
        (rows[np.asarray(train)], rows[np.asarray(test)])
        for train, test in splitter.split(table.data, y, groups)
    ]
    if not folds or not all(len(train) and len(test) for train, test in folds):
        raise ValueError(
            "cv takes splits with rows on both sides; got none, or an empty side. A generator serves only "
            "one search: pass a list."
        )
    return folds, _describe(splitter, folds)


def _describe(splitter: Any, folds: list[Split]) -> str:
    if isinstance(splitter, InSample):
        return "the training rows"
    if len(folds) == 1:
        return f"{len(folds[0][1]):,} held-out rows"
    name = type(splitter.splitter if isinstance(splitter, _NewestFirst) else splitter).__name__
    shuffled = ", shuffled" if getattr(splitter, "shuffle", False) else ""
    return f"{len(folds)} folds ({'given' if name.startswith('_') else name}{shuffled})"
