"""Programs made of what the passes rewrite must give the eager bits, whichever passes are on."""

import random

import pytest
from optimizer.kit import assert_same_bits, configure, floats

import tapeflow as tf
from tapeflow._src.passes.options import Options

pytestmark = pytest.mark.usefixtures("fuses_small_chains")

SHAPES = [(), (1,), (12,), (12, 1), (1, 12), (12, 12), (12, 12), (2, 12, 12)]
UNARY = [tf.negative, tf.abs, tf.nn.relu, tf.tanh, tf.square, tf.exp, tf.identity, tf.stop_gradient]
BINARY = [tf.add, tf.add, tf.subtract, tf.multiply, tf.multiply, tf.divide, tf.maximum]


def run_steps(rng, values, variable, count, depth=0):
    """Each value comes with its rank, so that the choices are the same on unknown shapes."""
    values = list(values)

    def pick():
        return values[-min(len(values), 1 + int(rng.expovariate(0.3)))]

    def block(*own):
        seed, outer = rng.random(), list(values)

        def run(*given):
            inputs = outer + [(x, rank) for x, (_, rank) in zip(given, own, strict=True)]
            return run_steps(random.Random(seed), inputs, variable, 4, depth + 1)[-2:]

        return run

    def square(x, rank):
        """As float32[12, 12]."""
        return tf.broadcast_to(x[0] if rank == 3 else x, [12, 12])

    for _ in range(count):
        (x, rank), (y, other) = pick(), pick()
        kind = rng.randrange(16 if depth < 2 else 13)
        if kind < 2:
            new = rng.choice(UNARY)(x), rank
        elif kind < 6:
            new = rng.choice(BINARY)(x, y), max(rank, other)
        elif kind < 8:
            shape = rng.choice(SHAPES)
            constant = tf.fill(shape, rng.choice([0.0, -0.0, 1.0, 1.0, 2.0, 0.5]))
            new = rng.choice(BINARY)(*rng.sample([x, constant], 2)), max(rank, len(shape))
        elif kind == 8:
            new = tf.where(x > y, x, y * 2), max(rank, other)
        elif kind == 9:
            new = (
                (tf.linalg.matrix_transpose(x) if rank > 1 else tf.reshape(x, [-1, 1])),
                max(rank, 2),
            )
        elif kind == 10:
            new = tf.reduce_sum(x, rng.sample(range(rank), min(rank, 1)), keepdims=True), rank
        elif kind == 11:
            # Sums of one term are exact, whichever way a kernel reads its operands.
            column = tf.reduce_max(x, -1, keepdims=True) if rank > 1 else square(x, rank)[:, :1]
            product = tf.matmul(column, column, transpose_b=True)
            spread = tf.broadcast_to(y, tf.shape(product + y, tf.int64))
            new = rng.choice([(product, max(rank, 2)), (spread, max(rank, other, 2))])
        elif kind == 12:
            if rng.random() < 0.5:
                rng.choice([variable.assign, variable.assign_sub])(tf.tanh(square(x, rank)) * 0.5)
            new = variable.read_value(), 2
        elif kind == 13:
            branches = [
                lambda run=run: [square(*each) for each in run()] for run in (block(), block())
            ]
            *rest, new = [(z, 2) for z in tf.cond(tf.reduce_any(x > y), *branches)]
            values += rest
        elif kind == 14:
            run, keeps, rounds = block((x, 2), (y, 2)), rng.random() < 0.3, rng.randrange(3)

            def body(i, a, b, run=run, keeps=keeps):
                first, second = (square(*each) for each in run(a, b))
                return i + 1, first, b if keeps else second

            start = (0, square(x, rank), square(y, other))
            _, a, b = tf.while_loop(lambda i, *_, n=rounds: i < n, body, start)
            values.append((a, 2))
            new = b, 2
        else:
            run = block((x, rank))
            inner = tf.function(lambda z, run=run: square(*run(z)[-1]), autograph=False)
            # The eager run is the reference, so it must not pass through the optimizer.
            new = (inner if tf.inside_function() else inner.python_function)(x), 2
        values.append(new)
    return values


@pytest.mark.parametrize("seed", range(150))
def test_the_bits_are_those_of_eager_ops(seed):
    rng = random.Random(seed)
    shapes = rng.sample(SHAPES, 3)
    inputs = [floats(*shape, seed=seed, specials=seed % 2) for shape in shapes]
    specs = [tf.TensorSpec([rng.choice([n, n, None]) for n in shape]) for shape in shapes]
    variable = tf.Variable(floats(12, 12, specials=False))

    def program(*given):
        variable.assign(floats(12, 12, specials=False))
        choices = random.Random(seed)
        values = run_steps(choices, zip(given, map(len, shapes), strict=True), variable, 25)
        return [value for value, _ in choices.sample(values, 3) + values[-2:]]

    want = [*program(*inputs), variable.read_value()]
    function = tf.function(program, input_signature=specs, autograph=False)
    assert_same_bits([*function(*inputs), variable], want)
    configure(**{name: rng.random() < 0.5 for name in Options._fields[1:]})
    assert_same_bits([*function(*inputs), variable], want)
