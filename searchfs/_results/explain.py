"""What each feature is worth to the chosen subset, and what could take its place."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from searchfs._core.batch import Batch, Subset, flip
from searchfs._core.objective import Objective
from searchfs._core.pareto import TIE, tied_for_best
from searchfs._evaluation.fold_checks import constant_losses
from searchfs._evaluation.information import criterion_values
from searchfs._evaluation.problem import Problem
from searchfs._objectives import Objectives
from searchfs._results.candidates import Candidates
from searchfs._results.names import FeatureNames
from searchfs._results.record import SET_ASIDE, SearchRecord, Setup, standard_errors
from searchfs._utils.arrays import Floats, Ints
from searchfs._utils.display import number
from searchfs._utils.warning_state import each_warning_once

_REMEDY = (
    "Pass the search's own X, y, sample_weight, params and groups, with the rows in the same order. A given "
    "validation set goes in as evaluator=Holdout(X=, y=), or after the last row of X and y."
)


def explanation(
    record: SearchRecord, row: int, problem: Problem, exhaustive: bool, n_jobs: int | None
) -> pd.DataFrame:
    """The frame of ``Result.explain`` for a row of the history. ``problem`` has the data, on any folds."""
    problem, names = _on_search_folds(problem, record.setup), FeatureNames(record)
    dates = [one["feature"] for one in record.screened if one["screen"] == SET_ASIDE]
    problem = problem.setting_aside(tuple(map(list(record.setup.labels).index, dates)))
    columns, own = record.columns(row), record.fold_losses(np.array([row]))[0]
    chosen = names.features(columns)
    others = sorted(set(record.space.members).difference(chosen))
    with each_warning_once(), ExitStack() as stack:
        objectives = Objectives(problem, "refit" if record.engine == "refit" else "auto", n_jobs, None, stack)
        fastest, true = _checked_objectives(objectives, columns, own)
        candidates = Candidates(problem, record.space, others, len(chosen), fastest, exhaustive)

        def with_each(base: Subset, places: Ints, n_shortlisted: int) -> tuple[Ints, Floats]:
            """The places in ``others`` that were scored in truth, and their fold losses beside ``base``."""
            batch = Batch([others[place] for place in places.tolist()], base)
            if fastest is not true and len(batch) > n_shortlisted:
                best = np.sort(np.argsort(fastest.losses(batch).mean(axis=1), kind="stable")[:n_shortlisted])
                places, batch = places[best], batch.take(best.tolist())
            return places, true.losses(batch) if len(batch) else np.empty((0, len(own)))

        removed = true.losses(Batch(chosen, columns)) if len(chosen) > 1 else _without_features(problem)
        added = np.full((len(others), len(own)), np.nan)
        places, losses = with_each(columns, candidates.additions(), candidates.n_true_additions)
        added[places] = losses
        substitutes, swapped = np.full(len(chosen) + len(others), None), np.full_like(removed, np.nan)
        for place in np.argsort(-removed.mean(axis=1), kind="stable")[: candidates.n_replaced].tolist():
            feature = chosen[place]
            tried = candidates.substitutes(feature, added.mean(axis=1))
            places, losses = with_each(flip(columns, feature), tried, candidates.n_true_substitutes)
            if np.isfinite(losses).all(axis=1).any():
                best = tied_for_best(losses.mean(axis=1))[0]
                substitutes[place], swapped[place] = names.name(others[places[best]]), losses[best]
        failure = next(iter(objectives.failures.causes.values()), None)

    changes, is_chosen = _changes(np.vstack([removed, added]), own), np.arange(len(substitutes)) < len(chosen)
    index = pd.Index(list(map(names.name, chosen + others)), name="feature", tupleize_cols=False)
    table: dict[str, Any] = {
        "chosen": is_chosen,
        "loss_change": (means := changes.mean(axis=1)),
        "se": standard_errors(changes),
        "substitute": pd.Series(substitutes, index, object),
        "substitute_change": np.append(_changes(swapped, own).mean(axis=1), np.full(len(others), np.nan)),
    }
    frame = pd.DataFrame(table, index).take(np.lexsort((np.where(is_chosen, -means, means), ~is_chosen)))
    return record.setup.stamp(frame, groups=names.groups_of(columns), first_failure=failure)


def _on_search_folds(problem: Problem, setup: Setup) -> Problem:
    n_rows, n_used = problem.table.n_rows, 1 + max(int(rows.max()) for fold in setup.folds for rows in fold)
    # Format 1 did not keep the number of rows.
    if n_rows != setup.n_rows if setup.n_rows else n_rows < n_used:
        raise ValueError(
            f"explain takes the {setup.n_rows or n_used:,} rows of the search; got {n_rows:,}. {_REMEDY}"
        )
    return replace(problem, folds=setup.folds)


def _checked_objectives(objectives: Objectives, columns: Subset, own: Floats) -> tuple[Objective, Objective]:
    """The fastest objective and the fastest true one, once that has reproduced the chosen subset's losses."""
    fastest, real, chosen = objectives.fastest, objectives.real, Batch([columns])
    if fastest is not real and fastest.exact:
        if _is_reproduced(fastest.losses(chosen)[0], own):
            return fastest, fastest
        fastest = real
    losses = real.losses(chosen)[0]
    if np.isinf(losses).any() and (error := objectives.failures.first) is not None:
        error.add_note(f"The chosen subset did not fail in the search. {_REMEDY}")
        raise error
    if not _is_reproduced(losses, own):
        raise ValueError(
            f"explain takes the data of the search, on which the chosen subset has the loss "
            f"{number(own.mean(), 7)}; got data on which it has {number(losses.mean(), 7)}. {_REMEDY} If you "
            "did, the estimator no longer fits as it did then: search again."
        )
    return fastest, real


def _is_reproduced(losses: Floats, own: Floats) -> bool:
    """Fold by fold, since a coarse metric often has the same mean on other rows."""
    return bool(np.abs(losses - own).max() <= 1e-5 * np.abs(own).mean() + 1e-14)


def _without_features(problem: Problem) -> Floats:
    losses = constant_losses(problem)
    return np.atleast_2d(criterion_values(problem, losses, np.zeros(1)) if problem.criterion else losses)


def _changes(fold_losses: Floats, own: Floats) -> Floats:
    """Each fold's loss less the chosen subset's; a tie is no change."""
    changes = fold_losses - own
    return np.where(np.abs(changes) <= TIE * np.abs(own), 0.0, changes)
