"""A search as a scikit-learn selector."""

import copy
from typing import Any, ClassVar, Self

from sklearn.base import MetaEstimatorMixin
from sklearn.utils import get_tags

from searchfs._evaluation.problem import Params
from searchfs._pipelines.cloning import clone
from searchfs._results.select import Rule
from searchfs._search.call import Call
from searchfs._search.options import with_option_docs
from searchfs._tables.selector import TableSelector


@with_option_docs
class SubsetSearch(MetaEstimatorMixin, TableSelector):  # type: ignore[misc]
    """A feature-subset search as a selector, for use in a ``Pipeline``.

    Parameters
    ----------
    {estimator}
    {strategy}
    {options}

    Attributes
    ----------
    result_ : Result
    support_ : array of bool

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True)
    >>> SubsetSearch(Ridge(), "sfs", n_features=3).fit_transform(X, y).shape
    (442, 3)
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimator: Any,
        strategy: Any = "auto",
        *,
        scoring: Any = None,
        loss: Any = None,
        cv: Any = None,
        evaluator: Any = None,
        params: Params = None,
        n_features: int | None = None,
        min_features: int = 1,
        max_features: int | None = None,
        fixed: Any = (),
        feature_groups: Any = None,
        prices: Any = None,
        max_price: float | None = None,
        constraints: Any = None,
        tune: Any = None,
        report: Any = None,
        screen: Any = None,
        warm_start: Any = None,
        stop: Any = None,
        max_evals: int | None = None,
        max_time: float | None = None,
        select: Rule = "auto",
        engine: str = "auto",
        race: bool | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
        journal: Any = None,
        callbacks: Any = (),
        progress: bool | str = "auto",
    ) -> None:
        self.estimator = estimator
        self.strategy = strategy
        self.scoring = scoring
        self.loss = loss
        self.cv = cv
        self.evaluator = evaluator
        self.params = params
        self.n_features = n_features
        self.min_features = min_features
        self.max_features = max_features
        self.fixed = fixed
        self.feature_groups = feature_groups
        self.prices = prices
        self.max_price = max_price
        self.constraints = constraints
        self.tune = tune
        self.report = report
        self.screen = screen
        self.warm_start = warm_start
        self.stop = stop
        self.max_evals = max_evals
        self.max_time = max_time
        self.select = select
        self.engine = engine
        self.race = race
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.journal = journal
        self.callbacks = callbacks
        self.progress = progress

    def fit(
        self, X: Any, y: Any = None, *, groups: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Search.

        Parameters
        ----------
        X, y, groups, sample_weight
            As for ``search``.
        **params
            For the estimator's ``fit``, with those given to the constructor.
        """
        for name in ("result_", "support_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        options = self.get_params(deep=False)
        if params:
            if callable(self.params):
                raise ValueError(f"With params as a function, fit takes no other; got {', '.join(params)}.")
            options["params"] = {**(self.params or {}), **params}
        call = Call.of("SubsetSearch", X=X, y=y, groups=groups, sample_weight=sample_weight, **options)
        self.result_ = call.search()
        setup = self.result_.record.setup
        self._keep(list(setup.labels), setup.named, self.result_.support)
        return self

    def __sklearn_clone__(self) -> Self:
        # scikit-learn's own way fails on CatBoost with a list among its options.
        outer = copy.copy(self)
        outer.estimator = None
        cloned: Self = super(SubsetSearch, outer).__sklearn_clone__()
        cloned.estimator = clone(self.estimator)
        return cloned

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            inner = get_tags(self.estimator)
            tags.target_tags.required = inner.target_tags.required
            tags.input_tags.sparse = inner.input_tags.sparse
            tags.input_tags.allow_nan = inner.input_tags.allow_nan
        # The estimator decides what it takes, and transform does not look into columns that it drops.
        tags.no_validation = True
        return tags
