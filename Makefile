# Each target sets up what it needs in .venv, given Python 3.11 or later and Rust.
PYTHON ?= python3
BIN := .venv/bin
SOURCES := pyproject.toml Cargo.toml $(shell find src -name '*.rs')

.PHONY: demo test lint bench docs wheel-test everything

demo: .venv/.built
	$(BIN)/python examples/demo.py
	$(BIN)/python examples/order_book_report.py

# Tests of PyTorch, JAX and the peers are skipped until `make everything` installs them.
test: .venv/.built .venv/.group-test
	cargo test --features ndarray,serde
	$(BIN)/pytest

lint: .venv/.group-lint everything
	cargo fmt --check
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --all-targets --all-features -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml streamsig._native

# `make bench ONLY="signatures online"` runs some of benches/bench_*.py.
bench: everything .venv/.group-test
	$(BIN)/python benches/run.py $(ONLY)

docs: .venv/.built .venv/.group-docs
	$(BIN)/mkdocs build --strict

# Builds the wheel, and runs the main job from it in an empty environment elsewhere.
wheel-test: .venv/.built
	rm -rf dist
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && cd "$$scratch" \
		&& $(abspath $(BIN)/python) -m venv env \
		&& env/bin/pip install --quiet $(CURDIR)/dist/*.whl \
		&& env/bin/python $(CURDIR)/examples/demo.py

everything: .venv/.built .venv/.group-frameworks .venv/.group-peers

.venv/.created:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"
	touch $@

.venv/.built: .venv/.created $(SOURCES)
	$(BIN)/pip install --quiet --editable ".[frames,plot,cli,dask]"
	touch $@

.venv/.group-%: .venv/.created pyproject.toml
	$(BIN)/pip install --quiet --group $*
	touch $@

# iisignature builds from source, and imports NumPy there without declaring it.
.venv/.group-peers: .venv/.created pyproject.toml | .venv/.built
	$(BIN)/pip install --quiet --upgrade setuptools wheel
	$(BIN)/pip install --quiet --no-build-isolation --group peers
	touch $@
