"""What the display of a ``Result`` says."""

import math
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np

from searchfs._core.history import Status
from searchfs._core.pareto import beats
from searchfs._results.names import FeatureNames
from searchfs._results.optimism import expected_optimism, n_scored_rows
from searchfs._results.record import SearchRecord
from searchfs._utils.display import Page, count, measured, name_list, number, shortened

MOST_ROWS = 12
ENDINGS = {
    "finished": "finished",
    "stalled": "stalled, proposing only what it had tried",
    "interrupted": "interrupted",
}
# The expected optimism, as a share of the gain over the constant predictor.
SLIGHT, SEVERE = 0.15, 0.5


def result_page(record: SearchRecord, chosen: int) -> Page:
    """``chosen`` is a row of the history."""
    setup, columns, names = record.setup, record.columns(chosen), FeatureNames(record)
    (size,), (loss,), (error,) = record.points(np.array([chosen]))
    total = len(setup.labels)
    kept = f"{size:,} of {count(total, 'feature')}"
    if any(len(group) > 1 for group in names.groups):
        kept = f"{count(size, 'feature')} ({len(columns):,} of {total:,} columns)"
    metric = "; ".join([f"{setup.metric_name} {measured(setup.sign * loss, error)}", *_baselines(record)])
    ending = ENDINGS.get(record.stop_reason, f"stopped by {record.stop_reason}")
    search = f"{count(record.n_evals, 'subset')} by {shortened(record.strategy_name, 120)}; {ending}"
    if record.n_ruled_out:
        search += f", with the other {record.n_ruled_out:,} ruled out by bounds"
    facts = [("Metric", metric), ("Search", search)]
    if setup.estimator is not None:
        reason = record.why_refitted
        facts = [
            ("Metric", metric),
            ("", f"{_caution(record, chosen, loss)} assess gives an honest figure."),
            ("Scored on", setup.folds_name),
            ("Search", search),
            ("Engine", f"none: refitted, because {reason}" if reason else record.engine),
        ]
    facts += [*_options(record, chosen), *_screens(record), *_failures(record)]
    metrics = map(shortened, [setup.metric_name, *record.metrics(chosen)])
    header = ["", "size", *["price"] * record.space.is_priced, *metrics, "features, new ones first"]
    return Page(names.listed(f"{kept}: ", columns), facts, header, list(_front_rows(record, names, chosen)))


def _baselines(record: SearchRecord) -> Iterator[str]:
    setup, history, space = record.setup, record.history, record.space
    is_full = (history.sizes == space.n_features) & (history.status != Status.RACED)
    if len(rows := np.flatnonzero(is_full[: len(history)])[:1]):
        n_columns, loss = len(record.columns(rows[0])), record.points(rows)[1][0]
        full = f"all {n_columns:,} {'searched ' * (n_columns < len(setup.labels))}columns"
        is_estimate = history.status[rows[0]] == Status.ESTIMATED and rows[0] not in record.confirmed
        if math.isinf(loss):
            yield f"it fails on {full}"
        elif n_columns > 1:
            yield f"{full} have {number(setup.sign * loss)}" + " (the engine's estimate)" * bool(is_estimate)
    if math.isfinite(setup.constant_loss):
        yield f"the constant predictor has {number(setup.sign * setup.constant_loss)}"


def _caution(record: SearchRecord, chosen: int, loss: float) -> str:
    """What the chosen subset's loss is worth."""
    constant = record.setup.constant_loss
    if math.isfinite(constant) and not beats(loss, constant):
        return "The choice does not beat the constant predictor, even by this optimistic figure:"
    if np.array_equal(*record.setup.folds[0]):
        return "This is optimistic, since the subset was fitted and chosen on the same rows:"
    if not math.isfinite(constant):
        return "This is optimistic, since the subset was chosen for it:"
    share = expected_optimism(record, chosen) / (constant - loss)
    if share < SLIGHT:
        return "This is optimistic, since the subset was chosen for it, but probably only slightly:"
    if share < SEVERE:
        return (
            f"This is optimistic, since the subset was chosen for it. Roughly {round(share, 1):.0%} of the "
            "gain over the constant may be chance:"
        )
    return (
        f"This is so optimistic that it means little. With so few rows ({n_scored_rows(record):,} scored) "
        f"for this search, {'most' if share < 1 else 'all'} of the gain over the constant may be chance:"
    )


def _options(record: SearchRecord, chosen: int) -> Iterator[tuple[str, str]]:
    if record.space.is_priced:
        yield "Price", f"{record.history.prices[chosen]:,g}; all columns cost {record.setup.full_price:,g}"
    if record.setup.grid:
        setting = ", ".join(f"{key}={shortened(value, 60)}" for key, value in record.setting(chosen).items())
        yield "Tuned", f"{setting or 'the estimator as given'}, of {count(len(record.setup.grid), 'setting')}"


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


def _front_rows(record: SearchRecord, names: FeatureNames, chosen: int) -> Iterator[list[str]]:
    """The front, thinned out towards its large end, and the chosen subset wherever it lies."""
    front = record.front.rows()
    is_behind = chosen not in front
    if len(front) > MOST_ROWS:
        front = front[np.geomspace(1, len(front), MOST_ROWS).round().astype(int) - 1]
    rows = np.union1d(front, [chosen])
    rows = rows[np.lexsort((rows == chosen, record.history.prices[rows]))]
    before: set[int] = set()
    for row, size, loss, error in zip(rows.tolist(), *record.points(rows), strict=True):
        columns, note = set(record.columns(row)), " (behind the front)" * (is_behind and row == chosen)
        features = names.of((*sorted(columns - before), *sorted(columns & before)))
        values = [f"{record.history.prices[row]:,g}"] * record.space.is_priced
        values += [measured(record.setup.sign * loss, error), *map(number, record.metrics(row).values())]
        room = max(55 - len(note) - 10 * (len(values) - 1), 20)
        yield [">" * (row == chosen), f"{size:,}", *values, name_list(features, room) + note]
        before = before if note else columns
