"""A credit scorecard on a raw table, with features that are bought and may not all be used together."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import searchfs
from searchfs.constraints import AtMost, Requires

# Made-up applicants. Each bought column is a noisy view of their risk.
rng, n = np.random.default_rng(0), 1_500
risk = rng.normal(size=n)
noise = {
    "income": 2.0,
    "bureau_a_score": 0.6,
    "bureau_a_searches": 1.2,
    "bureau_b_score": 0.9,
    "bank_balance": 1.0,
}
X = pd.DataFrame({name: risk + spread * rng.normal(size=n) for name, spread in noise.items()})
X["housing"] = np.where(risk + 2 * rng.normal(size=n) > 0, "rents", "owns")
X["channel"] = rng.choice(["web", "branch", "broker"], n)
X.loc[rng.random(n) < 0.2, "bank_balance"] = np.nan
defaulted = rng.random(n) < 1 / (1 + np.exp(2 - 1.5 * risk))


def price(chosen):
    """Bureau A has one fee, however many of its columns are used."""
    bureau_a = any(name.startswith("bureau_a") for name in chosen)
    return 4.0 * bureau_a + 1.5 * ("bureau_b_score" in chosen) + 0.8 * ("bank_balance" in chosen)


model = make_pipeline(
    make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["housing", "channel"]),
    ),
    LogisticRegression(),
)
result = searchfs.search(
    model,
    X,
    defaulted,
    prices=price,
    max_price=5,
    constraints=[AtMost(1, ["bureau_a_score", "bureau_b_score"]), Requires("bank_balance", "income")],
    tune={"logisticregression__C": [0.03, 0.3, 3]},
    report=["roc_auc", "average_precision"],
)
print(result)

# All that production needs. Neither depends on searchfs.
columns, scorecard = result.features, result.refit(X, defaulted)[-1]
print(scorecard.predict_proba(X[columns].head(3))[:, 1])
