"""Requests near the limits, work that memory cannot hold, and Ctrl-C in each kind of long call."""

import pytest
from processes import on_linux, run

pytestmark = on_linux

# The process gets 1 GB more than it starts with.
CAPPED = """
    import resource
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 30),) * 2)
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
