"""A call of each public op that has a gradient: a function of float arrays, and their shapes."""

import zlib
from operator import attrgetter

import numpy as np

import tapeflow as tf

# The ops of these families give no floats, or floats that are steps or constants.
WITHOUT_GRADIENT = """
    argsort broadcast_dynamic_shape eye ones ones_like range rank searchsorted sequence_mask shape
    shape_n size unique unique_with_counts zeros zeros_like math.argmax math.argmin math.ceil
    math.count_nonzero math.equal math.floor math.floordiv math.greater math.greater_equal
    math.in_top_k math.is_finite math.is_inf math.is_nan math.less math.less_equal math.logical_and
    math.logical_not math.logical_or math.logical_xor math.not_equal math.reduce_all math.reduce_any
    math.rint math.round bitwise.bitwise_and bitwise.bitwise_or bitwise.bitwise_xor bitwise.invert
    bitwise.left_shift bitwise.right_shift debugging.assert_equal debugging.assert_greater
    debugging.assert_greater_equal debugging.assert_less debugging.assert_less_equal
    debugging.assert_near debugging.assert_negative debugging.assert_non_negative
    debugging.assert_non_positive debugging.assert_none_equal debugging.assert_positive
    audio.decode_wav audio.encode_wav io.read_file io.write_file linalg.matrix_rank
    broadcast_static_shape required_space_to_batch_paddings truncatediv math.invert_permutation
    math.nextafter quantization.fake_quant_with_min_max_args
    quantization.fake_quant_with_min_max_vars debugging.assert_integer debugging.assert_rank
    debugging.assert_rank_at_least debugging.assert_rank_in debugging.assert_scalar
    debugging.assert_shapes debugging.assert_type group no_op timestamp is_symbolic_tensor
    histogram_fixed_width histogram_fixed_width_bins unravel_index math.is_non_decreasing
    math.is_strictly_increasing math.zero_fraction random.log_uniform_candidate_sampler
    random.uniform_candidate_sampler
""".split()  # noqa: SIM905

SAMPLES = {}  # By the op's name and a number.


def sample(names, *shapes, call=lambda op, *xs: op(*xs), within=(-2, 2)):
    for name in names.split():
        op, key = attrgetter(name)(tf), f"{name} {sum(name in each.split() for each in SAMPLES)}"
        rng = np.random.default_rng(zlib.crc32(key.encode()))
        arrays = [rng.uniform(*within, shape) for shape in shapes]
        SAMPLES[key] = lambda *xs, op=op: _floats_in(call(op, *xs)), arrays


def _floats_in(result):
    return [y for y in tf.nest.flatten(result) if y.dtype.is_floating]


def given(*args, **kwargs):
    return lambda op, *xs: op(*xs, *args, **kwargs)


def as_list(*args, **kwargs):
    return lambda op, *xs: op(list(xs), *args, **kwargs)


def in_math(names):
    return " ".join(f"math.{name}" for name in names.split())


M, V, CUBE, POSITIVE = (3, 4), (4,), (2, 3, 4), (0.5, 2)

sample(in_math("negative abs sign square exp expm1 sin cos atan sinh cosh tanh asinh"), M)
sample(in_math("sigmoid erf erfc log_sigmoid softplus"), M)
sample(in_math("reciprocal sqrt rsqrt log log1p lgamma digamma"), M, within=POSITIVE)
sample(in_math("tan asin acos atanh"), M, within=(-0.8, 0.8))
sample(in_math("erfinv bessel_i0 bessel_i1"), M, within=(-0.8, 0.8))
sample(in_math("igamma igammac"), M, call=lambda op, x: op(1.5, x), within=POSITIVE)
sample("truncatemod", M, V, within=POSITIVE)
sample("math.segment_prod", M, call=given([0, 0, 2]))
sample("math.unsorted_segment_prod", (4, 2), call=given([1, -1, 0, 1], 2))
sample("reverse_sequence", M, call=given([2, 4, 0], 1))
sample("nn.experimental.stateless_dropout", M, call=given(0.0, [1, 2]))
sample(in_math("erfcinv ndtri"), M, within=(0.2, 0.8))
sample(in_math("lbeta reciprocal_no_nan"), M, within=POSITIVE)
sample("math.cumulative_logsumexp", M, call=given(1))
sample("math.polyval", V, V, M, call=lambda op, a, b, x: op([a, b, a], x))
sample("math.accumulate_n tuple", M, M, call=as_list())
sample("dtypes.saturate_cast", M, call=lambda op, x: op(x, x.dtype))
sample("dynamic_partition", M, call=given([1, 0, 1], 2))
sample("dynamic_stitch", M, M, call=lambda op, x, y: op([[0, 2, 4], [1, 2, 3]], [x, y]))
sample("math.confusion_matrix", V, call=lambda op, w: op([0, 1, 1, 0], [1, 1, 1, 0], 2, w, w.dtype))
sample("math.acosh", M, within=(1.2, 3))
sample("math.polygamma", M, call=lambda op, x: op(tf.ones_like(x), x), within=POSITIVE)
sample(in_math("add subtract multiply maximum minimum atan2 squared_difference"), M, V)
sample("math.multiply_no_nan", M, V)
sample(in_math("divide floormod pow divide_no_nan xlogy xlog1py xdivy"), M, V, within=POSITIVE)
sample("math.add_n identity_n", M, M, M, call=as_list())
sample("math.scalar_mul", (), M)
sample("where", V, M, call=lambda op, x, y: op([True, False, False, True], x, y))
sample("debugging.check_numerics debugging.assert_all_finite", M, call=given("x"))

