"""The dtypes and shapes of primitives' results, where their inputs are known only in part.

The native rules remain the judges: they check every node as it runs. A rule here may know less
than they will, but never contradicts them.
"""
