"""Sort and dedupe wheelhouse/, or the folders and artifacts named, into dist/."""

from _bootstrap import run_wheelgate

run_wheelgate("collect", "--into", "dist", paths=("wheelhouse",))
