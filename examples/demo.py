"""Featurize a million simulated streams of unequal length."""

import time

import numpy as np

import streamsig as ss


def main(count=1_000_000):
    rng = np.random.default_rng(0)
    offsets = np.r_[0, rng.integers(5, 50, count).cumsum()]
    values = rng.standard_normal((offsets[-1], 2)).cumsum(axis=0)
    streams = ss.Streams(values, offsets, channels=["price", "volume"])
    print(streams)

    start = time.perf_counter()
    features = ss.signature(streams, 3, embed="time")
    seconds = time.perf_counter() - start
    print(f"{features.shape[1]} features each in {seconds:.2f} s: {count / seconds:,.0f} streams/s")

    print("The first stream, simulated:")
    names = ss.feature_names(streams.channels, 3, embed="time")
    for column in (1, 4, 8, 17):
        print(f"  {names[column]:<22}{features[0, column]:9.3f}")


if __name__ == "__main__":
    main()
