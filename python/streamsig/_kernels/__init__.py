"""Signature kernels, as the public functions, the estimators and the frameworks share them."""
