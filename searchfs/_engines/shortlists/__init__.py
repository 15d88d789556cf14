"""Cheap stand-ins for any model, which cut a batch down to a shortlist before it is raced."""
