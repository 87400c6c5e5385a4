"""Build the sdist, then wheels from it, into wheelhouse/."""

from _bootstrap import run_wheelgate

run_wheelgate("build", "--into", "wheelhouse")
