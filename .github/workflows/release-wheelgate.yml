# A tag such as wheelgate-v1.0 releases to PyPI. A manual run goes to TestPyPI, and a pull request rehearses.
# Written by `python ci/write_workflows.py`. Its jobs follow `targets` in [tool.wheelgate].
name: "release-wheelgate"

on:
  push:
    tags: ["wheelgate-v[0-9]*"]
  pull_request:
  workflow_dispatch:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

env:
  PROJECT: "build_tools"
  # Empty in a rehearsal.
  REPOSITORY: ${{ github.event_name == 'push' && 'pypi' || github.event_name == 'workflow_dispatch' && 'testpypi' || '' }}

jobs:
  source:
    name: Build the sdist and the wheel
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
    outputs:
      jobs: ${{ steps.list.outputs.jobs }}
      not-run: ${{ steps.list.outputs.not-run }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # for projects that take their version from git
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: python ci/clean_api.py check "$PROJECT"
      - id: list
        run: python ci/build_wheels.py "$PROJECT" --list-jobs
      - run: python ci/build_wheels.py "$PROJECT" --builder pure
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: built-source
          path: |
            wheelhouse
            .wheelgate/receipts
          include-hidden-files: true
          overwrite: true
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: logs-${{ github.job }}
          path: .wheelgate/logs
          if-no-files-found: ignore
          include-hidden-files: true
          overwrite: true
        if: ${{ always() }}

  platform:
    name: ${{ matrix.platform }}
    needs: source
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.source.outputs.jobs) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: ${{ matrix.emulated && 360 || 120 }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # for projects that take their version from git
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ matrix.pythons }}
          architecture: ${{ matrix.architecture }}
          allow-prereleases: true
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: built-source
          path: source-artifact
      - run: python ci/collect_wheels.py source-artifact --into wheelhouse
      - if: ${{ matrix.smokes }}
        run: python ci/smoke_wheels.py wheelhouse --project "$PROJECT" ${REPOSITORY:+--previous latest}
      - if: ${{ matrix.alpine }}
        run: |
          for version in $ALPINE; do
            docker run --rm --volume "$PWD:/project" --workdir /project --env WHEELGATE_INDEX_URL \
              "python:$version-alpine" \
              python ci/smoke_wheels.py wheelhouse --project "$PROJECT" ${REPOSITORY:+--previous latest}
          done
        env:
          ALPINE: ${{ matrix.alpine }}
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: built-${{ matrix.platform }}
          path: |
            wheelhouse
            .wheelgate/receipts
          include-hidden-files: true
          overwrite: true
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: logs-${{ matrix.platform }}
          path: .wheelgate/logs
          if-no-files-found: ignore
          include-hidden-files: true
          overwrite: true
        if: ${{ always() }}

  gate:
    name: Collect and check everything
    needs: [source, platform]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    outputs:
      staged: ${{ steps.stage.outputs.staged }}
      upload-url: ${{ steps.stage.outputs.upload-url }}
      prerelease: ${{ steps.notes.outputs.prerelease }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # for projects that take their version from git
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      # Each into a folder of its own: merging them here could garble files of one name.
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: built-*
          path: artifacts
      - run: python ci/collect_wheels.py artifacts --into dist
      - name: Rehearse
        if: ${{ !env.REPOSITORY }}
        run: python ci/publish_wheels.py dist --project "$PROJECT" --receipts artifacts --targets all
      - name: Compare with the last release, for advice
        if: ${{ !env.REPOSITORY }}
        continue-on-error: true # the version is seldom final yet
        run: python ci/check_wheels.py dist --project "$PROJECT" --previous latest
      - id: stage
        if: ${{ env.REPOSITORY }}
        run: >-
          python ci/publish_wheels.py dist --project "$PROJECT" --receipts artifacts
          --repository "$REPOSITORY" --stage staged ${NOT_RUN:+--allow-not-run}
        env:
          # What no job above can smoke.
          NOT_RUN: ${{ needs.source.outputs.not-run }}
      - id: notes
        run: python ci/run_wheelgate.py notes dist --project "$PROJECT" > .wheelgate/notes.md
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: release
          path: |
            dist
            .wheelgate/manifest
            .wheelgate/notes.md
            staged
          include-hidden-files: true
          overwrite: true
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: logs-${{ github.job }}
          path: .wheelgate/logs
          if-no-files-found: ignore
          include-hidden-files: true
          overwrite: true
        if: ${{ always() }}

  # The only job that can publish. It has no checkout, and runs no code of the project.
  publish:
    name: Publish
    needs: gate
    if: ${{ github.event_name != 'pull_request' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: ${{ github.event_name == 'push' && 'pypi' || 'testpypi' }}
    permissions:
      id-token: write # Trusted Publishing and attestations
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: release
      - if: ${{ needs.gate.outputs.staged != '0' }}
        uses: pypa/gh-action-pypi-publish@dc37677b2e1c63e2034f94d8a5b11f265b73ba33 # v1.14.2
        with:
          packages-dir: staged
          repository-url: ${{ needs.gate.outputs.upload-url }}
          attestations: true

  read-back:
    name: Read the index back
    needs: publish
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # for projects that take their version from git
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: release
      - run: python ci/publish_wheels.py dist --repository "$REPOSITORY" --read-back
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: logs-${{ github.job }}
          path: .wheelgate/logs
          if-no-files-found: ignore
          include-hidden-files: true
          overwrite: true
        if: ${{ always() }}

  # The only job that can write to the repository. It too runs no code of the project.
  github-release:
    name: Make the GitHub Release
    needs: [gate, read-back]
    if: ${{ github.event_name == 'push' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write # the release and its files
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: release
      # One that is there already keeps its notes.
      - run: |
          files=(dist/* .wheelgate/manifest/*)
          if gh release view "$GITHUB_REF_NAME" > /dev/null; then
            gh release upload "$GITHUB_REF_NAME" "${files[@]}" --clobber
          else
            gh release create "$GITHUB_REF_NAME" "${files[@]}" --verify-tag \
              --title "$GITHUB_REF_NAME" --notes-file .wheelgate/notes.md --prerelease="$PRERELEASE"
          fi
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ needs.gate.outputs.prerelease }}
