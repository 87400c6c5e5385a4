"""A base class for users' tests."""

# ruff: noqa: PT009, PT027 (its users may have no pytest)

import importlib
import importlib.util
import random
import tempfile
import unittest
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np

from tapeflow._src.base.arguments import is_operand
from tapeflow._src.base.errors import OpError
from tapeflow._src.export import export
from tapeflow._src.ragged.tensor import RaggedTensor
from tapeflow._src.random.streams import set_seed
from tapeflow._src.values import nest
from tapeflow._src.values.arrays import Array
from tapeflow._src.values.conversion import convert_to_tensor

# TensorFlow's class is built on Abseil's, whose assertions its users call too.
if TYPE_CHECKING or not importlib.util.find_spec("absl"):
    _framework = unittest
else:
    _framework = importlib.import_module("absl.testing.absltest")

_SEED = 87654321


def _array(value: Any) -> Array:
    """Text becomes bytes, as it is in a tensor."""
    array = np.asarray(value)
    if array.dtype.kind in "US" or (array.dtype == object and _is_text(array)):
        return np.asarray(convert_to_tensor(value))
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _dtype_of(value: Any) -> Any:
    return (convert_to_tensor(value) if is_operand(value) else np.asarray(value)).dtype


def _is_text(array: Array) -> bool:
    return array.size > 0 and all(isinstance(each, (str, bytes)) for each in array.flat)


def _is_regular(value: Any) -> bool:
    if isinstance(value, (Mapping, RaggedTensor)):
        return False
    if not isinstance(value, (list, tuple)):
        return True
    return all(map(_is_regular, value)) and len({np.shape(each) for each in value}) <= 1


def _pairs(a: Any, b: Any, path: str) -> Iterator[tuple[Array, Array, str]]:
    """The arrays at each place of two structures, which must have the same form."""
    if _is_regular(a) and _is_regular(b):
        x, y = _array(a), _array(b)
        if x.shape != y.shape:
            raise AssertionError(f"the shapes of {path} differ: {x.shape} and {y.shape}")
        yield x, y, path
        return
    first, second = _members(a), _members(b)
    if first.keys() != second.keys():
        raise AssertionError(f"the members of {path} differ: {[*first]} and {[*second]}")
    for key, member in first.items():
        yield from _pairs(member, second[key], f"{path}[{key!r}]")


def _members(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Mapping):
        return value
    is_scalar = _is_regular(value) and not np.ndim(value)
    return {None: value} if is_scalar else dict(enumerate(value))


