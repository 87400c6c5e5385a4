"""Judge the release in dist/ without running any of its code."""

from _bootstrap import run_wheelgate

run_wheelgate("check", paths=("dist",))
