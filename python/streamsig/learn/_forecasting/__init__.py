"""The features and the variance of `ESForecaster`."""
