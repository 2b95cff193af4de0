"""Requests near the limits, work that memory cannot hold, and Ctrl-C in each kind of long call."""

import pytest
from processes import on_linux, run

pytestmark = on_linux

CAPPED = """
    from memory import cap_memory
    with cap_memory(1):
        try:
            print({}.shape)
        except MemoryError as error:
            print(error)
"""


@pytest.mark.parametrize(
    ("call", "outcome"),
    [
        ("signature(np.eye(2), 23)", "(16777214,)"),
        ("signature(np.eye(2), 24)", "past the limit"),
        ("signature(np.ones((2, 4095)), 2)", "(16773120,)"),
        ("signature(np.ones((2, 4096)), 2)", "past the limit"),
        ("logsignature(np.eye(2), 23)", "past the limit"),
        ("signature_vjp(np.eye(2), 20, np.ones(2**21 - 2))", "(2, 2)"),
        ("signature_vjp(np.ones((99, 2)), 23, np.ones(2**24 - 2))", "no memory"),
        ("signature_vjp(np.ones((20_000, 10)), 7, np.ones(11_111_110))", "no memory"),
        ("RunningSignature(1, 1, duration=1e9).update(np.zeros(60_000_000))", "no memory"),
        ("signature(np.ones(10**5), 1, embed=['lead_lag'] * 7 + ['cumsum'])", "no memory"),
    ],
)
def test_a_large_request_works_or_is_refused(call, outcome):
    assert outcome in run(CAPPED.format(f"ss.{call}"))


# Each takes gigabytes or hours, unless it is refused.
TOO_LARGE = """
    ss.words(4000, 2)
    ss.lyndon_words(4095, 2)
    ss.feature_names(["a" * 1000, "b" * 1000], 20)
    ss.window_keys(x[:2], ss.Dyadic(24))
    ss.RunningSignature(2**24, 1)
    ss.signature(np.zeros((2, 2**24)), 1)
    ss.signature(np.broadcast_to(1.0, (10**7, 100, 2)), 2)
    ss.embed(x, ["time"] * 10**4)
    ss.Intervals(range(10**10), range(10**10))
    ss.invert_signature(np.zeros(1000 + 1000**2), 1000)
    learn.SignatureTransformer(22, embed=()).fit(x[:2]).get_feature_names_out()
    learn.SignatureClassifier(2).fit([np.zeros((10**6, 1))] * 1000, np.arange(1000) % 2)
    learn.SignatureClassifier(2).fit(np.resize(x, (20_000, 3, 1)), np.arange(20_000))
    learn.SignatureLassoClassifier(20).fit(x, y)
    learn.ESRegressor(2, target_depth=22).fit(x, x)
    learn.ESRegressor(1, target_depth=5).fit(x, x).predict_covariance(np.zeros((10**5, 2, 2)))
    learn.ESForecaster(horizon=40_000).fit(np.arange(10**5))
    learn.ESForecaster(lags=40_000).fit(np.arange(10**5))
    learn.two_sample_test(x, x, 20)
    learn.two_sample_test(x, x, permutations=10**12)
    evaluate.repeated_splits(learn.SignatureLassoClassifier(1), x, y, shuffles=10**12)
    evaluate.learning_curve(learn.SignatureLassoClassifier(1), x, y, repeats=10**12)
    market.simulate_quotes(80_000)
    market.order_book_streams(market.simulate_quotes(2, 1), time="time", sample="480us")
    market.order_book_streams(market.simulate_quotes(3, 1), time="time", venue="time")
"""


def test_scaling_takes_memory_by_the_features_and_not_by_the_channels_too():
    script = """
        from memory import cap_memory
        from streamsig.learn import two_sample_test
        x = ss.Streams.from_padded(np.random.default_rng(0).normal(size=(4, 2, 550)))
        with cap_memory(1):
            print(len(two_sample_test(x[:2], x[2:], 2, permutations=1).words["word"]))
    """
    assert run(script) == "303050"


def test_a_bank_sizes_all_its_new_keys_before_it_holds_any():
    script = """
        live, keys = ss.FeatureSet(20, by="k", columns=["a", "b"]).live(), np.arange(10**6)
        try:
            live.update({"k": keys, "a": 0.0 * keys, "b": 0.0 * keys})
        except MemoryError as error:
            print(error, len(live.keys))
    """
    refusal, keys = run(script).rsplit(maxsplit=1)
    assert f"{2 * 10**6 * (2**21 - 2)}" in refusal.replace(",", "")
    assert keys == "0"


def test_what_is_too_large_is_refused_at_once():
    script = """
        import time
        from memory import cap_memory
        from streamsig import evaluate, learn, market
        x, y = np.random.default_rng(0).normal(size=(24, 5, 2)), np.arange(24) % 2
        market.simulate_quotes(1, 1)  # Arrow reserves a gigabyte of addresses on its first use
        for call in map(str.strip, sys.argv[1].strip().splitlines()):
            start = time.process_time()
            try:
                with cap_memory(1):
                    eval(call)
                print("not refused:", call)
            except ss.errors.TooLarge:
                if time.process_time() - start > 5:
                    print("late:", call)
    """
    assert run(script, TOO_LARGE) == ""


@pytest.mark.parametrize(
    "call",
    [
        "ss.signature(x, 6, window=ss.Sliding(100_000, 1000))",
        "ss.signature(x, 6, embed=['basepoint', 'cumsum'])",
        "ss.expected_signature(x.reshape(-1, 1000, 10), 6)",
        "ss.signature_vjp(x, 5, np.ones(111_110))",
        "ss.algebra.inverse(np.zeros((16, 2**22 - 2)), 2)",
        "ss.words(2, 23)",
        "ss.logsignature(x[:2], 7)",
        "ss.signature(x[:160].reshape(8, 20, 10), 7)",
        "ss.algebra.log(np.zeros(11_111_110), 10)",
        "running.update(x)",
    ],
)
def test_ctrl_c_stops_a_long_call_and_nothing_is_changed(call):
    # The timer counts processor time, so that a busy machine changes nothing.
    script = f"""
        import signal, time
        x = np.random.default_rng(0).random((1_000_000, 10))
        running = ss.RunningSignature(10, 5, length=9)
        running.update(x[:20])
        before, start = running.value, time.process_time()
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_PROF, 0.3)
        try:
            {call}
        except KeyboardInterrupt:
            print(time.process_time() - start < 3, np.array_equal(running.value, before))
    """
    assert run(script) == "True True"


def test_other_threads_run_and_read_during_a_long_update():
    script = """
        import threading, time
        x = np.random.default_rng(0).random((20_000, 6))
        running, reads = ss.RunningSignature(6, 5, length=9), 0
        update = threading.Thread(target=running.update, args=(x,))
        update.start()
        while update.is_alive():
            reads += not running.value.any()
            time.sleep(0.001)
        print(reads > 3, np.allclose(running.value, ss.signature(x[-9:], 5)))
    """
    assert run(script) == "True True"
