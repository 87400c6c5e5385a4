import numpy as np

from op_cases import case

_SHAPE, _SEED = np.int32([2, 3]), np.int64([7, -3])
_KEY = {"key": np.uint64([5]), "counter": np.uint64([2**63, 9]), "alg": 1}
_BOUNDS = {"minval": -3, "maxval": 90}
_CERTAIN = np.float32([[0, 99, 0], [99, 0, 0]])


def twice(**arguments):
    def program(tf, op):
        draw = tf.function(lambda: op(shape=_SHAPE, seed=4, seed2=5, **arguments), autograph=False)
        return draw(), draw()

    return program


def skipping(tf, op):
    state = tf.Variable([-5, 2, 3], dtype=tf.int64)
    return op(resource=state.handle, alg=1, delta=10), state.read_value()


case("RandomUniform RandomStandardNormal TruncatedNormal", twice(dtype="float32"))
case("RandomUniformInt", twice(**_BOUNDS))
for _kind in ("RandomUniform", "RandomNormal", "TruncatedNormal", "RandomUniformFullInt"):
    case(f"Stateless{_kind}", shape=_SHAPE, seed=_SEED)
    case(f"Stateless{_kind}V2", shape=_SHAPE, **_KEY)
case("StatelessRandomUniformInt", shape=_SHAPE, seed=_SEED, **_BOUNDS)
case("StatelessRandomUniformIntV2", shape=_SHAPE, **_KEY, **_BOUNDS)
case("StatelessRandomGetAlg")
case("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", seed=_SEED)
case("RngReadAndSkip", skipping)
# These draw other numbers than TensorFlow's.
case("Multinomial", logits=_CERTAIN, num_samples=3)
case("StatelessMultinomial", logits=_CERTAIN, num_samples=3, seed=_SEED)
case("RandomShuffle", lambda tf, op: tf.sort(op(value=tf.range(9))))
case("StatelessShuffle", lambda tf, op: tf.sort(op(value=tf.range(9), **_KEY)))

_ALPHAS = {"shape": np.int32([5, 4]), "alpha": np.float32([0.2, 1, 1.5, 30])}
case("StatelessRandomGammaV2", seed=_SEED, **_ALPHAS)
case("StatelessRandomGammaV3", **_KEY, **_ALPHAS)
