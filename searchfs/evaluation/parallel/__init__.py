"""Where fits run: here, in other processes, or on a cluster."""
