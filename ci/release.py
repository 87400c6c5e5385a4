"""Run every stage, from the source to the index: by default a rehearsal on loopback."""

from _bootstrap import run_wheelgate

run_wheelgate("release")
