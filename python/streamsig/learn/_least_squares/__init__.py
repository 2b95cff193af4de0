"""Penalized linear models of standardized features."""
