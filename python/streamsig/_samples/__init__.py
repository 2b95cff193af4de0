"""Streams as the samples of a model: what estimators and their assessment share."""
