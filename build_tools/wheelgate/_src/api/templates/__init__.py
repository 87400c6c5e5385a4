"""Modules that `api generate` copies into a package, so that it never needs wheelgate."""
