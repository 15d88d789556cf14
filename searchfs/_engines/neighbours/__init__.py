"""The engine for nearest neighbours."""
