"""The one driver, from options to a result."""
