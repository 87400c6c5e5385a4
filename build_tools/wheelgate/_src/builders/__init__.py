"""The ways to turn an sdist into wheels."""
