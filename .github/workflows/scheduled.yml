# The tests that are too slow, or need too much, for every change.
name: scheduled

on:
  schedule:
    - cron: "23 3 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: false

defaults:
  run:
    shell: bash

env:
  TAPEFLOW_NO_SKIPS: "1"

jobs:
  run:
    name: ${{ matrix.tests }}
    strategy:
      fail-fast: false
      matrix:
        tests: [peer, cluster, podman, emulated, replay, sanitizers]
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - run: ci/provision/runner.sh podman runc debootstrap debian-archive-keyring

      # The Rust test builds against Debian 12's crates.
      - if: ${{ matrix.tests == 'peer' }}
        run: >-
          docker run --rm --volume /usr/share/cargo:/usr/share/cargo debian:12
          sh -c 'apt-get update && apt-get install -y librust-pyo3-dev'
      # Against their newest releases, so not from a lock.
      - if: ${{ matrix.tests == 'peer' }}
        run: npm install --global azurite # zizmor: ignore[adhoc-packages]
      - if: ${{ matrix.tests == 'peer' }}
        run: |
          pip install uv
          uv pip install --system --group test . './build_tools[tools]' \
            tensorflow-cpu torch jax timm transformers gcsfs adlfs gcp-storage-emulator
          pytest -m peer
      - if: ${{ matrix.tests == 'podman' }}
        run: sudo --preserve-env=TAPEFLOW_NO_SKIPS env "PATH=$PATH" ci/test_in_container.sh
      - if: ${{ matrix.tests == 'sanitizers' }}
        run: python ci/test_sanitized.py
      - if: ${{ !contains(fromJSON('["peer", "podman", "sanitizers"]'), matrix.tests) }}
        run: python ci/test.py -m "$MARKER"
        env:
          MARKER: ${{ matrix.tests }}
