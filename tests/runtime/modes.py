"""The ways to run a function of tensors, so that one set of cases tests them all."""

import re

import tapeflow as tf

_SHAPES = {
    "traced": lambda x: x.shape,
    "unknown sizes": lambda x: [None] * x.ndim,
    "unknown rank": lambda x: None,
}
TRACED_MODES = list(_SHAPES)
MODES = ["eager", *TRACED_MODES]


def in_mode(mode, function):
    """Traced, it is traced once for each set of shapes that the mode tells apart."""
    if mode == "eager":
        return function
    traced = tf.function(function, autograph=False)

    def call(*inputs):
        specs = [tf.TensorSpec(_SHAPES[mode](x), x.dtype) for x in inputs]
        concrete = traced.get_concrete_function(*specs)
        results = concrete(*inputs)
        promises = tf.nest.flatten(concrete.structured_outputs)
        for promise, result in zip(promises, tf.nest.flatten(results), strict=True):
            if result is not None:
                assert promise.shape.is_compatible_with(result.shape)
        return results

    return call


def needs_more_shape(error):
    """Whether the error asks the user to state a rank or a size."""
    return bool(re.search("rank .*(is unknown|must be known)|has an unknown size", str(error)))
