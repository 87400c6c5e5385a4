"""Marks that declare the public API.

They do nothing when run. `wheelgate api generate` reads them from the source, so their arguments
must be literals.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

_Marked = TypeVar("_Marked")


def _unchanged(marked: _Marked) -> _Marked:
    return marked


def export(*names: str, deprecated: Sequence[str] = ()) -> Callable[[_Marked], _Marked]:
    """Publish an object under dotted names; `help()`, `repr` and pickle show the first.

    The `deprecated` names still work, but warn once and point to the first name.
    """
    return _unchanged


def namespace(
    name: str,
    *,
    doc: str = "",
    lazy: bool = False,
    lazy_functions: bool = False,
    lazy_classes: Sequence[str] = (),
    unlisted_modules: Sequence[str] = (),
    borrowed: Sequence[str] = (),
    imports: Sequence[str] = (),
    explain: str = "",
) -> None:
    """Describe a public namespace, where "" is the package itself.

    A `lazy` one loads on first use; with `lazy_functions`, each of its functions does, and so
    do the `lazy_classes`. It first loads the modules in `imports`, for their effects.
    The `unlisted_modules` are hand-written modules in it that load on first use, and that neither
    `import *` nor a walk over `dir()` loads. Nor do they load what is `borrowed`: dotted names,
    as of an optional dependency, that the namespace offers by their last parts.

    `explain` is the dotted name of a function that is given the path of each name that is not found
    here or below. What it returns, unless empty, is said in place of a guess at the name meant.
    """


def unsupported(*names: str, reason: str) -> None:
    """Give the reason why these names, which users may look for, do not exist."""
