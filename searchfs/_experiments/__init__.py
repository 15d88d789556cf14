"""Many searches: nested in outer folds, or side by side."""
