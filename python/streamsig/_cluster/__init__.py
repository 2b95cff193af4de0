"""Dask collections in parts that split no stream. All of it needs the `dask` extra."""
