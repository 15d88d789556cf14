"""The engine for LinearRegression and Ridge."""
