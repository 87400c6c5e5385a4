"""The ways to run a wheel on this machine."""
