# Each target sets up what it needs in .venv, given Python 3.11 or later and Rust.
PYTHON ?= python3
BIN := .venv/bin
SOURCES := pyproject.toml Cargo.toml $(shell find src -name '*.rs')
WHEEL_TARGETS ?= x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu
CHECK_TARGETS ?= x86_64-pc-windows-msvc aarch64-apple-darwin

.PHONY: demo test lint bench docs wheel-test wheels cross-check everything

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
bench: everything .venv/.group-test .venv/.rivals
	RIVALS=$(abspath .venv/bench) $(BIN)/python benches/run.py $(ONLY)

docs: .venv/.built .venv/.group-docs
	$(BIN)/mkdocs build --strict

# Installs a package in an empty environment elsewhere, and runs the main job from it.
define try_package
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && cd "$$scratch" \
		&& $(abspath $(BIN)/python) -m venv env \
		&& env/bin/pip install --quiet $(CURDIR)/dist/$(1) \
		&& env/bin/python $(CURDIR)/examples/demo.py
endef

wheel-test: .venv/.built
	rm -rf dist
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	$(call try_package,*.whl)

# Portable wheels and the sdist, on Linux. Rust needs the standard library of each target.
wheels: .venv/.group-wheels
	rm -rf dist
	for target in $(WHEEL_TARGETS); do \
		case $$target in *linux*) tag="--compatibility manylinux2014";; *) tag=;; esac; \
		PATH="$(abspath $(BIN)):$$PATH" maturin build --release --locked --zig $$tag \
			--target $$target --out dist || exit 1; \
	done
	$(BIN)/maturin sdist --out dist
	for wheel in dist/*manylinux*.whl; do $(BIN)/auditwheel show $$wheel || exit 1; done
	$(BIN)/abi3audit --strict --summary dist/*.whl
	$(call try_package,*manylinux*$(shell uname -m).whl)
	$(call try_package,*.tar.gz)

cross-check:
	for target in $(CHECK_TARGETS); do \
		PYO3_NO_PYTHON=1 cargo check --locked --all-features --target $$target || exit 1; \
	done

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

# Some rivals need an older pandas, so they are kept apart from what the tests use.
.venv/.rivals: .venv/.created pyproject.toml
	rm -rf .venv/bench
	$(BIN)/pip install --quiet --target .venv/bench --group bench
	touch $@
