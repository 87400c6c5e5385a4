"""Prefixes for the names of variables and modules."""

import threading

from tapeflow._src.export import export


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.prefixes = [""]


_scopes = _Scopes()


def current_prefix() -> str:
    return _scopes.prefixes[-1]


@export("name_scope")
class name_scope:
    """A `with` block whose new variables are named `name/...`. A name ending in "/" is absolute."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise ValueError(f"the name of a scope must be a string, not {name!r}")
        self._name = name

    @property
    def name(self) -> str:
        """The name that was given."""
        return self._name

    def __enter__(self) -> str:
        is_absolute = not self._name or self._name.endswith("/")
        _scopes.prefixes.append(self._name if is_absolute else f"{current_prefix()}{self._name}/")
        return current_prefix()

    def __exit__(self, *exception: object) -> None:
        _scopes.prefixes.pop()
