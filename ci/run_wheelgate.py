#!/usr/bin/env python3
"""Run this checkout's wheelgate in the current folder, as the action and the pre-commit hook do."""

from _bootstrap import run_wheelgate_here

run_wheelgate_here()
