"""`Strategy.extended`, with which other libraries write their optimizers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tapeflow._src.base import scope
from tapeflow._src.base.arguments import user_code
from tapeflow._src.devices.group import Group, is_mirrored
from tapeflow._src.devices.local import device_of
from tapeflow._src.export import export
from tapeflow._src.values.variable import Variable
from tapeflow._src.values.wrappers import unwrapped


@export("distribute.StrategyExtended")
class StrategyExtended:
    """Get one from `strategy.extended`."""

    def __init__(self, group: Group) -> None:
        self._group = group

    @property
    def worker_devices(self) -> tuple[str, ...]:
        """The device of each replica."""
        return tuple(each.name for each in self._group.components)

    @property
    def parameter_devices(self) -> tuple[str, ...]:
        """The same, as each replica has a copy of each variable."""
        return self.worker_devices

    def _in_multi_worker_mode(self) -> bool:
        """TensorFlow's name, which libraries use. One program drives all the replicas."""
        return False

    def variable_created_in_scope(self, v: Variable) -> bool:
        """Whether it was made inside this strategy's `scope` or, for the default one, in none."""
        variable = unwrapped(v)
        if is_mirrored(variable):
            return device_of(variable) is self._group
        return len(self._group.components) == 1

    @contextmanager
    def colocate_vars_with(self, colocate_with_variable: Variable) -> Iterator[None]:
        """A `with` block whose new variables go to the devices of this one."""
        handle, outer = unwrapped(colocate_with_variable)._handle, scope.current.home
        scope.current.home = None if handle is None else handle.home
        try:
            yield
        finally:
            scope.current.home = outer

    def update(
        self,
        var: Variable,
        fn: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        group: bool = True,
    ) -> Any:
        """Call `fn(var, *args, **kwargs)`, whose writes reach each copy once.

        The arguments must be alike on all replicas. Without `group`, the result is in a list.
        """
        with scope.updating_once(lambda: [unwrapped(var)]):
            result = user_code("fn", fn)(var, *args, **kwargs or {})
        return result if group else [result]
