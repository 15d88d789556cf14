"""Where fits run, and the journal that keeps their losses."""
