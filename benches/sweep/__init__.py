"""The cases of `bench_sweep.py`. Each makes our call and its rival's from a `Sample`."""
