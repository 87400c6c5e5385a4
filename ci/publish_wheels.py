"""Upload dist/ to the repository named, or else rehearse that on loopback."""

from _bootstrap import run_wheelgate

run_wheelgate("publish", paths=("dist",))
