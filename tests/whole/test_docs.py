"""The manual's examples run, and its tables of equivalent calls are true."""

import functools
import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from reference import assert_close

import streamsig as ss

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FRAMEWORK = re.compile(r"^(?:import|from) (?:streamsig\.)?(torch|jax)\b", re.MULTILINE)


def read(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(read(page))], ids=lambda page: page.name
)
def test_python_blocks(page, monkeypatch, tmp_path):
    pytest.importorskip("matplotlib").use("Agg")
    monkeypatch.chdir(tmp_path)
    text, namespace, absent = read(page), {"__name__": "__main__"}, set()
    for block in BLOCK.finditer(text):
        if missing := {name for name in FRAMEWORK.findall(block[1]) if not find_spec(name)}:
            absent |= missing
            continue
        # Blank lines in front make a traceback point at the page's own line.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, page, "exec"), namespace)
    if absent:
        pytest.skip(f"ran all blocks but those that need {' or '.join(sorted(absent))}")


def equivalent_calls(library):
    section = read(ROOT / "docs/migrating.md").split(f"## {library}\n")[1].split("\n## ")[0]
    pairs = re.findall(r"^\| `(.+)` \| `(.+)` \|$", section, re.MULTILINE)
    assert len(pairs) == section.count("\n| `") > 0
    return pairs


@pytest.mark.parametrize("library", ["iisignature", "pysiglib"])
def test_equivalent_calls(library, rng):
    peer = pytest.importorskip(library)
    d, m = 3, 4
    if library == "pysiglib":
        for method in (1, 2):
            peer.prepare_log_sig(d, m, method)
    x, y = (rng.standard_normal((5, 12, d)) for _ in range(2))
    a, b, log = ss.signature(x, m), ss.signature(y, m), ss.logsignature(y, m)
    given = {"np": np, "ss": ss, "d": d, "m": m, "x": x, "words": [(0, 1), (2, 0, 2, 1)]}
    given |= {"a": a, "b": b, "l": log, "g": b, "h": log}
    # iisignature gives some results in float32.
    tolerance = 1e-5 if library == "iisignature" else 1e-11
    for theirs, ours in equivalent_calls(library):
        want, got = eval(theirs, vars(peer) | given), eval(ours, given)
        assert_close(np.atleast_1d(got), np.atleast_1d(want), tolerance)


def test_the_signatory_table(rng):
    torch, st = pytest.importorskip("torch"), pytest.importorskip("streamsig.torch")
    model = pytest.importorskip("signatory_model")
    x, y = rng.standard_normal((2, 2, 8, 2))
    arrays = {"x": x, "p": y[:, 0], "a": ss.signature(x, 4), "b": ss.signature(y, 4)}
    given = {"d": 2, "m": 4, "ss": ss, "st": st, "torch": torch, "functools": functools}
    tensors = {name: torch.tensor(values) for name, values in arrays.items()}
    for theirs, ours in equivalent_calls("signatory"):
        want, got = eval(theirs, vars(model) | given | arrays), eval(ours, given | tensors)
        if isinstance(want, np.ndarray):
            np.testing.assert_allclose(got, want, atol=1e-10, strict=True, err_msg=ours)
        else:
            assert got == want


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^::: streamsig\.(\w+)", read(ROOT / "docs/reference/core.md"), re.M)
    assert {*listed, "__version__"} == set(ss.__all__)
