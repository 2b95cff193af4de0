"""The features and the fit that `SignatureClassifier` and `SignatureRegressor` share."""
