"""The rules that pick one subset of a search."""

from collections.abc import Callable
from itertools import chain
from numbers import Integral
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from searchfs._results.record import SearchRecord
from searchfs._results.robust import RobustRule, check_robust
from searchfs._tables.table import listing

Rule = str | int | Callable[[pd.DataFrame], Any]


def _best(record: SearchRecord) -> int:
    return int(record.front.rows()[-1])


def _one_se(record: SearchRecord) -> int:
    _, losses, errors = record.points(rows := record.front.rows())
    return int(rows[np.argmax(losses <= losses[-1] + errors[-1])])


def _knee(record: SearchRecord) -> int:
    if len(rows := record.front.rows()) < 3:
        return int(rows[-1])
    prices, losses = record.history.prices[rows], record.points(rows)[1]
    # On scaled axes the chord is x + y = 1. A point above it is no bargain, however far from it.
    below = 1 - (prices - prices[0]) / np.ptp(prices) - (losses - losses[-1]) / np.ptp(losses)
    return int(rows[below.argmax() if below.max() > 1e-12 else -1])


def _robust(record: SearchRecord) -> int:
    check_robust(record.setup)
    if record.robust is not None and record.robust in record.true_rows:
        return record.robust
    rule, rows = RobustRule(record.setup, record.space, record.history), record.true_rows
    return rule.choose(rows, rule.misfits(record.fold_losses(rows)))


def _auto(record: SearchRecord) -> int:
    if record.recommended is not None and record.recommended in record.true_rows:
        return record.recommended
    return NAMED_RULES[record.default_rule](record)


NAMED_RULES: dict[str, Callable[[SearchRecord], int]] = {
    "best": _best,
    "robust": _robust,
    "one_se": _one_se,
    "knee": _knee,
    "auto": _auto,
}


def is_size(rule: Any) -> TypeGuard[int]:
    return isinstance(rule, Integral) and not isinstance(rule, bool)


def check_rule(rule: Any, n_folds: int) -> None:
    if not (is_size(rule) or callable(rule) or (isinstance(rule, str) and rule in NAMED_RULES)):
        raise ValueError(
            f"select takes {listing(NAMED_RULES)}, a size, or a function of the front; got {rule!r}."
        )
    if rule == "one_se" and n_folds < 2:
        raise ValueError("select='one_se' needs a standard error, and one split has none. Use cv, or 'knee'.")


def selected_row(record: SearchRecord, rule: Rule) -> int:
    check_rule(rule, record.history.fold_losses.shape[1])
    if isinstance(rule, str):
        return NAMED_RULES[rule](record)
    answer = rule(record.frame(record.front.rows())) if callable(rule) else rule
    if isinstance(answer, pd.DataFrame) and len(answer) == 1:
        answer = answer.iloc[0]
    size = getattr(answer, "n_features", answer)
    if hasattr(answer, "features"):
        return _row_named(record, answer.features)
    # A row of numbers alone has its size as a float.
    if not (is_size(size) or (size is not answer and float(size).is_integer())):
        raise ValueError(f"A select function returns a row of the front, or its size; got {answer!r}.")
    sizes = record.points(rows := record.front.by_size())[0].tolist()
    if size not in sizes:
        raise ValueError(
            f"select takes one of the sizes in by_size: {listing(sizes, 30)}; got {size}. Search with "
            f"n_features={size} for a subset of that size."
        )
    return int(rows[sizes.index(size)])


def _row_named(record: SearchRecord, features: Any) -> int:
    wanted = set(features)
    for row in chain(record.front.rows().tolist(), record.true_rows.tolist()):
        if len(columns := record.columns(row)) == len(wanted) and wanted.issuperset(record.names(columns)):
            return int(row)
    raise ValueError(
        "A select function returns a subset that may be an answer and that the real estimator has scored, "
        f"as all in by_size are; got {listing(features)}."
    )
