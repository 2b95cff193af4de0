"""`FeatureSet`: one value from which tables, files, Dask and live features run."""
