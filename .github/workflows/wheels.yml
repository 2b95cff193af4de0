# Builds the wheels and the sdist, and runs the demo from each. It publishes nothing.
name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [".github/workflows/wheels.yml", "Cargo.*", "pyproject.toml", "src/**"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x86-64, runner: ubuntu-24.04 }
          - { name: linux-arm, runner: ubuntu-24.04-arm }
          - { name: macos-x86-64, runner: macos-26-intel }
          - { name: macos-arm, runner: macos-26 }
          - { name: windows-x86-64, runner: windows-2025 }
          - { name: windows-arm, runner: windows-11-arm }
          - { name: sdist, runner: ubuntu-24.04 }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - name: Build the wheel
        if: matrix.name != 'sdist'
        uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: "2014"
      - name: Build the sdist
        if: matrix.name == 'sdist'
        uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Install it and run the demo
        run: |
          python -m pip install dist/*
          python examples/demo.py
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.name }}
          path: dist
          if-no-files-found: error
