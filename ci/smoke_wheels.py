"""Install each wheel in dist/ into a fresh environment and run the smoke tests."""

from _bootstrap import run_wheelgate

run_wheelgate("smoke", paths=("dist",))
