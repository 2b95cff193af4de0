"""The features and the fit of `SignatureClassifier`."""
