"""What the display of a ``Result`` says."""

import math
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np

from searchfs.arrays import Ints
from searchfs.display import Page, count, measured, name_list, number, shortened
from searchfs.findings import Findings

MOST_ROWS = 12
ENDINGS = {
    "finished": "finished",
    "stalled": "stalled, proposing only what it had tried",
    "interrupted": "interrupted",
}


def result_page(findings: Findings, front: Ints, chosen: int) -> Page:
    """``front`` and ``chosen`` are rows of the ledger."""
    setup, columns = findings.setup, findings.columns(chosen)
    (size,), (loss,), (error,) = findings.points(np.array([chosen]))
    total = len(setup.labels)
    kept = f"{size:,} of {count(total, 'feature')}"
    if size != len(columns):
        kept = f"{count(size, 'feature')} ({len(columns):,} of {total:,} columns)"
    metric = f"{setup.metric_name} {measured(setup.sign * loss, error)}"
    ending = ENDINGS.get(findings.stop_reason, f"stopped by {findings.stop_reason}")
    search = f"{count(findings.n_evals, 'subset')} by {shortened(findings.strategy_name, 120)}; {ending}"
    facts = [("Metric", metric), ("Search", search)]
    if setup.estimator is not None:
        if math.isfinite(setup.constant_loss):
            metric += f"; the constant predictor has {number(setup.sign * setup.constant_loss)}"
        reason = findings.why_refitted
        facts = [
            ("Metric", metric),
            ("", "This is optimistic, since the subset was chosen for it: assess gives an honest figure."),
            ("Scored on", setup.folds_name),
            ("Search", search),
            ("Engine", f"none: refitted, because {reason}" if reason else findings.engine),
        ]
    facts += [*_screens(findings), *_failures(findings)]
    header = ["", "size", shortened(setup.metric_name), "features, new ones first"]
    headline = f"{kept}: {name_list(findings.names(columns))}"
    return Page(headline, facts, header, list(_front_rows(findings, front, chosen)))


def _screens(findings: Findings) -> Iterator[tuple[str, str]]:
    for screen, group in groupby(findings.screened, itemgetter("screen")):
        records = list(group)
        twins = [record.get("kept_instead") for record in records]
        notes = ["" if twin is None else f" (like {shortened(twin)})" for twin in twins]
        names = name_list([record["feature"] for record in records], 130, notes)
        yield "Screened", f"{count(len(records), 'column')} out ({shortened(screen, 80)}): {names}"


def _failures(findings: Findings) -> Iterator[tuple[str, str]]:
    if causes := findings.failures:
        first = shortened(next(iter(causes.values())).splitlines()[0], 200)
        yield "Failed", f"{count(len(causes), 'subset')}, listed in .failures; the first with {first}"


def _front_rows(findings: Findings, front: Ints, chosen: int) -> Iterator[list[str]]:
    """The front, thinned out towards its large end."""
    if len(front) > MOST_ROWS:
        front = front[np.geomspace(1, len(front), MOST_ROWS).round().astype(int) - 1]
    rows = np.union1d(front, [chosen])
    rows = rows[np.argsort(findings.points(rows)[0])]
    before: set[int] = set()
    for row, size, loss, error in zip(rows.tolist(), *findings.points(rows), strict=True):
        columns = set(findings.columns(row))
        names = findings.names((*sorted(columns - before), *sorted(columns & before)))
        value = measured(findings.setup.sign * loss, error)
        yield [">" * (row == chosen), f"{size:,}", value, name_list(names, 55)]
        before = columns
