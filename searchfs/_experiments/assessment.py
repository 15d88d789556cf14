"""What the outer folds say together."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from searchfs import plotting
from searchfs._core.batch import Subset
from searchfs._core.pareto import TIE
from searchfs._results.names import FeatureNames
from searchfs._results.record import Setup
from searchfs._search.features import Features
from searchfs._utils.arrays import Bools, Floats
from searchfs._utils.display import Abridged, Displayed, Page, count, measured, name_list, number, shortened
from searchfs._utils.storage import Stored
from searchfs.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CONFIDENCE = 0.95
LOSSES = ("loss", "search_loss", "all_features_loss", "f_test_loss")


class OuterFold(NamedTuple):
    columns: Subset
    n_features: int
    loss: float
    search_loss: float
    all_features_loss: float
    f_test_loss: float
    # Indexed by a limit on the size, for the largest subset within it.
    by_size: pd.DataFrame
    # Further columns of by_fold: reported metrics, the price, tuned parameters.
    extras: dict[Any, Any]


class Assessment(Stored, Displayed):
    """What ``assess`` returns. Each loss is a mean over the outer folds, and minus the score for a scorer.

    Attributes
    ----------
    loss, se : float
        The held-out loss of each fold's chosen subset, and its standard error.
    search_loss : float
        What the searches themselves reported for those subsets.
    all_features_loss, f_test_loss, constant_loss : float
        Held-out baselines: every column; as many features as were chosen, by the F-test; the best constant
        prediction. NaN where one does not apply or cannot be fitted.
    by_fold : DataFrame
        All of those for each outer fold, with its ``n_features`` and ``features``, each metric of
        ``report``, and any ``price`` and ``params``.
    by_size : DataFrame
        ``n_features``, ``loss``, ``se``, ``search_loss``. A search with no subset of a size gives its next
        smaller one.
    frequency : Series
        The share of the outer folds that chose each feature, highest first. A feature group has one row,
        under its name.
    stability : float
        Nogueira's index over the features that are not fixed: 1 if all folds agree, about 0 for chance.
    result : Result
        The search on all rows, whose features are the ones to use.
    folds : list of index pairs
        The outer folds.
    """

    _records: ClassVar = {"_setup": Setup}
    _reported: Sequence[Any] = ()

    def __init__(
        self,
        result: Result,
        setup: Setup,
        features: Features,
        folds: list[OuterFold],
        constant: Floats,
        reported: Sequence[Any],
    ) -> None:
        self._reported = reported
        self.result, self.folds, self._setup = result, list(setup.folds), setup
        self._n_features = len(features.fixed) + len(features.free)
        by_fold = pd.DataFrame({name: [getattr(fold, name) for fold in folds] for name in LOSSES})
        by_fold["constant_loss"] = constant
        means = by_fold.mean(skipna=False).tolist()
        self.loss, self.search_loss, self.all_features_loss, self.f_test_loss, self.constant_loss = means
        self.se = float(by_fold["loss"].sem())
        by_fold["n_features"] = [fold.n_features for fold in folds]
        by_fold["features"] = [result.record.names(fold.columns) for fold in folds]
        by_fold = by_fold.join(pd.DataFrame([fold.extras for fold in folds]))
        self.by_fold = setup.stamp(by_fold.rename_axis("fold"))
        self.by_size = setup.stamp(_by_size(folds))
        chosen = np.array([np.isin(np.arange(len(setup.labels)), fold.columns) for fold in folds])
        names = FeatureNames(result.record)
        first_columns = [feature[0] for feature in names.features(range(len(setup.labels)))]
        labels = pd.Index(names.of(first_columns), name="feature", tupleize_cols=False)
        frequency = pd.Series(chosen[:, first_columns].mean(axis=0), labels, name="frequency")
        self.frequency = frequency.sort_values(ascending=False, kind="stable")
        self.stability = nogueira(chosen[:, [unit[0] for unit in features.free]])

    @property
    def metrics(self) -> pd.Series:
        """The held-out mean of each metric in ``report``, or else of the search's, in its natural sign."""
        if not self._reported:
            return pd.Series({self._setup.metric_name: self._setup.sign * self.loss})
        return self.by_fold[list(self._reported)].mean(skipna=False)

    @property
    def verdict(self) -> str:
        """One sentence on whether selecting helped, from paired differences over the outer folds."""
        kept = f"{self.by_fold['n_features'].mean():,.0f} of {count(self._n_features, 'feature')}"
        if len(self.folds) == 1:
            return f"One outer split cannot tell whether selecting {kept} helped: use several."
        if math.isfinite(self.constant_loss) and self._against("constant_loss") >= 0:
            return (
                "Selecting did not help: on held-out rows the chosen features do not clearly beat a constant."
            )
        if math.isnan(self.all_features_loss):
            return f"Selecting was needed: the estimator fails on all the features, and works on {kept}."
        return {
            -1: f"Selecting helped: on held-out rows {kept} did better than all of them.",
            0: f"Selecting made no clear difference: on held-out rows {kept} did about as well as all.",
            1: f"Selecting hurt: on held-out rows {kept} did worse than all of them.",
        }[self._against("all_features_loss")]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The search loss against the held-out loss, by size.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        """
        return plotting.plot_held_out(self.by_size, self.all_features_loss, ax=ax)

    def plot_frequency(self, ax: "Axes | None" = None) -> "Axes":
        """How often each feature was chosen.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        """
        names = FeatureNames(self.result.record)
        groups = set(names.groups.values()).intersection(self.frequency.index[self.frequency > 0])
        return plotting.plot_frequency(
            self.frequency, keep=groups.union(names.groups_of(self.result.columns)), ax=ax
        )

    def _against(self, baseline: str) -> int:
        """-1 if the chosen subsets are clearly better, 1 if clearly worse, else 0; by one-sided t-tests."""
        differences = self.by_fold["loss"] - self.by_fold[baseline]
        # Folds share training rows, which widens the error (Nadeau and Bengio 2003).
        widening = math.sqrt(1 + sum(len(test) / len(train) for train, test in self.folds))
        error = widening * differences.sem()
        margin = stats.t.ppf(CONFIDENCE, len(differences) - 1) * error + TIE * abs(self.loss)
        return int(np.sign(differences.mean())) if abs(differences.mean()) > margin else 0

    def _page(self) -> Page:
        setup, result = self._setup, self.result
        labels = {
            "loss": "Chosen features",
            "all_features_loss": "All features",
            "f_test_loss": "As many by the F-test",
            "constant_loss": "Constant predictor",
            "search_loss": "Search's own figure (optimistic)",
        }
        rows = [
            [label, measured(setup.sign * losses.mean(), losses.sem())]
            for column, label in labels.items()
            if (losses := self.by_fold[column]).notna().all()
        ]
        sizes, chosen = self.by_fold["n_features"], self.frequency[self.frequency > 0]
        often = name_list(chosen.index, notes=[f" {share:.0%}" for share in chosen])
        opening = f"{count(result.n_features, 'feature')}: "
        searched = f"{result.record.setup.metric_name} on {result.record.setup.folds_name}"
        facts: list[tuple[str, str | Abridged]] = [
            ("Held out", setup.folds_name),
            ("Searched", f"{searched}, by {result.record.strategy_name}"),
            ("Sizes", " to ".join(f"{size:,}" for size in sorted({sizes.min(), sizes.max()}))),
            ("Most chosen", often),
            ("On all rows", FeatureNames(result.record).listed(opening, result.columns)),
        ]
        if others := [self.by_fold[name] for name in self._reported[1:]]:
            also = (f"{shortened(one.name)} {measured(one.mean(), one.sem())}" for one in others)
            facts.insert(0, ("Also held out", "; ".join(also)))
        if math.isfinite(self.stability):
            facts.insert(
                3, ("Stability", f"{number(self.stability, 2)} (1 is the same every time, 0 is chance)")
            )
        return Page(self.verdict, facts, ["", f"{setup.metric_name} ± se"], rows, table_first=True)


def nogueira(chosen: Bools) -> float:
    """The stability of a runs x features mask (Nogueira, Sechidis and Brown 2018); NaN where undefined."""
    if len(chosen) < 2 or chosen.all() or not chosen.any():
        return math.nan
    return float(1 - chosen.var(axis=0, ddof=1).mean() / chosen.var())


def _by_size(folds: list[OuterFold]) -> pd.DataFrame:
    table = pd.concat([fold.by_size for fold in folds], axis=1, join="inner", keys=range(len(folds)))
    sizes, losses, searched = (table.xs(name, axis=1, level=1) for name in folds[0].by_size.columns)
    by_size = pd.DataFrame(
        {
            "n_features": sizes.max(axis=1),
            "loss": losses.mean(axis=1, skipna=False),
            "se": losses.sem(axis=1, skipna=False),
            "search_loss": searched.mean(axis=1, skipna=False),
        }
    )
    return by_size.drop_duplicates("n_features", keep="last").reset_index(drop=True)
