"""The engines on Gram matrices: least squares, ridge, PLS and the lasso."""
