"""Filter and embedded methods for searchfs, which finds them by entry points."""
