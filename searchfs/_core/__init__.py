"""The search itself: subsets, their memory and the budget. It knows no estimator."""
