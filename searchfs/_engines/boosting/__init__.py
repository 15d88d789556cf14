"""One histogram booster, which stands in for LightGBM, XGBoost and scikit-learn's gradient boosting."""
