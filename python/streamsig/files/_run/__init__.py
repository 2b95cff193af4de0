"""Rows put in order, cut into streams and turned into features, within a memory budget."""
