"""Whatever is typed as a duration, a size or an option is read rightly or clearly refused."""

import re
import signal
import sys
from datetime import timedelta
from fractions import Fraction
from inspect import signature
from unittest import mock

import pyarrow.csv as pv
import pytest
from fuzz_cases import TABLE
from fuzzing import MARKS, attempt, capped, fuzz
from hypothesis import example, given, settings
from hypothesis import strategies as st
from typer import BadParameter

import streamsig as ss
from streamsig import market
from streamsig._time.durations import as_nanoseconds
from streamsig._transforms.embeddings import EMBEDDINGS
from streamsig._windows.rules import WINDOWS
from streamsig.cli import compare, features, main
from streamsig.cli._specs import parse_spec
from streamsig.files._run.budget import Budget

pytestmark = MARKS

# No piece has a slash or a star, so no text names a path outside the test's folder.
PIECES = [*"0127.-+=:, '`[]{\"e\n\t\0٣\udc80", "", "99", "1e999", "9" * 5000, "[" * 5000]
PIECES += ["s", "m", "h", "ms", "w", "MB", "GiB", "T", "true", "none", "nan", "inf", "%", "%Y"]
PIECES += ["a", "b", "t", "id", "step=", "exact=", " `by=[`", "S(a)", "09:30", "UTC", "utf-16"]
PIECES += [f"{kind}:" for kind in EMBEDDINGS | WINDOWS] + [*EMBEDDINGS, *WINDOWS]
typed = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
any_text = typed | st.text()
quick = settings(fuzz, max_examples=4 * fuzz.max_examples)

NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
NANOSECONDS |= {"d": 24 * NANOSECONDS["h"], "w": 7 * 24 * NANOSECONDS["h"]}
amounts = st.decimals(0, 10**4, places=3).map(lambda amount: f"{amount:f}")


@quick
@given(any_text)
@example("9" * 5000 + "s")
@example("1s " * 100_000 + "!")
def test_any_text_as_a_duration(text):
    length = attempt(as_nanoseconds, text)
    assert length is None or as_nanoseconds(f"{length}ns") == length


@quick
@given(st.lists(st.tuples(amounts, st.sampled_from(list(NANOSECONDS))), min_size=1, max_size=3))
def test_a_duration_is_the_exact_sum_of_its_terms(terms):
    want = sum(Fraction(amount) * NANOSECONDS[unit] for amount, unit in terms)
    for gap in ("", " "):
        got = attempt(as_nanoseconds, gap.join(amount + gap + unit for amount, unit in terms))
        assert got == (want if want.denominator == 1 and want < 2**63 else None)


@given(st.timedeltas(timedelta(microseconds=1), timedelta(days=100_000)))
def test_a_timedelta_is_the_duration_that_spells_it(delta):
    text = f"{delta.days}d{delta.seconds}s{delta.microseconds}us"
    assert as_nanoseconds(delta) == as_nanoseconds(text)


@quick
@given(any_text)
@example("9" * 5000)
def test_any_text_as_a_size(text):
    budget = attempt(Budget.of, text)
    assert budget is None or Budget.of(budget.total) == Budget.of(f"{budget.total}B") == budget


@quick
@given(amounts, st.integers(0, 4), st.booleans(), st.sampled_from([str.upper, str.lower]))
def test_a_size_is_its_number_of_bytes(amount, power, is_binary, case):
    unit = ["", "K", "M", "G", "T"][power] + "i" * (is_binary and power > 0) + "B"
    want = Fraction(amount) * (1024 if is_binary else 1000) ** power
    budget = attempt(Budget.of, case(amount + unit))
    assert (budget and budget.total) == (int(want) if want >= 10**8 else None)


@quick
@given(any_text, st.sampled_from([EMBEDDINGS, WINDOWS]))
@example("lead_lag:" + "[" * 100_000, EMBEDDINGS)
def test_any_text_as_a_spec(text, kinds):
    try:
        assert isinstance(parse_spec(text, kinds, "--option"), tuple(kinds.values()))
    except BadParameter:
        return


def spelled(value):
    if isinstance(value, tuple):
        return "+".join(map(str, value))
    return str(value)


counts, names = st.integers(1, 2**62), st.sampled_from(["bid", "Ask size", "007", "é", '"A"', "[]"])
channels = st.lists(names | st.integers(0, 9), min_size=1)
spans = st.floats(1e-9, 1e9) | counts | st.sampled_from(["90s", "1h30m", "0.5d"])
VALUES = [
    st.builds(ss.Time, st.booleans()),
    st.builds(ss.LeadLag, channels),
    st.builds(ss.Log, channels),
    st.builds(ss.Sliding, counts, counts),
    *(st.builds(kind, counts) for kind in (ss.Expanding, ss.Blocks, ss.Dyadic)),
    st.lists(st.integers(0, 99), min_size=1).map(lambda at: ss.Intervals(at, [100] * len(at))),
    st.builds(ss.Trailing, spans | st.none(), exact=st.booleans()),
    st.builds(ss.Fading, spans),
]


@quick
@given(st.one_of(VALUES), st.booleans())
def test_a_spec_gives_the_value_that_it_spells(value, by_keyword):
    fields = {name: spelled(field) for name, field in vars(value).items() if name != "at"}
    arguments = [f"{name}={text}" if by_keyword else text for name, text in fields.items()]
    text = ":".join([value.kind, *arguments])
    assert parse_spec(text, EMBEDDINGS | WINDOWS, "--option") == value


COMMANDS = {
    features.features: "ticks.csv -o out.csv --overwrite --by id --time t --depth 2",
    # With two dates, it stops just before its long work.
    compare.compare: "quotes.csv --time time --buckets 09:30 10:00",
}
# Odd text as the scheduler would be taken for a host to connect to.
SKIPPED = {"inputs", "scheduler", "as_json"}
OPTIONS = [
    (command, "--word" if name == "words" else "--" + name.replace("_", "-"))
    for command in COMMANDS
    for name, parameter in signature(command).parameters.items()
    if name not in SKIPPED and parameter.default is not False
]


@pytest.fixture(scope="module")
def _folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("commands"))
        patch.setattr(signal, "signal", lambda *_: None)
        TABLE.to_csv("ticks.csv", index=False)
        pv.write_csv(market.simulate_quotes(2, 1), "quotes.csv")
        yield


@pytest.mark.usefixtures("_folder")
@quick
@given(st.sampled_from(OPTIONS), typed)
@example((features.features, "--columns"), "a\nb")
@example((features.features, "--columns"), "a `by=[`")
def test_any_text_as_an_option(option, text):
    command, flag = option
    # No shell passes on a NUL.
    values = [text.replace("\0", ""), *["10:00"] * (flag == "--buckets")]
    line = ["streamsig", command.__name__, *COMMANDS[command].split(), flag, *values]
    with mock.patch.object(sys, "argv", line), capped(), pytest.raises(SystemExit) as stop:
        main()
    assert stop.value.code in (0, 2) or re.match(r"streamsig: error: \S", stop.value.code)
