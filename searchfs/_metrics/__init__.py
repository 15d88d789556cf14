"""Losses, for one model or for many at once."""
