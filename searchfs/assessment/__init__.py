"""An honest estimate of what a search is worth."""
