"""Reading the pickles of format 1, which version 0.1.0 wrote. They name its modules and internal classes."""

import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

_MODULES = """
    assessment assessment.nested assessment.summary column_scores comparison comparison.area
    comparison.contest comparison.summary core core.ledger core.run core.space core.turns evaluation
    evaluation.evaluators evaluation.importances evaluation.losses evaluation.selecting findings
    plotting.curves plotting.features registry strategies.annealing strategies.auto strategies.enumerating
    strategies.genetic strategies.optuna strategies.ordered strategies.sequential
"""


def register_old_modules() -> None:
    """So that a plain ``pickle.load`` finds what such a pickle names."""
    for name in _MODULES.split():
        module = sys.modules[f"searchfs.{name}"] = ModuleType(f"searchfs.{name}")
        vars(module).update(__path__=[], __getattr__=_look_up)


def _look_up(name: str) -> Any:
    if name in ("Findings", "Ledger", "Space"):
        return SimpleNamespace
    if name == "_load_setup":
        return _setup
    for module in map(sys.modules.__getitem__, ("searchfs", "searchfs.strategies", "searchfs.plotting")):
        if name in module.__all__:
            return getattr(module, name)
    raise AttributeError(name)


def from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """The state of a result, assessment, comparison or selector, as format 2 has it."""
    state = dict(state)
    if "findings" in state:
        state["record"], state["row"] = _record(vars(state.pop("findings"))), state.pop("_row")
    if "curves" in state:
        # A comparison kept no fronts, and its table follows from its runs.
        state["fronts"] = pd.DataFrame(columns=["strategy", "seed", "n_features", "loss", "se", "features"])
        del state["table"]
    return state


def _setup(pickled: bytes) -> dict[str, Any]:
    setup: dict[str, Any] = cloudpickle.loads(pickled)
    # The name is all that this format kept of the metric's direction.
    is_score = setup["sign"] < 0 and "greater_is_better=False" not in setup["metric_name"]
    # Models that are fitted for other class shares have another default now.
    if setup["measure"] == (None, None) and setup["metric_name"] == "brier_score":
        setup["measure"] = ("neg_brier_score", None)
    code = {name: cloudpickle.dumps(setup[name]) for name in ("estimator", "measure")}
    criterion = {"AIC": "aic", "BIC": "bic"}.get(setup["metric_name"])
    return setup | code | {"perfect_loss": -1.0 if is_score else 0.0, "criterion": criterion}


def _record(findings: dict[str, Any]) -> dict[str, Any]:
    ledger, space = vars(findings["ledger"]), findings["space"]
    sizes = ledger["sizes"]
    history = {name.lstrip("_"): value for name, value in ledger.items()} | {
        "prices": sizes.astype(np.float64),
        "feasible": (sizes >= space.min_size) & (sizes <= space.max_size),
    }
    fixed: list[tuple[int, ...]] = [(column,) for column in space.fixed_columns]
    if len(fixed) > space.n_fixed:
        # Which fixed columns formed a group was not kept, so they stay together, and count as before.
        fixed = [space.fixed_columns] + [()] * (space.n_fixed - 1)
    kept = {name: getattr(space, name) for name in ("members", "min_size", "max_size", "relevance")}
    same = {name: value for name, value in findings.items() if name not in ("ledger", "answers")}
    return same | {"space": kept | {"fixed": fixed}, "history": history, "confirmed": {}}
