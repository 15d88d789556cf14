"""Restricting an estimator to a subset of its columns."""