@export("test.TestCase")
class TestCase(_framework.TestCase):
    """A `unittest.TestCase`, or Abseil's if that is installed, with assertions on tensors."""

    _temp_dir: str | None = None

    def setUp(self) -> None:
        """Seed Python's, NumPy's and tapeflow's random numbers."""
        super().setUp()
        random.seed(_SEED)
        np.random.seed(_SEED)
        set_seed(_SEED)

    def get_temp_dir(self) -> str:
        """A directory that lasts as long as this test."""
        if self._temp_dir is None:
            self._temp_dir = self.enterContext(tempfile.TemporaryDirectory())
        return self._temp_dir

    def evaluate(self, tensors: Any) -> Any:
        """The structure, with a NumPy array for each tensor and variable."""

        def value_of(leaf: Any) -> Any:
            if is_operand(leaf):
                return convert_to_tensor(leaf).numpy()
            return self.evaluate(leaf()) if callable(leaf) else leaf

        return nest.map_structure(value_of, tensors)

    def session(self, *args: Any, **kwargs: Any) -> AbstractContextManager[None]:
        """A `with` block that changes nothing, as ops run at once."""
        return nullcontext()

    cached_session = session

    def assertAllClose(
        self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: str | None = None
    ) -> None:
        """Each `|a - b| <= atol + rtol * |b|`, in tensors or structures. NaN equals NaN."""
        for x, y, path in _pairs(a, b, "a"):
            np.testing.assert_allclose(x, y, rtol, atol, err_msg=f"{path} {msg or ''}")

    def assertAllCloseAccordingToType(
        self,
        a: Any,
        b: Any,
        rtol: float = 1e-6,
        atol: float = 1e-6,
        float_rtol: float = 1e-6,
        float_atol: float = 1e-6,
        half_rtol: float = 1e-3,
        half_atol: float = 1e-3,
        bfloat16_rtol: float = 1e-2,
        bfloat16_atol: float = 1e-2,
        msg: str | None = None,
    ) -> None:
        """`assertAllClose`, with the loosest of the tolerances of the two dtypes."""
        by_dtype = {
            "float32": (float_rtol, float_atol),
            "complex64": (float_rtol, float_atol),
            "float16": (half_rtol, half_atol),
            "bfloat16": (bfloat16_rtol, bfloat16_atol),
        }
        for each in (a, b):
            relative, absolute = by_dtype.get(_dtype_of(each).name, (0, 0))
            rtol, atol = max(rtol, relative), max(atol, absolute)
        self.assertAllClose(a, b, rtol, atol, msg)

    def assertAllEqual(self, a: Any, b: Any, msg: str | None = None) -> None:
        """The shapes and the elements are equal. NaN equals NaN."""
        for x, y, path in _pairs(a, b, "a"):
            np.testing.assert_array_equal(x, y, err_msg=f"{path} {msg or ''}")

    def assertNotAllClose(
        self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: str | None = None
    ) -> None:
        """`assertAllClose` fails."""
        with self.assertRaises(AssertionError, msg=f"the values are all close {msg or ''}"):
            self.assertAllClose(a, b, rtol, atol)

    def assertNotAllEqual(self, a: Any, b: Any, msg: str | None = None) -> None:
        """`assertAllEqual` fails."""
        with self.assertRaises(AssertionError, msg=f"the values are all equal {msg or ''}"):
            self.assertAllEqual(a, b)

    def assertNear(self, f1: Any, f2: Any, err: float, msg: str | None = None) -> None:
        """Two numbers differ by `err` at most."""
        self.assertTrue(f1 == f2 or abs(f1 - f2) <= err, f"{f1} != {f2} +/- {err} {msg or ''}")

    def assertArrayNear(
        self, farray1: Any, farray2: Any, err: float, msg: str | None = None
    ) -> None:
        """Each pair of numbers differs by `err` at most."""
        self.assertAllClose(farray1, farray2, 0, err, msg)

    def assertNDArrayNear(self, ndarray1: Any, ndarray2: Any, err: float, msg: Any = None) -> None:
        """The norm of the difference is below `err`."""
        self.assertLess(float(np.linalg.norm(_array(ndarray1) - _array(ndarray2))), err, msg)

    def assertAllGreater(self, a: Any, comparison_target: Any) -> None:
        """Each element is greater than the target."""
        self._assert_each(np.greater, a, comparison_target)

    def assertAllGreaterEqual(self, a: Any, comparison_target: Any) -> None:
        """No element is less than the target."""
        self._assert_each(np.greater_equal, a, comparison_target)

    def assertAllLess(self, a: Any, comparison_target: Any) -> None:
        """Each element is less than the target."""
        self._assert_each(np.less, a, comparison_target)

    def assertAllLessEqual(self, a: Any, comparison_target: Any) -> None:
        """No element is greater than the target."""
        self._assert_each(np.less_equal, a, comparison_target)

    def assertAllInRange(
        self,
        target: Any,
        lower_bound: Any,
        upper_bound: Any,
        open_lower_bound: bool = False,
        open_upper_bound: bool = False,
    ) -> None:
        """Each element lies between the bounds."""
        self._assert_each(np.greater if open_lower_bound else np.greater_equal, target, lower_bound)
        self._assert_each(np.less if open_upper_bound else np.less_equal, target, upper_bound)

    def assertAllInSet(self, target: Any, expected_set: Any) -> None:
        """Each element is one of these."""
        self._assert_each(np.isin, target, list(expected_set))

    def assertDTypeEqual(self, target: Any, expected_dtype: Any) -> None:
        """It has this dtype."""
        self.assertEqual(_dtype_of(target), expected_dtype)

    def assertShapeEqual(self, input_a: Any, input_b: Any, msg: str | None = None) -> None:
        """Two tensors or arrays have one shape."""
        self.assertEqual(tuple(input_a.shape), tuple(input_b.shape), msg)

    def assertRaisesOpError(self, expected_err_re_or_predicate: str) -> Any:
        """A `with` block that must raise one of `tf.errors`, whose text has this pattern."""
        return self.assertRaisesRegex(OpError, expected_err_re_or_predicate)

    def assertRaisesIncompatibleShapesError(self, exception_type: type[Exception] = OpError) -> Any:
        """A `with` block that must raise this, for shapes that do not broadcast."""
        return self.assertRaisesRegex(exception_type, "broadcast")

    def _assert_each(self, relation: Callable[..., Any], values: Any, other: Any) -> None:
        x, y = _array(values), _array(other)
        if not (holds := np.asarray(relation(x, y))).all():
            wrong = np.broadcast_to(x, holds.shape)[~holds]
            self.fail(f"{relation.__name__}(a, {y}) fails for {wrong}")


@export("test.main")
def main(argv: Sequence[str] | None = None) -> None:
    """Run the tests of `__main__`, and exit."""
    _framework.main(argv=None if argv is None else list(argv))
