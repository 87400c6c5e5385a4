"""Prefixes for the names of variables and modules."""

from contextvars import ContextVar

from tapeflow._src.export import export

_prefixes: ContextVar[tuple[str, ...]] = ContextVar("prefixes", default=("",))


def current_prefix() -> str:
    return _prefixes.get()[-1]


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
        prefix = self._name if is_absolute else f"{current_prefix()}{self._name}/"
        _prefixes.set((*_prefixes.get(), prefix))
        return prefix

    def __exit__(self, *exception: object) -> None:
        _prefixes.set(_prefixes.get()[:-1])


@export("get_current_name_scope")
def get_current_name_scope() -> str:
    """The names of the enclosing `name_scope` blocks, joined by "/"."""
    return current_prefix().removesuffix("/")