REDUCTIONS = "sum prod max min mean logsumexp variance std euclidean_norm"
for options in (given(), given([0, 2]), given(1, keepdims=True)):
    sample(" ".join(f"math.reduce_{name}" for name in REDUCTIONS.split()), CUBE, call=options)
for options in (given(), given(1, exclusive=True, reverse=True)):
    sample("math.cumsum math.cumprod", M, call=options)
for order in (1, 2, 3, 0.5, np.inf):
    sample("linalg.norm", M, call=given(order, axis=1))
for order in ("fro", 1, 2, np.inf):
    sample("linalg.norm", CUBE, call=given(order, axis=[1, 2]))
sample("linalg.global_norm", M, V, call=as_list())
sample("math.l2_normalize", M, call=given(1))
sample("clip_by_value", M, V, call=lambda op, x, limit: op(x, -abs(limit), abs(limit)))
sample("clip_by_norm", M, (), call=lambda op, x, limit: op(x, 2 * limit, [1]), within=POSITIVE)
sample("clip_by_global_norm", M, V, (), call=lambda op, x, y, c: op([x, y], c), within=POSITIVE)

sample(in_math("segment_sum segment_mean segment_max segment_min"), M, call=given([0, 0, 2]))
for kind in ("sum", "mean", "max", "min", "sqrt_n"):
    sample(f"math.unsorted_segment_{kind}", (4, 2), call=given([1, -1, 0, 1], 2))
sample("math.bincount", V, call=lambda op, weights: op([2, 0, 2, 1], weights))
sample("sort linalg.matrix_transpose transpose identity squeeze unstack", CUBE)
sample("math.top_k", M, call=given(2))
sample("gather", M, call=given([2, 0, 2]))
sample("gather", M, call=given([[1, 1], [0, 3], [2, 1]], batch_dims=1))
sample("gather_nd", M, call=given([[2, 1], [0, 0], [2, 1]]))
sample("scatter_nd", M, call=lambda op, x: op([[1], [0], [1]], x, [3, 4]))
for kind in ("update", "add", "sub", "max", "min"):
    sample(f"tensor_scatter_nd_{kind}", M, M, call=lambda op, x, y: op(x, [[1], [0], [1]], y))
sample("boolean_mask", M, call=given([True, False, True]))
sample("slice strided_slice", M, call=given([1, 0], [2, 3]))
sample("concat stack", M, M, call=as_list(1))
sample("split", M, call=given([1, 3], 1))
sample("tile", M, call=given([2, 1]))
sample("repeat", M, call=given([2, 0, 1], 0))
sample("reverse", M, call=given([1]))
sample("roll", M, call=given(1, 1))
sample("pad", M, (), call=lambda op, x, value: op(x, [[1, 0], [0, 2]], constant_values=value))
sample("pad", M, call=given([[1, 0], [0, 2]], "REFLECT"))
sample("reshape", M, call=given([2, 6]))
sample("expand_dims", M, call=given(1))
sample("ensure_shape", M, call=given(M))
sample("broadcast_to", V, call=given(M))
sample("fill", (), call=lambda op, value: op([2, 3], value))
sample("linspace", V, V, call=given(5))
sample("one_hot", (), (), call=lambda op, on, off: op([2, 0], 3, on, off))
sample("meshgrid", (3,), V)


def steady(a):
    """Far from singular, at any scale."""
    return a + 3 * tf.reduce_max(abs(a)) * tf.eye(3, dtype=a.dtype)


def symmetric(a):
    return steady(0.5 * a + 0.5 * tf.linalg.matrix_transpose(a))


def squared(op, *args):
    """The signs of the vectors of a decomposition are arbitrary."""
    return [y * y if y.ndim == 2 else y for y in op(*args)]


SQUARE = (3, 3)
sample("linalg.matmul", CUBE, (4, 2))
sample("linalg.matvec", CUBE, V)
sample("linalg.tensordot", CUBE, M, call=given(2))
sample("linalg.einsum", CUBE, M, SQUARE, call=lambda op, *xs: op("bij,kj,kk->b", *xs))
sample("linalg.diag linalg.diag_part linalg.trace", M)
sample("linalg.adjoint linalg.normalize linalg.tensor_diag", M)
sample("linalg.tensor_diag_part", (2, 3, 2, 3))
sample("linalg.cross", SQUARE, SQUARE)
sample("complex", M, V, call=lambda op, x, y: abs(op(x, y)))
sample(in_math("real imag angle"), M, V, call=lambda op, x, y: op(tf.complex(x, y)))
sample("math.conj", M, V, call=lambda op, x, y: tf.math.imag(op(tf.complex(x, y))))
sample("linalg.set_diag", M, (3,))
sample("linalg.band_part", M, call=given(1, 0))
sample("linalg.inv linalg.det linalg.slogdet", SQUARE, call=lambda op, a: op(steady(a)))
sample("linalg.cholesky linalg.logdet", SQUARE, call=lambda op, a: op(symmetric(a)))
for solver in ("solve", "triangular_solve", "cholesky_solve"):
    sample(f"linalg.{solver}", SQUARE, M, call=lambda op, a, b: op(steady(a), b))
