"""The answer of a search."""

from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from searchfs import plotting
from searchfs._evaluation.evaluators import Holdout, InSample, Split
from searchfs._evaluation.fit_params import fit_params, weights_requested
from searchfs._evaluation.problem import Params, Problem, make_problem
from searchfs._evaluation.refit import Fitter
from searchfs._pipelines.restriction import Restriction
from searchfs._results.display import result_page
from searchfs._results.record import SearchRecord
from searchfs._results.select import Rule, selected_row
from searchfs._tables.selector import KeepColumns
from searchfs._tables.table import Table
from searchfs._utils.arrays import Bools
from searchfs._utils.display import Displayed, Page
from searchfs._utils.storage import Stored

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Result(Stored, Displayed):
    """The chosen subset and the front that it was chosen from. It holds no data, and pickles.

    Attributes
    ----------
    features : list
        The chosen columns' labels, in column order; ``x0``, ``x1``, ... for an array.
    n_features : int
        Their size, with a feature group as one.
    loss, se : float
        The search loss (minus the score, with ``scoring``) and its standard error over the folds. The subset
        was chosen for this loss, so it is optimistic: ``assess`` gives an honest one.
    n_evals : int
        Distinct subsets scored.
    engine : str
        The engine that scored them, or ``"refit"``.
    stop_reason : str
        ``"finished"``, ``"stalled"``, ``"interrupted"``, or the criterion that fired (``"max_evals"``).
    """

    _records: ClassVar = {"record": SearchRecord}

    def __init__(self, record: SearchRecord, rule: Rule) -> None:
        self.record = record
        self.n_evals, self.engine, self.stop_reason = record.n_evals, record.engine, record.stop_reason
        row = self.row = selected_row(record, rule)
        self.columns = record.columns(row)
        self.features: list[Hashable] = record.names(self.columns)
        sizes, losses, errors = record.points(np.array([row]))
        self.n_features, self.loss, self.se = int(sizes[0]), float(losses[0]), float(errors[0])

    @property
    def support(self) -> Bools:
        """A mask of the chosen columns."""
        return np.isin(np.arange(len(self.record.setup.labels)), self.columns)

    @property
    def folds(self) -> list[Split]:
        """The training and scored row positions. A given validation set is numbered after the last row."""
        return self.record.setup.folds

    @property
    def estimator(self) -> Any:
        """An unfitted clone of the estimator, with the seeds that it had in the search."""
        return clone(self.record.setup.estimator, safe=False)

    @cached_property
    def by_size(self) -> pd.DataFrame:
        """The best subset of each allowed size: ``n_features``, ``loss``, ``se``, ``features``."""
        return self.record.frame(self.record.front.by_size())

    @cached_property
    def front(self) -> pd.DataFrame:
        """The rows of ``by_size`` that beat every smaller subset."""
        return self.record.frame(self.record.front.rows())

    @cached_property
    def history(self) -> pd.DataFrame:
        """Every evaluation in order, with a ``status``: exact, estimated, raced or failed."""
        return self.record.history_frame()

    @property
    def screened(self) -> pd.DataFrame:
        """What the screens removed: ``feature``, ``screen``, ``score``, and the column ``kept_instead``."""
        return pd.DataFrame(self.record.screened, columns=["feature", "screen", "score", "kept_instead"])

    @property
    def failures(self) -> pd.DataFrame:
        """The subsets that failed: ``features``, ``error``."""
        causes = [(self.record.names(columns), cause) for columns, cause in self.record.failures.items()]
        return pd.DataFrame(causes, columns=["features", "error"])

    def select(self, rule: Rule) -> "Result":
        """The same search with another subset chosen.

        ``rule`` is ``"best"``; ``"one_se"``, the smallest within one standard error of the best; ``"knee"``,
        the furthest below the chord between the front's ends; a size; or a function that takes ``front``
        and returns one of its rows or a size.
        """
        return Result(self.record, rule)

    def transform(self, X: Any) -> Any:
        """The chosen columns of ``X``, by name if it has names, in the type that it came in."""
        setup = self.record.setup
        return Table(X).select(setup.labels, self.columns, setup.named, "the result")

    def refit(self, X: Any, y: Any = None, *, sample_weight: Any = None, params: Params = None) -> Pipeline:
        """Fit the estimator on the chosen columns, as a pipeline that takes rows with all columns."""
        problem = self._problem(X, y, InSample(), sample_weight, params)
        setup, table = self.record.setup, problem.table
        restriction = Restriction(table, problem.y, self.columns)
        keep = KeepColumns(list(setup.labels), list(self.columns), setup.named).fit(table.data)
        model = restriction.estimator(weights_requested(problem))
        arguments = restriction.params(fit_params(problem, problem.folds[0][0]))
        with config_context(**problem.sklearn_config):
            model.fit(keep.transform(table.data), problem.y, **arguments)
        return Pipeline([("select", keep), ("model", model)])

    def test(
        self,
        X_train: Any,
        y_train: Any,
        X_test: Any,
        y_test: Any,
        *,
        sample_weight: Any = None,
        test_weight: Any = None,
        params: Params = None,
    ) -> pd.DataFrame:
        """``front`` with a ``test_loss`` column: each subset fitted on some rows and scored on others.

        After a search on AIC or BIC, that is the default loss: squared error or the Brier score.
        """
        holdout = Holdout(X=X_test, y=y_test, sample_weight=test_weight)
        fitter = Fitter(self._problem(X_train, y_train, holdout, sample_weight, params))
        return self.front.assign(
            test_loss=[fitter(self.record.columns(row), 0) for row in self.record.front.rows()]
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The front with its standard errors, the other subsets behind it, and the chosen point."""
        return plotting.plot_front(
            self.front, self.record.history_frame(names=False), (self.n_features, self.loss), ax=ax
        )

    def plot_progress(self, ax: "Axes | None" = None) -> "Axes":
        """Each evaluation's loss in order, and the best so far."""
        return plotting.plot_progress(self.record.history_frame(names=False), ax=ax)

    def plot_features(self, ax: "Axes | None" = None) -> "Axes":
        """Which features are in which point of the front."""
        return plotting.plot_features(self.front, self.n_features, ax=ax)

    def _page(self) -> Page:
        return result_page(self.record, self.row)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if not isinstance(value, pd.DataFrame)}

    def _problem(self, X: Any, y: Any, evaluator: Any, sample_weight: Any, params: Params) -> Problem:
        setup = self.record.setup
        if setup.estimator is None:
            raise ValueError("A result of minimize has no estimator to fit.")
        aligned = Table(X).select(setup.labels, range(len(setup.labels)), setup.named, "the result")
        scoring, loss = setup.measure
        return make_problem(
            setup.estimator, aligned, y, scoring=scoring, loss=loss, evaluator=evaluator,
            sample_weight=sample_weight, params=params, seed=setup.seed,
        )  # fmt: skip
