name: wheelgate
description: >-
  Collect a run's wheels and sdist, check them against the last release, run what this runner can,
  and stage what the index lacks for the PyPA action.

inputs:
  artifacts:
    description: A pattern for the names of the artifacts to collect.
    default: "*"
  packages-dir:
    description: Where the files are staged. What it holds already is collected too.
    default: dist
  repository:
    description: pypi, testpypi or an upload URL.
    default: pypi
  project:
    description: The folder with the project's settings. By default it is found from the files.
    default: ""
  smoke:
    description: Whether to run the wheels, and so the project's code.
    default: "true"

outputs:
  staged:
    description: The number of files staged. It is 0 if the index has them all.
    value: ${{ steps.stage.outputs.staged }}
  upload-url:
    description: The repository's upload URL.
    value: ${{ steps.stage.outputs.upload-url }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.11 - 3.14"
        update-environment: false

    - shell: bash
      run: rm -rf .wheelgate/gate && mkdir -p .wheelgate/gate/artifacts

    # Each into a folder of its own: merging them here could garble files of one name.
    - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: ${{ inputs.artifacts }}
        path: .wheelgate/gate/artifacts

    # After a refusal, nothing is left where the PyPA action looks.
    - id: stage
      shell: bash
      run: |
        wheelgate() { "$PYTHON" "$GITHUB_ACTION_PATH/ci/run_wheelgate.py" "$@"; }
        gate=.wheelgate/gate
        release=("$gate/dist" ${PROJECT:+"--project=$PROJECT"})

        if [ -e "$STAGED" ]; then mv -- "$STAGED" "$gate/artifacts/from packages-dir"; fi
        wheelgate collect "$gate/artifacts" --into "$gate/dist"
        if [ "$SMOKE" != false ]; then
          wheelgate smoke "${release[@]}" --previous latest --no-sdist --allow-not-run
        fi
        wheelgate publish "${release[@]}" --repository="$REPOSITORY" --stage="$STAGED" \
          --allow-not-run --allow-no-targets
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        PROJECT: ${{ inputs.project }}
        REPOSITORY: ${{ inputs.repository }}
        SMOKE: ${{ inputs.smoke }}
        STAGED: ${{ inputs.packages-dir }}

    - if: ${{ failure() || cancelled() }}
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: wheelgate-logs
        path: .wheelgate/gate/.wheelgate/logs
        if-no-files-found: ignore
        include-hidden-files: true
        overwrite: true
