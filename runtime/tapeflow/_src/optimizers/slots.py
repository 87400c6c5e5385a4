"""The state that an optimizer keeps for each variable. A slot that is not made yet is zero."""

from collections.abc import Iterable

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes, retracing, scope
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.executors import init_scope
from tapeflow._src.base.precision import working_dtype
from tapeflow._src.base.primitives import p
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.ops.creation import zeros_like
from tapeflow._src.values.indexed_slices import IndexedSlices
from tapeflow._src.values.tensor import Reference
from tapeflow._src.values.variable import Variable

# A half-precision variable in float32, in which steps add up that are too small for its own dtype.
MASTER = "master"
# The slots that come with one bool, which says whether they hold anything yet.
FLAGS = {"average": "has_average", "gradient_sum": "has_gradient"}


def names_for(variable: Variable, names: list[str]) -> list[str]:
    """Those that an optimizer asks for, and those that they and the variable bring with them."""
    flags = [FLAGS[name] for name in names if name in FLAGS]
    return [*names, *flags, *([] if working_dtype(variable.dtype) is variable.dtype else [MASTER])]


class Slots:
    def __init__(self, settings: retracing.Settings) -> None:
        self._settings = settings
        self._slots: dict[Reference[Variable], dict[str, Variable]] = {}

    def groups(self) -> list[tuple[Variable, dict[str, Variable]]]:
        """Each variable with its slots, in the order in which they were first given."""
        return [(reference.deref(), own) for reference, own in self._slots.items()]

    def all(self) -> list[Variable]:
        return [slot for own in self._slots.values() for slot in own.values()]

    def enrol(self, variables: Iterable[Variable]) -> bool:
        """Whether any was new."""
        count = len(self._slots)
        for variable in variables:
            self._slots.setdefault(variable.ref(), {})
        return len(self._slots) > count

    def of(self, variable: Variable) -> dict[str, Variable]:
        """Those that were made."""
        return self._slots.get(variable.ref(), {})

    def get(self, variable: Variable, name: str) -> Variable:
        own = self._slots.setdefault(variable.ref(), {})
        if name not in own:
            with init_scope():
                own[name] = scope.made_beside(variable, lambda: _new_slot(variable, name))
            if name in FLAGS:  # Each step serves all of these, also those that it is not given.
                self._settings.note_change()
        return own[name]

    def master(self, variable: Variable, rows: Tensor | None) -> Variable:
        """Brought up to date, in these rows or all, with what others assigned to the variable."""
        master = self.get(variable, MASTER)
        precise, rounded = _read(master, rows), _read(variable, rows)
        is_current = p.equal(p.cast(precise, variable.dtype), rounded)
        _write(master, rows, p.select(is_current, precise, p.cast(rounded, master.dtype)))
        return master


def round_into(variable: Variable, master: Variable, rows: Tensor | None) -> None:
    _write(variable, rows, p.cast(_read(master, rows), variable.dtype))


def shape_and_dtype(variable: Variable, name: str) -> tuple[TensorShape, DType]:
    is_flag = name in FLAGS.values()
    return (
        (TensorShape([]), dtypes.bool)
        if is_flag
        else (variable.shape, working_dtype(variable.dtype))
    )


def _new_slot(variable: Variable, name: str) -> Variable:
    zero = False if name in FLAGS.values() else zeros_like(variable, working_dtype(variable.dtype))
    slot = Variable(zero, trainable=False, name=name)
    slot._is_slot = True
    return slot


def _read(variable: Variable, rows: Tensor | None) -> Tensor:
    return to_tensor(variable) if rows is None else variable.sparse_read(rows)


def _write(variable: Variable, rows: Tensor | None, value: Tensor) -> None:
    if rows is None:
        variable.assign(value)
    else:
        variable.scatter_update(IndexedSlices(value, rows))
