"""The linear algebra that has no native kernel."""
