"""``benchmark``: ``compare`` over several problems, and what they say together."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from searchfs import plotting
from searchfs._experiments.compare import run_comparisons
from searchfs._experiments.comparison import Comparison, LatexFrame, means_and_spreads
from searchfs._experiments.hypervolume import Reference
from searchfs._experiments.statistics import igd, significance
from searchfs._utils.checks import check_choice
from searchfs._utils.display import Displayed, Page, count, measured, number, shortened
from searchfs._utils.storage import Stored
from searchfs.stop import MaxEvals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

HIGHER_IS_BETTER = ("test_hypervolume", "hypervolume")
LOWER_IS_BETTER = ("test_igd", "igd", "test_loss", "loss", "n_features", "seconds")


def benchmark(
    problems: Mapping[Hashable, Any],
    strategies: Any,
    max_evals: int | MaxEvals | None = None,
    seeds: int | Iterable[int] = range(5),
    test_size: float | None = None,
    *,
    reference: Reference = None,
    **options: Any,
) -> "Benchmark":
    """Run strategies side by side on several problems.

    Parameters
    ----------
    problems : dict
        ``{name: (estimator, X, y)}``. A fourth item is a dict of that problem's own options, such as
        ``groups`` or ``scoring``.
    strategies, max_evals, seeds, test_size, reference, **options
        As for ``compare``. ``n_jobs`` spreads the runs of all problems.

    Returns
    -------
    Benchmark

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer, load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> loaders = {"cancer": load_breast_cancer, "wine": load_wine}
    >>> problems = {name: (GaussianNB(), *load(return_X_y=True)) for name, load in loaders.items()}
    >>> benchmark(problems, ["sfs", "random"], max_evals=90, seeds=2).ranks.to_dict()
    {'sfs': 1.0, 'random': 2.0}
    """
    if not (isinstance(problems, Mapping) and problems):
        raise TypeError(f"problems takes a dict of name: (estimator, X, y); got {type(problems).__name__}.")
    for name, problem in problems.items():
        if not (isinstance(problem, tuple | list) and len(problem) in (3, 4)):
            raise TypeError(
                f"problems takes (estimator, X, y) for each name; got something else for {name!r}."
            )
    comparisons = run_comparisons(
        "benchmark", problems, strategies, max_evals, seeds, test_size, reference, options
    )
    return Benchmark(comparisons)


class Benchmark(Stored, Displayed):
    """What ``benchmark`` returns.

    Where a ``measure`` is not given, it is the first that every run has of ``test_hypervolume``,
    ``hypervolume``, ``test_igd`` and ``igd``.

    Attributes
    ----------
    comparisons : dict
        Each problem's ``Comparison``.
    runs : DataFrame
        Their runs, with the ``problem``, and the ``igd``: the mean distance from the joint front of all
        strategies on that problem and seed to the run's, with both axes scaled to the joint front's range.
        With ``test_size`` there is a ``test_igd`` too.
    """

    def __init__(self, comparisons: dict[Hashable, Comparison]) -> None:
        self.comparisons = comparisons
        self.runs = self._joined(list(map(_with_igd, comparisons.values())))

    @property
    def fronts(self) -> pd.DataFrame:
        """Every run's front, with its ``problem``."""
        return self._joined([one.fronts for one in self.comparisons.values()])

    @property
    def table(self) -> pd.DataFrame:
        """As ``Comparison.table``, with a row for each problem and strategy."""
        return means_and_spreads(self.runs, ["problem", "strategy"])

    @property
    def ranks(self) -> pd.Series:
        """``ranks_by()``."""
        return self.ranks_by()

    @property
    def tests(self) -> pd.DataFrame:
        """``tests_by()``."""
        return self.tests_by()

    def ranks_by(self, measure: str | None = None) -> pd.Series:
        """Each strategy's mean rank over the problems, best first; 1 is best.

        Parameters
        ----------
        measure : str, optional
            A column of ``runs``, whose mean over the seeds is ranked.
        """
        means = self._means(measure := self._measure(measure), "problem")
        ranks = means.rank(axis=1, ascending=measure in LOWER_IS_BETTER).mean()
        return ranks.sort_values(kind="stable").rename(measure)

    def tests_by(self, measure: str | None = None) -> pd.DataFrame:
        """Friedman's test, and for each pair Wilcoxon's: ``statistic``, ``p_value`` and Holm's ``p_holm``.

        They pair the problems' means, or for a single problem the seeds. Friedman's needs three strategies.

        Parameters
        ----------
        measure : str, optional
        """
        return significance(
            self._means(self._measure(measure), "problem" if len(self.comparisons) > 1 else "seed")
        )

    def summary(self, measure: str | None = None) -> pd.DataFrame:
        """A paper's table, as text: problems by strategies, mean ± standard deviation, and the mean ranks.

        Parameters
        ----------
        measure : str, optional
        """
        by_run = self.runs.groupby(["problem", "strategy"], sort=False)[measure := self._measure(measure)]
        cells = by_run.mean().combine(by_run.std(), measured).unstack(sort=False)
        ranks = self.ranks_by(measure).map("{:.2f}".format).to_frame("mean rank").T
        return LatexFrame(pd.concat([cells, ranks]).rename_axis(index=None, columns=measure))

    def plot(self, measure: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """The critical-difference diagram.

        Parameters
        ----------
        measure : str, optional
        ax : matplotlib Axes, optional
        """
        ranks, tests = self.ranks_by(measure), self.tests_by(measure)
        return plotting.plot_critical_difference(ranks, tests, len(self.comparisons), ax=ax)

    def plot_attainment(self, problem: Hashable, ax: "Axes | None" = None) -> "Axes":
        """``Comparison.plot_attainment`` for one problem.

        Parameters
        ----------
        problem : name
        ax : matplotlib Axes, optional
        """
        check_choice("problem", problem, list(self.comparisons))
        return self.comparisons[problem].plot_attainment(ax=ax)

    def _joined(self, frames: list[pd.DataFrame]) -> pd.DataFrame:
        joined = pd.concat(frames, ignore_index=True)
        names = [
            name for name, frame in zip(self.comparisons, frames, strict=True) for _ in range(len(frame))
        ]
        joined.insert(0, "problem", pd.Series(names))
        return joined

    def _measure(self, measure: str | None) -> str:
        known = [name for name in HIGHER_IS_BETTER + LOWER_IS_BETTER if name in self.runs]
        known = [name for name in known if self.runs[name].notna().all()]
        check_choice("measure", measure := known[0] if measure is None else measure, known)
        return measure

    def _means(self, measure: str, block: str) -> pd.DataFrame:
        # Rounded, so that equal fronts tie whatever the order of their sums.
        means = self.runs.groupby([block, "strategy"], sort=False)[measure].mean()
        return means.map(lambda mean: float(f"{mean:.12g}")).unstack(sort=False)

    def _page(self) -> Page:
        summary, overall = self.summary(), self.tests["p_value"].iloc[0 if len(self.ranks) > 2 else -1]
        header = ["", *map(shortened, summary.columns)]
        rows = [[shortened(name), *cells] for name, cells in summary.iterrows()]
        seeds, test = (
            count(self.runs["seed"].nunique(), "seed"),
            "Friedman" if len(self.ranks) > 2 else "Wilcoxon",
        )
        headline = f"{summary.columns.name}: means ± standard deviations over {seeds}"
        return Page(headline, [(test, f"p = {number(overall, 2)}")], header, rows, table_first=True)


def _with_igd(comparison: Comparison) -> pd.DataFrame:
    runs, fronts = comparison.runs.copy(), comparison.fronts
    keys = pd.MultiIndex.from_frame(runs[["seed", "strategy"]])
    for name, loss in (("igd", "loss"), ("test_igd", "test_loss")):
        if loss in fronts:
            runs[name] = igd(fronts, loss).reindex(keys).to_numpy()
    return runs
