"""The record of a search, and what is read from it."""