sample("linalg.eigvalsh", SQUARE)
sample("linalg.eigh", SQUARE, call=squared)
for shape in (M, (4, 3)):
    sample("linalg.svd", shape, call=squared)
    sample("linalg.qr linalg.pinv", shape)
    for fast in (True, False):
        sample("linalg.lstsq", shape, (shape[0], 2), call=given(fast=fast))
sample("linalg.pinv", M, call=given(rcond=0.7))

sample("nn.relu nn.relu6 nn.leaky_relu nn.elu nn.selu nn.gelu nn.softsign nn.l2_loss", M)
sample("nn.gelu", M, call=given(approximate=True))
sample("nn.silu", M, ())
sample("nn.softmax nn.log_softmax", M, call=given(axis=0))
sample("nn.bias_add", CUBE, V)
sample("nn.moments", CUBE, call=given([0, 1]))
sample("nn.batch_normalization", M, V, V, V, V, call=given(1e-3), within=POSITIVE)
sample("nn.embedding_lookup", M, call=given([2, 0, 2], max_norm=1.0))
sample("nn.embedding_lookup", M, M, call=as_list([4, 0, 4]))
sample("nn.dropout", M, call=given(0.0))  # test_impure_code.py has the other rates.
sample("nn.softmax_cross_entropy_with_logits nn.sigmoid_cross_entropy_with_logits", M, M)
sample("nn.weighted_cross_entropy_with_logits", M, M, V)
sample("nn.sparse_softmax_cross_entropy_with_logits", M, call=lambda op, x: op([3, 0, 1], x))
for spatial in (1, 2, 3):
    image, kernel = (1, *[3] * spatial, 2), (*[2] * spatial, 2, 2)
    sample(f"nn.conv{spatial}d", image, kernel, call=given(1, "SAME"))
    sample(f"nn.max_pool{spatial}d nn.avg_pool{spatial}d", image, call=given(2, 1, "SAME"))
    sample("nn.max_pool nn.avg_pool", image, call=given(2, 2, "VALID"))
    if spatial < 3:
        sample(f"nn.conv{spatial}d_transpose", image, kernel, call=given(image, 1))
sample("nn.convolution", (1, 3, 2), (2, 2, 2))
sample("nn.conv_transpose", (1, 3, 2), (2, 2, 2), call=given((1, 3, 2), 1))
sample("nn.conv3d_transpose", (1, 1, 2, 2, 1), (1, 2, 2, 1, 1), call=given((1, 2, 4, 3, 1), 2))
PICTURE, KERNEL = (1, 4, 4, 2), (2, 2, 2, 2)
sample("nn.atrous_conv2d", PICTURE, KERNEL, call=given(2, "SAME"))
sample("nn.atrous_conv2d_transpose", PICTURE, KERNEL, call=given(PICTURE, 2, "SAME"))
sample("nn.separable_conv2d", PICTURE, KERNEL, (1, 1, 4, 2), call=given(2, "VALID"))
sample("nn.pool", PICTURE, call=given([2, 2], "AVG", padding="SAME", dilations=2))
sample("nn.max_pool_with_argmax", PICTURE, call=given(2, 2, "VALID"))
sample("nn.dilation2d nn.erosion2d", PICTURE, (2, 2, 2), call=given(1, "SAME", "NHWC", 1))
sample("nn.local_response_normalization", PICTURE, call=given(1))
sample("nn.space_to_depth nn.depth_to_space", (1, 2, 2, 4), call=given(2))
sample("space_to_batch batch_to_space", (2, 3, 2), call=given([2], [[1, 0]]))
sample("image.extract_patches", PICTURE, call=given(2, 1, 2, "SAME"))
sample("extract_volume_patches", (1, 2, 2, 3, 1), call=given(2, 1, "VALID"))
sample("nn.depthwise_conv2d", (1, 3, 3, 2), (2, 2, 2, 2), call=given(1, "VALID"))
sample("nn.crelu", M)
sample("nn.log_poisson_loss", M, M)
sample("nn.weighted_moments", M, M, call=lambda op, x, w: op(x, [0], w), within=POSITIVE)


def sampled_loss(op, weights, biases, inputs):
    counts = (tf.constant(each, inputs.dtype) for each in ([[0.5], [0.25]], [0.5, 0.75]))
    drawn = tf.constant([1, 3], tf.int64), *counts
    return op(weights, biases, [[0], [2]], inputs, 2, 4, sampled_values=drawn)


sample("nn.nce_loss nn.sampled_softmax_loss", (4, 3), V, (2, 3), call=sampled_loss)
