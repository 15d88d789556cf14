"""What the runs say together."""

from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from searchfs import plotting
from searchfs._experiments.hypervolume import Reference
from searchfs._experiments.trial import Outcome
from searchfs._results.record import Setup
from searchfs._utils.display import Displayed, Page, count, measured, number, shortened
from searchfs._utils.storage import Stored

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class LatexFrame(pd.DataFrame):  # type: ignore[misc]
    """A frame whose ``to_latex`` escapes names and rounds numbers, unless told otherwise."""

    @property
    def _constructor(self) -> type:
        return LatexFrame

    def to_latex(self, *arguments: Any, **options: Any) -> Any:
        defaults = {"escape": True, "float_format": number, "na_rep": "-"}
        return pd.DataFrame(self).to_latex(*arguments, **defaults | options)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return pd.DataFrame, (pd.DataFrame(self),)


def means_and_spreads(runs: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    table = runs.drop(columns=["seed", "stop_reason"]).groupby(keys, sort=False).agg(["mean", "std"])
    table.columns = [name if kind == "mean" else f"{name}_std" for name, kind in table.columns]
    return LatexFrame(table)


class Comparison(Stored, Displayed):
    """What ``compare`` returns. Losses are minus the score for a scorer.

    Attributes
    ----------
    runs : DataFrame
        A row a run: ``strategy``, ``seed``, ``hypervolume``, the chosen subset's ``loss`` and
        ``n_features``, ``n_proposals``, ``n_evals``, ``seconds``, ``stop_reason``; with ``test_size``, also
        ``test_hypervolume`` and ``test_loss``. Hypervolumes are NaN if nothing gives them a scale.
    fronts : DataFrame
        Every run's ``front``, with its ``strategy`` and ``seed``, and with ``test_size`` its ``test_loss``.
    curves : DataFrame
        Each run's ``hypervolume`` and best ``loss`` by the budget ``spent``, as the search saw them.
    """

    _records: ClassVar = {"_setup": Setup}

    def __init__(self, outcomes: list[Outcome], reference: Reference, unit: str) -> None:
        rows, curves, fronts, (setup, *_) = zip(*outcomes, strict=True)
        self.runs, self._setup, self._reference = pd.DataFrame(rows), setup, reference
        self.curves = setup.stamp(pd.concat(curves, ignore_index=True), unit=unit)
        self.fronts = setup.stamp(pd.concat(fronts, ignore_index=True))

    @property
    def table(self) -> pd.DataFrame:
        """A row a strategy: each number's mean over the seeds, and with ``_std`` its standard deviation."""
        return means_and_spreads(self.runs, ["strategy"])

    def plot_attainment(self, ax: "Axes | None" = None) -> "Axes":
        """Each strategy's median front, from its best run to its worst; on the test rows if there are any.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        """
        return plotting.plot_attainment(
            self.fronts, "test_loss" if "test_loss" in self.fronts else "loss", ax=ax
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The anytime curves: mean hypervolume against the budget spent; without one, the best loss.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        """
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
