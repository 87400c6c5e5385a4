"""Moving averages of variables, apart from any optimizer."""

from collections.abc import Iterable
from typing import Any

from tapeflow._src.base import dtypes, scope
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import refuse
from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import init_scope
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.values.conversion import cast
from tapeflow._src.values.module import Module
from tapeflow._src.values.variable import Variable
from tapeflow._src.values.wrappers import unwrapped


@export("train.ExponentialMovingAverage")
class ExponentialMovingAverage(Module):
    """Keeps an average of each variable. With `num_updates`, early ones follow it more closely."""

    def __init__(
        self,
        decay: TensorLike,
        num_updates: TensorLike | None = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        refuse("zero_debias", zero_debias)
        super().__init__(name)
        self._decay, self._num_updates = decay, num_updates
        self._places: dict[Any, int] = {}
        self._averages: list[Variable] = []

    def apply(self, var_list: Iterable[Variable]) -> None:
        """Move each average towards its variable. A new one starts at the variable's value."""
        decay = cast(self._decay, dtypes.float64)
        if self._num_updates is not None:
            count = cast(self._num_updates, dtypes.float64)
            decay = p.minimum(decay, (1 + count) / (10 + count))
        for variable in map(unwrapped, var_list):
            average = self._average_of(variable)
            average.assign_sub((average - variable) * cast(1 - decay, variable.dtype))

    def average(self, var: Variable) -> Variable | None:
        """The variable that holds its average, or None if it has none."""
        place = self._places.get(unwrapped(var).ref())
        return None if place is None else self._averages[place]

    def _average_of(self, variable: Variable) -> Variable:
        if not isinstance(variable, Variable) or not variable.dtype.is_floating:
            raise error(TypeError, f"expected variables of floats, not {variable!r:.80}")
        if variable.ref() not in self._places:
            with init_scope():
                made = scope.made_beside(
                    variable, lambda: Variable(variable, False, name=self.name)
                )
            self._places[variable.ref()] = len(self._averages)
            self._averages.append(made)
        return self._averages[self._places[variable.ref()]]
