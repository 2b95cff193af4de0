"""The demo and the examples of gradients run, and do what they say."""

from pathlib import Path

import pytest


def test_demo(example, capsys):
    example("demo").main(count=1000)
    printed = capsys.readouterr().out
    assert "39 features each" in printed
    assert "S(price,volume)" in printed


def test_the_volatility_forecast_beats_the_last_value_and_is_the_same_live(example):
    score, naive, gap = example("volatility_forecast").main(symbols=8, days=5)
    assert score > naive > 0
    assert gap < 1e-9


def test_a_deeper_signature_recovers_the_path(example):
    gaps = example("invert_signature").main(depths=(2, 4, 5), points=30)
    assert Path("invert_signature.png").stat().st_size
    assert max(gaps[4], gaps[5]) < 0.05 < gaps[2]


def test_the_network_learns_through_its_signature_layer(example):
    pytest.importorskip("torch")
    assert example("train_network").main(count=1000, epochs=8) > 0.95


def test_the_generator_learns_the_volatility(example):
    pytest.importorskip("torch")
    before, after = example("train_generator").main(iterations=80, batch=512)
    assert after < 0.12 < before / 3


def test_the_neural_rde_needs_the_area(example):
    pytest.importorskip("torch")
    accuracies = example("neural_rde").main(count=600, epochs=4)
    assert accuracies[1] < 0.7
    assert accuracies[2] > 0.95
