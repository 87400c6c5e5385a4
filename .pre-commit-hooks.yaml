# A script, since pre-commit's `python` would build the package at the top, which is tapeflow.
- id: wheelgate-api-check
  name: wheelgate api check
  description: Find stale generated modules, leaked names and breaks of the API snapshot.
  language: script
  entry: ci/run_wheelgate.py api check --quiet
  pass_filenames: false
  always_run: true # deleting a module is a break too
