"""CatBoost's options. Most take a name or a position, and a position may be written as text."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from searchfs._pipelines.column_map import ColumnMap, items_of
from searchfs._pipelines.libraries.library import (
    REFUSED,
    Library,
    Offset,
    Rule,
    is_given,
    is_mapping,
    like,
    logistic,
)


def _names(columns: ColumnMap) -> dict[str, int]:
    return {str(label): position for position, label in enumerate(columns.table.labels)}


def _positions(key: Any, names: dict[str, int], numbered: bool) -> Iterator[int]:
    """The column, or the range ``first-last``, that ``key`` stands for."""
    key = str(key).strip()
    ends = [key] if key in names or "-" not in key else key.split("-", 1)
    if unknown := [end for end in ends if not (numbered or end in names)]:
        raise ValueError(f"The estimator names the column {unknown[0]!r}, which X does not have.")
    first, last = (int(end) if numbered else names[end] for end in (ends[0], ends[-1]))
    yield from range(first, last + 1)


def _renumbered(pairs: list[tuple[Any, Any]], columns: ColumnMap) -> list[tuple[int, Any]]:
    """Keys are positions if all of them can be, and else names."""
    names, numbered = _names(columns), all(str(key).strip().replace("-", "", 1).isdigit() for key, _ in pairs)
    return [
        (columns.places[position], value)
        for key, value in pairs
        for position in _positions(key, names, numbered)
        if position in columns.places
    ]


def _typed_columns(value: Any, columns: ColumnMap) -> Any:
    """Here text is always a name, and stays one, since ``fit`` may repeat the list."""
    names = _names(columns)
    kept = []
    for item in value:
        places = columns.references(names.get(item, item) if isinstance(item, str) else item)
        kept += [str(columns.labels[place]) if isinstance(item, str) else place for place in places]
    return like(value, kept) or None


def _ignored(value: Any, columns: ColumnMap) -> Any:
    return like(value, [place for place, _ in _renumbered([(key, None) for key in value], columns)]) or None


def _per_feature(value: Any, columns: ColumnMap, default: float) -> Any:
    """A list, a dict, ``"(1,0,-1)"`` or ``"0:1,age:-1"``. What it does not mention has the default."""
    if is_mapping(value):
        return dict(_renumbered(list(value.items()), columns)) or None
    if not isinstance(value, str):
        return like(value, columns.values(value, default))
    items = [item.strip() for item in value.strip().removeprefix("(").removesuffix(")").split(",")]
    if ":" not in value:
        return f"({','.join(columns.values(list(filter(None, items)), str(default)))})"
    pairs = [(key, number) for key, _, number in (item.rpartition(":") for item in items)]
    return ",".join(f"{place}:{number}" for place, number in _renumbered(pairs, columns)) or None


def _descriptions(value: Any, columns: ColumnMap) -> Any:
    """Texts such as ``"3:border_count=1024"``."""
    pairs = [(key, rest) for key, _, rest in (item.partition(":") for item in items_of(value))]
    kept = [f"{place}:{rest}" for place, rest in _renumbered(pairs, columns)]
    return (kept[0] if isinstance(value, str) else like(value, kept)) if kept else None


def _numbers_text_columns(value: Any) -> bool:
    return is_mapping(value) and bool(set(value.get("feature_processing", ())) - {"default"})


def _inverse_link(model: Any) -> Any:
    if is_classifier(model):
        return logistic
    options = model.get_params()
    loss = str(options.get("objective") or options.get("loss_function"))
    return np.exp if loss.startswith(("Poisson", "Tweedie")) else np.asarray


def _respond(model: Any, method: str, X: Any, offset: Any, **options: Any) -> Any:
    pool = import_module("catboost").Pool
    if not isinstance(X, pool):
        X = pool(
            X,
            cat_features=model.get_cat_feature_indices(),
            text_features=model.get_text_feature_indices(),
            embedding_features=model.get_embedding_feature_indices(),
            baseline=offset,
        )
    return getattr(model, method)(X, **options)


_TYPED = dict.fromkeys(("cat_features", "text_features", "embedding_features"), Rule(_typed_columns))
_ZERO_BY_DEFAULT = ("monotone_constraints", "first_feature_use_penalties", "per_object_feature_penalties")

LIBRARY = Library(
    "catboost",
    _TYPED
    | dict.fromkeys(_ZERO_BY_DEFAULT, Rule(partial(_per_feature, default=0), is_given))
    | dict.fromkeys(("per_float_feature_quantization", "per_feature_ctr"), Rule(_descriptions, is_given))
    | dict.fromkeys(("input_borders", "fixed_binary_splits"), REFUSED)
    | {
        "feature_weights": Rule(partial(_per_feature, default=1), is_given),
        "ignored_features": Rule(_ignored),
        "text_processing": Rule(REFUSED.narrow, _numbers_text_columns),
    },
    fit_options=_TYPED | {"init_model": REFUSED},
    offset=Offset("baseline", _respond, _inverse_link),
    seeds=("random_seed", "random_state"),
    threads=("thread_count",),
    lists_given_options_only=True,
)
