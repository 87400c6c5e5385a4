name: test

on:
  pull_request:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  TAPEFLOW_NO_SKIPS: "1"

jobs:
  run:
    name: ${{ matrix.script }} on ${{ matrix.runner }}, ${{ matrix.python }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04]
        script: [test.py, release.py]
        python: ["3.11", "3.14"]
        include:
          - { runner: macos-15, script: test.py, python: "3.13" }
          - { runner: windows-2025, script: test.py, python: "3.12" }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ matrix.python }}
      - if: ${{ runner.os == 'Linux' }}
        run: ci/provision/runner.sh
      - run: python "ci/$SCRIPT"
        env:
          SCRIPT: ${{ matrix.script }}
