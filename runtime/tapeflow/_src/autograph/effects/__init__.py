"""Keeping a tensor's branches and loops from changing a result through Python's objects.

Python runs such a block once, whatever the tensor is. What the block changed, other than by the
assignments that the graph carries, is then *uncertain*, and converted code may not read it.
"""
