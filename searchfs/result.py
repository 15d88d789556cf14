"""The answer of a search."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from searchfs import plotting
from searchfs._evaluation.evaluators import Holdout, InSample, Split, choose_evaluator
from searchfs._evaluation.fold_checks import constant_losses
from searchfs._evaluation.problem import Params, Problem, is_estimator_function, make_problem
from searchfs._evaluation.refit import Fitter, fit_model
from searchfs._evaluation.settings import estimator_with, with_setting
from searchfs._pipelines.cloning import clone
from searchfs._pipelines.seeding import seeded
from searchfs._results.display import result_page
from searchfs._results.explain import explanation
from searchfs._results.names import FeatureNames
from searchfs._results.record import SearchRecord
from searchfs._results.select import Rule, selected_row
from searchfs._tables.selector import KeepColumns
from searchfs._tables.table import Table
from searchfs._utils.arrays import Bools
from searchfs._utils.checks import check_choice, check_number
from searchfs._utils.display import Displayed, Page
from searchfs._utils.storage import Stored

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A plot makes room for this many chosen features, and for every chosen group.
MOST_PLOTTED = 100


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
    def price(self) -> float:
        """The chosen subset's price; without ``prices``, its size."""
        return float(self.record.history.prices[self.row] if self.record.space.is_priced else self.n_features)

    @property
    def best_params(self) -> dict[str, Any]:
        """The chosen subset's best setting of ``tune``; empty without a grid."""
        return self.record.setting(self.row)

    @property
    def metrics(self) -> pd.Series:
        """The chosen subset's value of each metric in ``report``; NaN for a later choice off the front."""
        return pd.Series(self.record.metrics(self.row), dtype=np.float64)

    @property
    def folds(self) -> Sequence[Split]:
        """The training and scored row positions. A given validation set is numbered after the last row."""
        return self.record.setup.folds

    @property
    def estimator(self) -> Any:
        """An unfitted clone of the estimator, with ``best_params`` and the seeds that it had in the search.

        Where a function makes the estimator, it is the one for ``features``.
        """
        setup = self.record.setup
        if is_estimator_function(estimator := setup.estimator):
            estimator = seeded(estimator(list(self.features)), setup.seed)
        return estimator_with(estimator, self.best_params, setup.seed) if setup.grid else clone(estimator)

    @cached_property
    def by_size(self) -> pd.DataFrame:
        """The best subset of each size with a true loss: ``n_features``, ``loss``, ``se``, ``features``."""
        return self.record.frame(self.record.front.by_size())

    @cached_property
    def front(self) -> pd.DataFrame:
        """The subsets that beat every smaller one, or with ``prices``, every cheaper one."""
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

        Parameters
        ----------
        rule : str, int or function
            ``"robust"``, the subset expected to do best on new rows, which may lie behind the front;
            ``"best"``, the lowest loss; ``"one_se"``, the smallest within one standard error of it;
            ``"knee"``, the furthest below the chord between the front's ends; ``"auto"``, the strategy's own
            answer; a size; or a function that takes ``front`` and returns a size, or a row that names a
            subset, which may lie off the front.
        """
        return Result(self.record, rule)

    def transform(self, X: Any) -> Any:
        """The chosen columns, in the type that they came in.

        Parameters
        ----------
        X : table
            Its columns are found by name if it has names, and else by position.
        """
        setup = self.record.setup
        return Table(X).select(setup.labels, self.columns, setup.named, "the result")

    def refit(
        self, X: Any, y: Any = None, *, sample_weight: Any = None, params: Params = None, groups: Any = None
    ) -> Pipeline:
        """Fit the estimator on the chosen columns, as a pipeline that takes rows with all columns.

        Parameters
        ----------
        X, y, sample_weight, params
            As for ``search``.
        groups : array-like, optional
            For a splitter inside the estimator.
        """
        problem = self._problem(X, y, InSample(), sample_weight, params, groups)
        setup = self.record.setup
        keep = KeepColumns(list(setup.labels), list(self.columns), setup.named).fit(problem.table.data)
        return Pipeline(
            [("select", keep), ("model", fit_model(with_setting(problem, self.best_params), self.columns))]
        )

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
        groups: Any = None,
    ) -> pd.DataFrame:
        """``front`` with a ``test_loss`` column: each subset fitted on some rows and scored on others.

        After a search on AIC or BIC, that is the default loss: squared error or the Brier score.
        The chosen subset may lie behind the front, so ``attrs["chosen_test_loss"]`` has its test loss.

        Parameters
        ----------
        X_train, y_train, sample_weight, params, groups
            For the fits, as in ``refit``.
        X_test, y_test, test_weight
            The scored rows, and their weights.
        """
        holdout = Holdout(X=X_test, y=y_test, sample_weight=test_weight)
        problem = self._problem(X_train, y_train, holdout, sample_weight, params, groups)
        record, rows = self.record, self.record.front.rows().tolist()
        losses = {
            row: Fitter(with_setting(problem, record.setting(row)))(record.columns(row), 0)
            for row in dict.fromkeys([*rows, self.row])
        }
        tested = self.front.assign(test_loss=[losses[row] for row in rows])
        tested.attrs |= {"chosen": (self.price, self.loss), "chosen_test_loss": float(losses[self.row])}
        tested.attrs["test_constant_loss"] = float(constant_losses(problem)[0])
        tested.attrs["test_perfect_loss"] = problem.metric.perfect_loss
        return tested

    def explain(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        params: Params = None,
        *,
        groups: Any = None,
        evaluator: Holdout | None = None,
        exhaustive: bool = False,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """What each feature adds to the chosen subset, on the search's own folds.

        Every loss is the real estimator's. Bounds, constraints and ``fixed`` do not apply, ``best_params``
        stay as they are, and screened columns are left out.

        Parameters
        ----------
        X, y, sample_weight, params
            What the search took. Data on which the chosen subset has another loss are refused.
        groups : array-like, optional
            For a splitter inside the estimator.
        evaluator : Holdout, optional
            The search's ``Holdout(X=, y=)``. Or else append its rows to ``X``, ``y`` and ``sample_weight``.
        exhaustive : bool, default=False
            Try every unchosen feature, as an addition and as a substitute for each chosen one. By default
            an engine that only estimates shortlists them: 4 substitutes each and 100 additions, or 1 and 20
            if it is slow. Where there are over 1,000 subsets (300 if it is slow), and more than an engine
            scores in seconds, the F-test picks the features most like the target, or like the one to be
            replaced. Of over 100 chosen features, only the most needed get a substitute.
        n_jobs : int, optional
            As for ``search``.

        Returns
        -------
        DataFrame
            Indexed by feature, a group by its name. The ``chosen`` come first, the most needed at the top,
            and then the others, the most helpful first. ``loss_change`` is the loss without a chosen
            feature, or with another one, minus ``loss``: ``inf`` if that subset fails, NaN if it was not
            scored. Without the only feature, the constant predictor is left. ``se`` is the change's
            standard error over the folds. ``substitute`` is the unchosen feature that does best in a
            chosen one's place, and ``substitute_change`` the loss after that swap, minus ``loss``.

        Examples
        --------
        >>> import searchfs
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import LinearRegression
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> result = searchfs.search(LinearRegression(), X, y, "sfs", n_features=2)
        >>> result.explain(X, y).query("chosen").index.tolist()
        ['bmi', 's5']
        """
        check_choice("exhaustive", exhaustive, (False, True))
        if n_jobs is not None:
            check_number("n_jobs", n_jobs, Integral)
        given = choose_evaluator(None, evaluator)
        has_rows = isinstance(given, Holdout) and given.X is not None
        rows = given if has_rows else InSample(self.record.setup.criterion)
        problem = self._problem(X, y, rows, sample_weight, params, groups)
        return explanation(self.record, self.row, with_setting(problem, self.best_params), exhaustive, n_jobs)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The front with its standard errors, the other subsets behind it, and the chosen point.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        """
        return plotting.plot_front(
            self.front, self.record.history_frame(names=False), (self.price, self.loss), ax=ax
        )

    def plot_progress(self, ax: "Axes | None" = None) -> "Axes":
        """Each evaluation's loss in order, and the best so far.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        """
        return plotting.plot_progress(self.record.history_frame(names=False), ax=ax)

    def plot_features(self, ax: "Axes | None" = None) -> "Axes":
        """Which features are in which point of the front, a feature group by its name.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        """
        names, front = FeatureNames(self.record), self.front.copy()
        subsets = map(self.record.columns, self.record.front.rows().tolist())
        front["features"] = pd.Series(list(map(names.of, subsets)), dtype=object)
        chosen = names.of(self.columns)
        keep = chosen if len(chosen) <= MOST_PLOTTED else names.groups_of(self.columns)
        return plotting.plot_features(front, chosen, keep=set(keep), ax=ax)

    def plot_explanation(self, X: Any, y: Any = None, *, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """``explain`` as bars. ``plotting.plot_explanation`` draws a frame that you already have.

        Parameters
        ----------
        X, y, **options
            As for ``explain``.
        ax : matplotlib Axes, optional
        """
        return plotting.plot_explanation(self.explain(X, y, **options), ax=ax)

    def _page(self) -> Page:
        return result_page(self.record, self.row)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if not isinstance(value, pd.DataFrame)}

    def _problem(
        self, X: Any, y: Any, evaluator: Any, sample_weight: Any, params: Params, groups: Any
    ) -> Problem:
        setup = self.record.setup
        if setup.estimator is None:
            raise ValueError("A result of minimize has no estimator to fit.")
        aligned = Table(X).select(setup.labels, range(len(setup.labels)), setup.named, "the result")
        scoring, loss = setup.measure
        return make_problem(
            setup.estimator, aligned, y, scoring=scoring, loss=loss, evaluator=evaluator,
            sample_weight=sample_weight, params=params, groups=groups, seed=setup.seed,
        )  # fmt: skip
