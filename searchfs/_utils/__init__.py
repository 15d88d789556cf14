"""Small tools that know nothing of searching."""
