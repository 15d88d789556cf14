"""The best subset of each size for least squares on its training rows, without scoring every subset."""
