"""From an estimator and a table to the loss of a subset."""
