"""Python control flow on tensors.

`rewrite` turns a function's statements into calls of the helpers in `running`, which do what Python
would unless a condition is a tensor. `convert.converted` is the entry point.
"""

from tapeflow._src.base.errors import machinery

machinery(__name__)
