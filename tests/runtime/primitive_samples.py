"""Valid arguments for every primitive. Floats are float64 arrays, away from kinks and poles."""

import numpy as np

import tapeflow as tf
from tapeflow._native import primitives
from tapeflow._src.base.dtypes import LIST
from tapeflow._src.base.primitives import p

_rng = np.random.default_rng(0)
_RELU_OF_SUM = (p.add.fusion_code, 0, 1, -1, 1, p.relu.fusion_code, 2, -1, -1, 0)


def between(low, high, *shape):
    """Distinct values, so that nothing ties."""
    count = int(np.prod(shape))
    steps = (_rng.permutation(count) + _rng.uniform(0.2, 0.8, count)) / count
    return (low + (high - low) * steps).reshape(shape)


def signed(*shape):
    return between(0.2, 1.5, *shape) * _rng.choice([-1, 1], shape)


def positive(*shape):
    return between(0.5, 2, *shape)


def regular(rows, columns, *batch):
    return signed(*batch, rows, columns) / 4 + np.eye(rows, columns) * (2 + np.arange(columns))


def apply(name, *arguments):
    """A primitive's results. A list goes in as the array of its rows, and comes out so."""
    primitive = primitives[name]
    is_list = [operand in ("items", "others") for operand in primitive.operands]
    lists = [
        p.list_unstack(x) if is_one else x for x, is_one in zip(arguments, is_list, strict=False)
    ]
    results = primitive.many(*lists, *arguments[len(lists) :])
    return [p.list_stack(x, [-1, 2, 2], tf.float64) if x.dtype is LIST else x for x in results]


def _each(names, *samples):
    return dict.fromkeys(names.split(), samples)


_INTS = np.array([[3, -1], [0, 2]]), np.array([1, 2])
_STATE = np.array([1, 2, 3])
_WINDOW = (True, 2, 2, 1, 0, 0, 2, 1, 1, 0, 0)
_DILATED = (False, 1, 1, 2, 1, 0, 1, 2, 1, 0, 1)
_SLICE = ([2, 0], [0, 1], [-1, 1], (0, 0, 0, 0, 2))
_ROWS, _COLUMNS, _POINTS = (0, 0, False, 0), (1, 1, False, 0), (0, 0, True, 2)

