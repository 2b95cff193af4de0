# Runs the Rust and Python tests on each operating system and kind of processor.
name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    name: ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, python: "3.11" }
          - { runner: ubuntu-24.04-arm, python: "3.12" }
          - { runner: macos-26, python: "3.13" }
          - { runner: windows-2025, python: "3.13" }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - name: Install
        run: |
          python -m pip install --upgrade "pip>=25.1"
          python -m pip install --editable ".[frames,plot,cli,dask]" --group test --group frameworks
      - run: cargo test --locked --features ndarray,serde
      - run: python -m pytest
