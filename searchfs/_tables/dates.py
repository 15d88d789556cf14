"""Whether a table's rows are ordered in time, and by which dates."""

import datetime
import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.special import gammaln

from searchfs._tables.table import Table, values_of
from searchfs._utils.arrays import Ints

_YEAR = r"\s*(?:1[6-9]|2[01])\d\d"
_DAY_OR_MONTH = re.compile(_YEAR + r"[-/]\d\d(?:[-/]\d\d(?:[T ].*)?)?\s*")
_WEEK_OR_QUARTER = re.compile(_YEAR + r"-?(?:W\d\d(?:-\d)?|Q[1-4])")
_YEAR_LAST = re.compile(rf"\s*(\d\d?)[-/.](\d\d?)[-/.]({_YEAR})( .*)?")
N_SAMPLED_ROWS, N_TRIED_VALUES = 16, 6
# A date that more of the rows share leaves too few on its other side.
LARGEST_SHARE = 0.8
# How unlikely the order must be by chance. Six sorted dates pass the first.
CHANCE_IF_SORTED, CHANCE_IF_STACKED = 3e-3, 1e-4


def find_dates(table: Table) -> Ints | None:
    """Each row's rank in time, from the index level or column with the most dates in order; else None.

    Dates are in order if they rise or fall down the table, or down each of several stacked series.
    """
    ranked = (_ranks(values) for _, values in _date_columns(table))
    return max((ranks for ranks in ranked if ranks is not None), key=np.max, default=None)


def ordered_date_columns(table: Table) -> list[int]:
    found = _date_columns(table)
    return [place for place, values in found if place is not None and _ranks(values) is not None]


def _candidate_columns(table: Table) -> Iterator[tuple[int | None, Any]]:
    """The index levels and columns whose dtype could hold dates: a column's place, and values by position."""
    X = table.data
    if isinstance(X, pd.DataFrame):
        levels = map(X.index.get_level_values, range(X.index.nlevels))
        yield from ((None, level) for level in levels if level.dtype.kind in "OUM")
        places = [place for place, dtype in enumerate(X.dtypes.tolist()) if dtype.kind in "OUM"]
        yield from ((place, X.iloc[:, place].array) for place in places)
    elif table.is_frame:
        frame = nw.from_native(X, eager_only=True)
        kinds = (nw.Date, nw.Datetime, nw.String, nw.Categorical, nw.Enum)
        dtypes = enumerate(frame.schema.values())
        yield from ((place, frame[:, place]) for place, dtype in dtypes if dtype in kinds)
    elif X.dtype.kind in "OUM":
        yield from enumerate(X.T)


def _date_columns(table: Table) -> Iterator[tuple[int | None, Any]]:
    """Those that have a date among a few of their values, gaps aside."""
    rows = np.random.default_rng(0).integers(table.n_rows, size=N_SAMPLED_ROWS).tolist()
    for place, column in _candidate_columns(table):
        present = (value for row in rows if pd.isna(value := column[row]) is not True)
        if any(map(_is_date, islice(present, N_TRIED_VALUES))):
            yield place, values_of(column) if isinstance(column, nw.Series) else column


def _is_date(value: Any) -> bool:
    if isinstance(value, str):
        return any(form.fullmatch(value) for form in (_DAY_OR_MONTH, _WEEK_OR_QUARTER, _YEAR_LAST))
    return isinstance(value, datetime.date | np.datetime64 | pd.Period)


def _sortable(distinct: Any) -> pd.Index:
    """Values that sort in time order, and are missing where there is no date."""
    values = pd.Index(distinct.astype(object) if distinct.dtype == "category" else distinct).infer_objects()
    if values.dtype.kind == "M" or isinstance(values, pd.PeriodIndex):
        return values
    text = values.astype(str).str.strip().str.removesuffix(" UTC")
    if text[:N_SAMPLED_ROWS].str.fullmatch(_WEEK_OR_QUARTER.pattern).any():
        return text.where(text.str.fullmatch(_WEEK_OR_QUARTER.pattern))
    if text[:N_SAMPLED_ROWS].str.fullmatch(_YEAR_LAST.pattern).any():
        return _with_year_last(text)
    return pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")


def _with_year_last(text: pd.Index) -> pd.Index:
    """Month first or day first: whichever makes more dates, or else takes the shorter way through them."""
    parts = text.str.extract(f"^{_YEAR_LAST.pattern}$")
    codes, clock = parts[3].fillna("").factorize()
    times = pd.to_datetime("2000-01-01" + clock, format="mixed", utc=True, errors="coerce")
    since_midnight = (times - pd.Timestamp("2000-01-01", tz="UTC"))[codes]
    days = (parts[2] + "-" + parts[month] + "-" + parts[1 - month] for month in (0, 1))
    readings = [pd.Series(pd.to_datetime(one, format="%Y-%m-%d", errors="coerce")) for one in days]
    best = min(readings, key=lambda dates: (dates.isna().sum(), (dates.diff().dt.days ** 2).sum()))
    return pd.Index(best) + since_midnight


def _ranks(values: Any) -> Ints | None:
    """Ranks from 0, if most rows have a date and those are in order. A gap takes the date above it."""
    try:
        codes, distinct = pd.Series(values).factorize()
    except TypeError:  # Lists and dicts have no hash.
        return None
    ranks: Ints = np.append(_sortable(distinct).factorize(sort=True)[0], -1)[codes]
    is_dated = ranks >= 0
    if is_dated.mean() <= 0.5 or not _is_in_order(ranks[is_dated]):
        return None
    return np.asarray(ranks[is_dated][np.maximum(is_dated.cumsum() - 1, 0)])


def _is_in_order(ranks: Ints) -> bool:
    """Whether the dates form far fewer rising or falling runs than a shuffle of them would."""
    if np.bincount(ranks).max() > LARGEST_SHARE * len(ranks):
        return False
    changes = ranks[np.diff(ranks, prepend=-1) != 0]
    rises = np.diff(changes) > 0
    n_runs = 1 + min(rises.sum(), (~rises).sum(), (rises[1:] != rises[:-1]).sum())
    if n_runs == 1:
        return _log_chance(ranks, n_runs) < math.log(CHANCE_IF_SORTED)
    # A person's rows repeat their birthday, so the changes of date must be in order too. Two dates always
    # alternate, which shows nothing.
    if ranks.max() == 1 and len(changes) < len(ranks):
        return False
    return _log_chance(changes, n_runs) < math.log(CHANCE_IF_STACKED)


def _log_chance(ranks: Ints, n_runs: int) -> float:
    """A bound on the probability that shuffled dates are as well ordered as these."""
    counts = np.bincount(ranks)
    if np.array_equal(ranks, np.resize(np.arange(len(counts))[:: -1 if ranks[0] else 1], len(ranks))):
        # Every series has every date, so that even the shortest ones show.
        log_ways = math.log(2)
    else:
        # Such an order is fixed by each run's direction, and by how many rows of each date it has.
        log_ways = (gammaln(counts + n_runs) - gammaln(counts + 1) - gammaln(n_runs)).sum()
        log_ways += n_runs * math.log(2)
    return float(log_ways - gammaln(len(ranks) + 1) + gammaln(counts + 1).sum())