# The arguments of each sample are those of the primitive: operands, then attributes.
SAMPLES = {
    **_each(
        "identity stop_gradient negative abs sign square reciprocal exp expm1 sin cos tan atan",
        [signed(2, 2)],
    ),
    **_each(
        "sinh cosh tanh asinh sigmoid softplus relu elu erf erfc floor ceil round", [signed(2, 2)]
    ),
    "silu": [[signed(2, 2)]],
    "softsign": [[signed(2, 2)]],
    "gelu_tanh": [[signed(2, 2)]],
    "gelu_tanh_gradient": [[signed(2, 2), signed(2)]],
    "sparse_cross_entropy": [[signed(2, 2, 3), [[0, 2], [1, 1]]]],
    "sparse_cross_entropy_gradient": [[signed(2), signed(2, 3), [2, 0]]],
    **_each("softmax log_softmax", [signed(2, 3)]),
    **_each("sqrt rsqrt log log1p", [positive(3)]),
    **_each("asin acos atanh", [between(-0.8, 0.8, 3)]),
    "acosh": [[1 + positive(3)]],
    "lgamma": [[np.array([0.3, 4.2, 40.0, -1.4])]],
    "polygamma": [[tf.constant([0.0, 1.0, 2.0], tf.float64), np.array([0.7, -2.4, 20.0])]],
    "cast": [[signed(3), tf.float64]],
    "bitcast": [[signed(3), tf.int32]],
    "invert": [[_INTS[0]]],
    **_each("logical_not where", [_INTS[0] > 0]),
    **_each(
        "add subtract multiply divide floor_divide floor_mod maximum minimum atan2",
        [signed(2, 1, 2), signed(3, 1)],
    ),
    **_each(
        "multiply_no_nan divide_no_nan relu_gradient tanh_gradient sigmoid_gradient",
        [signed(2, 2), signed(2)],
    ),
    **_each("equal not_equal less less_equal greater greater_equal", [signed(2, 2), signed(2)]),
    **_each("bitwise_and bitwise_or bitwise_xor left_shift right_shift", [*_INTS]),
    "pow": [[positive(2, 2), signed(2)]],
    "select": [[_INTS[0] > 0, signed(2), signed(3, 1, 1)]],
    "reshape": [[signed(2, 3), [3, -1]]],
    "transpose": [[signed(2, 3, 2), (1, -1, 0)]],
    "broadcast_to": [[signed(2, 1), [2, 2, 3]]],
    "concat": [[[signed(2, 1), signed(2, 3), signed(2, 0)], -1]],
    "split": [[signed(4, 2), [1, -1, 0], 0]],
    "slice": [[signed(3, 2), *_SLICE]],
    "update_slice": [[signed(3, 2), signed(2), *_SLICE]],
    "gather": [
        [signed(2, 3), [[0, 0], [2, 1]], *_COLUMNS],
        [signed(2, 3), [[1, 2], [5, 0]], *_POINTS],
    ],
    "gather_rows": [[signed(3, 2), [[2, 0], [2, 2]], *_ROWS]],
    "scatter_update": [[signed(3, 2), [2, 0], signed(2, 2), *_ROWS]],
    **_each(
        "scatter_add scatter_subtract scatter_multiply scatter_max scatter_min",
        [signed(2, 3), [[0, 0], [2, 1]], signed(2, 2), *_COLUMNS],
        [signed(2, 3), [[1, 2], [5, 0]], signed(2), *_POINTS],
    ),
    **_each(
        "reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_norm",
        [signed(2, 3, 2), False, (0, -1)],
        [signed(2, 3), True, 1],
    ),
    **_each("reduce_any reduce_all", [_INTS[0] > 0, False, 0]),
    **_each("argmax argmin", [signed(2, 3), 1]),
    **_each("cumsum cumprod", [signed(3, 2), 0, False, False], [signed(2, 3), -1, True, True]),
    "argsort": [[signed(2, 3), 2, True]],
    "search_sorted": [[np.sort(signed(2, 3)), signed(2, 2), False]],
    "unique": [[signed(3)]],
    "matmul": [
        [signed(2, 2, 3), signed(3, 2), False, False],
        [signed(2, 1, 3, 2), signed(2, 3, 1), True, False],
        [signed(2, 2, 3), signed(4, 3), False, True],
        [signed(3, 2), signed(2, 4, 3), True, True],
    ],
    "solve": [[regular(3, 3, 2), signed(2, 3, 1)]],
    "triangular_solve": [[regular(3, 3), signed(3, 2), lower] for lower in (True, False)],
    **_each("det slogdet cholesky", [regular(3, 3, 2)]),
    "qr": [[regular(4, 2), False], [regular(2, 3), False], [regular(3, 3, 2), True]],
    "svd": [
        [regular(4, 2), True, False],
        [regular(2, 3, 2), True, True],
        [regular(3, 2), False, False],
    ],
    "eigh": [[regular(3, 3, 2), has_vectors] for has_vectors in (True, False)],
    "convolve": [
        [signed(1, 3, 3, 2), signed(2, 2, 2, 2), _WINDOW],
        [signed(1, 3, 2, 4), signed(2, 1, 2, 2), _DILATED],
        [signed(2, 3, 2, 2), signed(2, 2, 1, 4), _WINDOW],
    ],
    "convolve_to_images": [[signed(1, 2, 3, 2), signed(2, 2, 1, 2), [1, 3, 3, 1], _WINDOW]],
    "convolve_to_filters": [[signed(1, 2, 3, 2), signed(1, 3, 3, 1), [2, 2, 1, 2], _WINDOW]],
    **_each("max_pool max_pool_positions average_pool", [signed(1, 3, 3, 2), _WINDOW]),
    "max_pool_gradient": [[signed(1, 2, 3, 2), signed(1, 3, 3, 2), _WINDOW]],
    "average_unpool": [[signed(1, 2, 3, 2), [1, 3, 3, 2], _WINDOW]],
    "fused_matmul": [[[signed(2, 3), signed(3, 2), signed(2)], (1, False, False)]],
    "fused_convolve": [[[signed(1, 3, 3, 2), signed(2, 2, 2, 2), signed(2)], (0, *_WINDOW)]],
    "fused_swish": [[signed(2, 3)]],
    "fused_elementwise": [[[signed(2, 2), signed(2)], _RELU_OF_SUM]],
    "shape": [[signed(2, 3)]],
    "ensure_shape": [[signed(2, 3), (-1, 3)]],
    "sum_to": [[signed(2, 3, 2), [3, 1]]],
    "list_new": [[3]],
    **_each("list_size list_unstack", [signed(3, 2, 2)]),
    "list_set": [[signed(2, 2, 2), index, signed(2, 2), True] for index in (0, 3)],
    "list_erase": [[signed(2, 2, 2), 1]],
    "list_resize": [[signed(3, 2, 2), 2]],
    "list_get": [[signed(3, 2, 2), 1, [-1, 2], tf.float64, True]],
    "list_stack": [[signed(2, 3), [-1, 3], tf.float64]],
    "list_concat": [[signed(2, 2, 3), [-1, 3], -1, tf.float64]],
    "list_split": [[signed(4, 2), [2, 2]]],
    "list_add": [[signed(2, 2, 2), signed(2, 2, 2)]],
    "range": [[np.array(0.0), np.array(2.0), np.array(0.3)]],
    "random_uniform": [[_STATE, [2, 3], tf.float64]],
    "random_normal": [[_STATE, [2, 3], tf.float32, truncated] for truncated in (True, False)],
}
