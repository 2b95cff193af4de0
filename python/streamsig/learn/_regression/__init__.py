"""The parts of `ESRegressor`."""
