"""What the runs say together."""

from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from searchfs import plotting
from searchfs._experiments.hypervolume import Reference
from searchfs._results.record import Setup
from searchfs._utils.display import Displayed, Page, count, measured, number, shortened
from searchfs._utils.storage import Stored

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Comparison(Stored, Displayed):
    """What ``compare`` returns. Losses are minus the score for a scorer.

    Attributes
    ----------
    runs : DataFrame
        A row a run: ``strategy``, ``seed``, ``hypervolume``, the chosen subset's ``loss`` and
        ``n_features``, ``n_proposals``, ``n_evals``, ``seconds``, ``stop_reason``; with ``test_size``, also
        ``test_hypervolume`` and ``test_loss``. Hypervolumes are NaN if nothing gives them a scale.
    table : DataFrame
        A row a strategy: the mean of each of those numbers over the seeds, and its standard deviation
        under the same name with ``_std``.
    curves : DataFrame
        Each run's ``hypervolume`` and best ``loss`` by the budget ``spent``, as the search saw them.
    """

    _records: ClassVar = {"_setup": Setup}

    def __init__(
        self, runs: pd.DataFrame, curves: pd.DataFrame, setup: Setup, reference: Reference, unit: str
    ) -> None:
        self.runs, self.curves = runs, setup.stamp(curves, unit=unit)
        self._setup, self._reference = setup, reference
        numbers = runs.drop(columns=["seed", "stop_reason"]).groupby("strategy", sort=False)
        self.table = numbers.agg(["mean", "std"])
        self.table.columns = [name if kind == "mean" else f"{name}_std" for name, kind in self.table.columns]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The anytime curves: mean hypervolume against the budget spent; without one, the best loss."""
        value = "hypervolume" if self.runs["hypervolume"].notna().all() else "loss"
        return plotting.plot_anytime(self.curves, value, ax=ax)

    def _page(self) -> Page:
        setup, table = self._setup, self.table
        # Each column's heading and sign.
        columns = {
            "hypervolume": ("hypervolume", 1),
            "test_hypervolume": ("on test rows", 1),
            "loss": (shortened(setup.metric_name), setup.sign),
            "test_loss": ("on test rows", setup.sign),
        }
        columns = {
            name: shown for name, shown in columns.items() if name in table and table[name].notna().any()
        }
        rows = [
            [
                shortened(strategy),
                *(measured(sign * row[name], row[f"{name}_std"]) for name, (_, sign) in columns.items()),
                f"{row['n_features']:,.1f}",
                f"{row['n_evals']:,.0f}",
                number(row["seconds"], 2),
            ]
            for strategy, row in table.iterrows()
        ]
        header = ["strategy", *(heading for heading, _ in columns.values()), "size", "evals", "seconds"]
        facts = [("Scored on", f"{setup.folds_name}, where the figures are optimistic")]
        if "hypervolume" in columns:
            against = self._reference or "the constant predictor"
            facts.append(("Hypervolume", f"higher is better; its reference is {against}"))
        seeds = count(self.runs["seed"].nunique(), "seed")
        return Page(f"Means ± standard deviations over {seeds}", facts, header, rows, table_first=True)
