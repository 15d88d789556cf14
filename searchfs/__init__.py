"""Feature-subset search with true losses and a loss-against-size Pareto front."""
