"""Strategies from the literature, written against public names only."""
