"""Logical, parallel and remote devices."""
