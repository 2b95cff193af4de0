"""The parts of `ESForecaster`, which `model.py` puts together."""
