"""The user's table."""
