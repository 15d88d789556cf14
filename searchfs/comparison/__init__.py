"""Strategies side by side at equal budget."""
