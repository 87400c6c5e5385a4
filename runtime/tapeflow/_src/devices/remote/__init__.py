"""Devices that are Ray actors. Importing this package needs the `cluster` extra."""
