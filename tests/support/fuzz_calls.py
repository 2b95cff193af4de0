"""How the fuzz cases put a public class or function to use. Each takes that as its `subject`."""

import copy
import sys
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import streamsig as ss

_WITH_TRUTH = {"score", "statistics", "partial_fit"}


def called(subject, /, **arguments):
    return subject(**arguments)


def windowed(subject, /, x, **settings):
    window = subject(**settings)
    rows = ss.signature(x, 2, window=window)
    ss.window_keys(x, window)
    return rows


def embedded(subject, /, x, **settings):
    return ss.signature(x, 2, embed=subject(**settings))


def featurized(subject, /, chosen=slice(None), **arguments):
    streams = subject(**arguments)
    # A sequence owes an index out of range this error.
    with suppress(IndexError):
        streams = streams[chosen]
    return ss.signature(streams, 2, embed="time")


def running(subject, /, points, times, time=None, **settings):
    signature = subject(**settings)
    signature.update(points, times)
    signature = copy.copy(signature)
    return signature.value if time is None else signature.value_at(time)


def running_mean(subject, /, x, other, n_jobs, **settings):
    mean = subject(**settings).update(x, n_jobs=n_jobs).merge(other)
    return mean.value, mean.standard_error


def tabulated(subject, /, ticks, at, n_jobs, **settings):
    return subject(**settings).table(ticks, at, n_jobs=n_jobs)


def written(subject, /, inputs, output, at, **settings):
    return subject(**settings).write(inputs, output, at=at, overwrite=True)


def followed(subject, /, first, ticks, at, keys, gone, **settings):
    live = subject(**settings).live()
    live.update(first)
    live.update(ticks)
    live.forget(gone)
    return copy.copy(live).values(at, keys), live.table(at, keys)


def fitted(*methods, fitting=("X", "y")):
    """Each method is called on `new`; those that score or add to a fit get `truth` too."""

    def call(subject, /, new, truth=None, **arguments):
        data = {name: arguments.pop(name) for name in fitting}
        model = subject(**arguments).fit(**data)
        results = [getattr(model, name)(new) for name in methods if name not in _WITH_TRUTH]
        # As in scikit-learn, an R² need not be finite, so these are not among the results.
        for name in filter(_WITH_TRUTH.__contains__, methods):
            getattr(model, name)(new, truth)
        return results

    return call


def named(subject, /, X, input_features, **settings):
    return subject(**settings).fit(X).get_feature_names_out(input_features)


def merged(subject, /, X, y, other, **settings):
    return subject(**settings).fit(X, y).merge(other).predict(X)


def printed(subject, /, **arguments):
    return repr(subject(**arguments))


def reported(subject, /, top, **arguments):
    comparison = subject(**arguments)
    return repr(comparison), comparison.to_dict(), comparison.words(top)


def drawn(subject, /, ax, **arguments):
    return subject(**arguments, ax=_axes(subject) if ax is None else ax)


@cache
def _axes(subject):
    """Kept for each kind of plot, since new ones take most of a plot's time."""
    return Figure().subplots()


def _as_tensors(arguments):
    from_numpy = sys.modules["torch"].from_numpy
    return {
        name: from_numpy(value.astype(value.dtype.char))
        if type(value) is np.ndarray and value.dtype.char in "?lfdD"
        else value
        for name, value in arguments.items()
    }


def on_tensors(subject, /, **arguments):
    return subject(**_as_tensors(arguments))


def layered(subject, /, x, lengths, initial, **settings):
    return subject(**settings)(**_as_tensors({"x": x, "lengths": lengths, "initial": initial}))


def on_dask(subject, /, **arguments):
    import dask.array as da
    import dask.dataframe as dd

    def lazy(value):
        if isinstance(value, pd.DataFrame) and value.columns.is_unique:
            return dd.from_pandas(value, npartitions=2)
        return da.from_array(value, chunks=12) if type(value) is np.ndarray else value

    data = {name: lazy(arguments[name]) for name in {"x", "X", "y"} & set(arguments)}
    return subject(**arguments | data).compute(scheduler="synchronous")
