"""Threads, forks, signals, imports and memory."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from processes import on_linux, run

import streamsig as ss
from streamsig._utils.threads import thread_count
from streamsig.errors import InvalidValue


def calls(rng):
    ragged = [rng.standard_normal((n, 3)) for n in rng.integers(1, 300, 3000)]
    long = rng.standard_normal((200_000, 3))
    return [
        lambda jobs: ss.signature(ragged, 4, n_jobs=jobs),
        lambda jobs: ss.logsignature(long, 4, embed="time", n_jobs=jobs),
        lambda jobs: ss.expected_signature(ragged, 4, n_jobs=jobs),
        lambda jobs: ss.signature(long[:40_000], 3, window=ss.Sliding(500), n_jobs=jobs),
    ]


def test_the_bits_do_not_depend_on_the_threads(rng):
    for call in calls(rng):
        want = call(1)
        assert all(np.array_equal(call(jobs), want) for jobs in (None, 2, 3, -1, -100))


def test_calls_from_many_python_threads(rng):
    own = calls(rng)
    want = [call(1) for call in own]
    with ThreadPoolExecutor(8) as pool:
        got = pool.map(lambda i: own[i % 4]([None, 1, 2][i % 3]), range(48))
        assert all(np.array_equal(result, want[i % 4]) for i, result in enumerate(got))


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "RAYON_NUM_THREADS"])
def test_thread_limits_in_the_environment_are_kept(monkeypatch, name):
    monkeypatch.setenv(name, "1")
    assert thread_count(None) == 1


@on_linux
def test_a_batch_call_a_fork_and_a_batch_call_in_the_child():
    script = """
        import os
        x = np.random.default_rng(0).standard_normal((5000, 100, 3))
        before = ss.signature(x, 4, n_jobs=2)
        if (child := os.fork()) == 0:
            os._exit(0 if np.array_equal(ss.signature(x, 4, n_jobs=2), before) else 1)
        print(os.waitpid(child, 0)[1])
    """
    assert run(script) == "0"


@on_linux
@pytest.mark.parametrize("jobs", ["1", "2"])
@pytest.mark.parametrize("shape", ["(64, 40_000, 10)", "(2_000_000, 10)"])
def test_ctrl_c_stops_a_long_call(shape, jobs):
    # Left alone, the call would outlast the limit on the script.
    script = f"""
        import os, signal, threading
        x = np.ones({shape})
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            ss.signature(x, 5, embed=["lead_lag"], n_jobs={jobs})
        except KeyboardInterrupt:
            print(ss.signature([0, 2], 1))
    """
    assert run(script) == "[2.]"


def test_importing_loads_only_numpy():
    script = """
        heavy = {"sklearn", "scipy", "pandas", "pyarrow", "narwhals", "torch", "jax"}
        print(sorted(heavy & set(sys.modules)))
    """
    assert run(script) == "[]"


@on_linux
@pytest.mark.parametrize("call", ["expected_signature(x, 4)", "signature(x, 4, out=out)"])
def test_a_million_streams_need_little_memory(tmp_path, call):
    script = f"""
        from memory import print_growth
        x = np.ones((1_000_000, 10, 3))
        out = np.lib.format.open_memmap(sys.argv[1], "w+", float, (len(x), 120))
        if "out" in {call!r}:
            out[:] = 1
        with print_growth():
            ss.{call}
    """
    megabytes = int(run(script, str(tmp_path / "out.npy")))
    (tmp_path / "out.npy").unlink()
    assert megabytes < 100


def test_two_threads_cannot_share_one_out(rng):
    x = rng.standard_normal((64, 4000, 4))
    want = ss.signature(x, 5)
    out = np.zeros_like(want)

    def write(rows):
        try:
            return ss.signature(x[rows], 5, out=out[rows], n_jobs=1) is not None
        except InvalidValue as error:
            return "another thread" not in str(error) or None

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(write, [slice(32), slice(32, None)]))
        np.testing.assert_allclose(out, want, rtol=1e-9)
        # Whether two calls meet is up to the scheduler, so they get many chances.
        assert any(None in pool.map(write, [slice(None)] * 2) for _ in range(50))
    np.testing.assert_array_equal(out, want)
