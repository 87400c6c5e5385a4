"""The parameters of users' functions."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

# From 3.14, annotations are evaluated when asked for, and may name what only a type checker has.
if sys.version_info >= (3, 14):
    import annotationlib

    _OPTIONS: dict[str, Any] = {"annotation_format": annotationlib.Format.FORWARDREF}
else:
    _OPTIONS: dict[str, Any] = {}


def signature_of(function: Callable[..., Any], follow_wrapped: bool = True) -> inspect.Signature:
    return inspect.signature(function, follow_wrapped=follow_wrapped, **_OPTIONS)
