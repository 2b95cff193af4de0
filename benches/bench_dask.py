"""`streamsig.dask` on a local cluster, against one process with the same cores."""

import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, wait
from timing import race, row, table

import streamsig as ss
import streamsig.dask

STREAMS, POINTS, CHANNELS, DEPTH = 50_000, 50, 4, 5


def main():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(STREAMS, POINTS, CHANNELS))
    frame = pd.DataFrame(x.reshape(-1, CHANNELS), columns=list("abcd"))
    frame["id"], frame["t"] = np.divmod(frame.index, POINTS)
    frame = frame.sample(frac=1, random_state=0, ignore_index=True)
    layout = {"by": "id", "time": "t"}
    table(
        f"Dask: {STREAMS:,} streams of {POINTS} x {CHANNELS}, depth {DEPTH}",
        *("call", "one process, s", "a worker on each core, s"),
    )
    with (
        LocalCluster(
            n_workers=os.cpu_count(),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        array = client.persist(da.random.default_rng(0).normal(size=x.shape, chunks=(5000, -1, -1)))
        rows = client.persist(dd.from_pandas(frame, 8))
        wait([array, rows])
        for name, here, there in [
            (
                "`signature` of an array",
                lambda: ss.signature(x, DEPTH),
                lambda: streamsig.dask.signature(array, DEPTH),
            ),
            (
                "`expected_signature` of an array",
                lambda: ss.expected_signature(x, DEPTH),
                lambda: streamsig.dask.expected_signature(array, DEPTH),
            ),
            (
                "`signature` of a shuffled dataframe",
                lambda: ss.signature(ss.Streams.from_frame(frame, **layout), DEPTH),
                lambda: streamsig.dask.signature(rows, DEPTH, **layout),
            ),
        ]:
            times = race(here, lambda there=there: wait(client.persist(there())), rounds=3)
            row(name, *(f"{seconds:.2f}" for seconds in times))


if __name__ == "__main__":
    main()
