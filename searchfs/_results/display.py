"""What the display of a ``Result`` says."""

import math
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np

from searchfs._results.record import SearchRecord
from searchfs._utils.arrays import Ints
from searchfs._utils.display import Page, count, measured, name_list, number, shortened

MOST_ROWS = 12
ENDINGS = {
    "finished": "finished",
    "stalled": "stalled, proposing only what it had tried",
    "interrupted": "interrupted",
}


def result_page(record: SearchRecord, chosen: int) -> Page:
    """``chosen`` is a row of the history."""
    setup, columns = record.setup, record.columns(chosen)
    (size,), (loss,), (error,) = record.points(np.array([chosen]))
    total = len(setup.labels)
    kept = f"{size:,} of {count(total, 'feature')}"
    if size != len(columns):
        kept = f"{count(size, 'feature')} ({len(columns):,} of {total:,} columns)"
    metric = f"{setup.metric_name} {measured(setup.sign * loss, error)}"
    ending = ENDINGS.get(record.stop_reason, f"stopped by {record.stop_reason}")
    search = f"{count(record.n_evals, 'subset')} by {shortened(record.strategy_name, 120)}; {ending}"
    facts = [("Metric", metric), ("Search", search)]
    if setup.estimator is not None:
        if math.isfinite(setup.constant_loss):
            metric += f"; the constant predictor has {number(setup.sign * setup.constant_loss)}"
        reason = record.why_refitted
        facts = [
            ("Metric", metric),
            ("", "This is optimistic, since the subset was chosen for it: assess gives an honest figure."),
            ("Scored on", setup.folds_name),
            ("Search", search),
            ("Engine", f"none: refitted, because {reason}" if reason else record.engine),
        ]
    facts += [*_screens(record), *_failures(record)]
    header = ["", "size", shortened(setup.metric_name), "features, new ones first"]
    headline = f"{kept}: {name_list(record.names(columns))}"
    return Page(headline, facts, header, list(_front_rows(record, record.front.rows(), chosen)))


def _screens(record: SearchRecord) -> Iterator[tuple[str, str]]:
    for screen, group in groupby(record.screened, itemgetter("screen")):
        records = list(group)
        twins = [record.get("kept_instead") for record in records]
        notes = ["" if twin is None else f" (like {shortened(twin)})" for twin in twins]
        names = name_list([record["feature"] for record in records], 130, notes)
        yield "Screened", f"{count(len(records), 'column')} out ({shortened(screen, 80)}): {names}"


def _failures(record: SearchRecord) -> Iterator[tuple[str, str]]:
    if causes := record.failures:
        first = shortened(next(iter(causes.values())).splitlines()[0], 200)
        yield "Failed", f"{count(len(causes), 'subset')}, listed in .failures; the first with {first}"


def _front_rows(record: SearchRecord, front: Ints, chosen: int) -> Iterator[list[str]]:
    """The front, thinned out towards its large end."""
    if len(front) > MOST_ROWS:
        front = front[np.geomspace(1, len(front), MOST_ROWS).round().astype(int) - 1]
    rows = np.union1d(front, [chosen])
    rows = rows[np.argsort(record.points(rows)[0])]
    before: set[int] = set()
    for row, size, loss, error in zip(rows.tolist(), *record.points(rows), strict=True):
        columns = set(record.columns(row))
        names = record.names((*sorted(columns - before), *sorted(columns & before)))
        value = measured(record.setup.sign * loss, error)
        yield [">" * (row == chosen), f"{size:,}", value, name_list(names, 55)]
        before = columns
