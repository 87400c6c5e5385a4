import random

import numpy as np
import pytest
from optimizer.kit import assert_same_bits, checked_ops, floats

import tapeflow as tf
from tapeflow._src.base.primitives import p
from tapeflow._src.passes.programs import MOST_VALUES, OPERATIONS

pytestmark = pytest.mark.usefixtures("fuses_small_chains")

ADD, LESS, SELECT, TANH = (OPERATIONS[name] for name in ("add", "less", "select", "tanh"))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_operation_gives_the_bits_of_its_primitive(isa, dtype):
    x, y = floats(301, dtype=dtype), floats(301, dtype=dtype, seed=1)
    scalar, mask = tf.constant(0.75, dtype), floats(301, seed=2) > 0
    for name in OPERATIONS:
        op = getattr(p, name)
        forms = {
            1: [lambda x, y, c, m, op=op: op(tf.square(x))],
            2: [
                lambda x, y, c, m, op=op: op(x + y, y),
                lambda x, y, c, m, op=op: op(y, x + y),
                lambda x, y, c, m, op=op: op(x + y, c),
                lambda x, y, c, m, op=op: op(c, x + y),
            ],
            3: [
                lambda x, y, c, m, op=op: op(m, x + y, c),
                lambda x, y, c, m: p.select(x < y, x, y),
            ],
        }
        for form in forms[len(op.operands)]:
            assert checked_ops(form, x, y, scalar, mask) == ["fused_elementwise"], name


@pytest.mark.parametrize(
    "shapes",
    [
        [(), (), ()],
        [(0, 3), (3,), ()],
        [(1, 1), (1,), ()],
        [(127,), (127,), (1,)],
        [(128,), (), (128,)],
        [(700, 10), (10,), (700, 1)],
        [(40, 256), (256,), (40, 1)],
        [(9, 2049), (2049,), (9, 1)],
        [(7, 2048), (7, 1), (2048,)],
        [(5, 1, 33), (1, 70, 1), (5, 70, 33)],
        [(300, 1), (1, 301), ()],
        [(6, 5, 4, 37), (5, 1, 37), (6, 1, 4, 1)],
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("threads", [1, 3])
def test_operands_broadcast_to_several_results(shapes, dtype, threads, set_threads):
    def chain(a, b, c, mask):
        first = (a + b) * c
        is_less = first < b
        return first, is_less, tf.tanh(p.select(is_less, first, p.select(mask, c, first))) - a

    set_threads(threads)
    operands = [floats(*shape, dtype=dtype, seed=i) for i, shape in enumerate(shapes)]
    assert "fused_elementwise" in checked_ops(chain, *operands, floats(*shapes[1]) > 0)


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_give_the_bits_of_their_steps(isa, seed):
    rng = random.Random(seed)
    shapes = [(9, 70), *rng.choices([(9, 70), (), (70,), (9, 1)], k=3)]
    operands = [floats(*shape, seed=seed + i) for i, shape in enumerate(shapes)]
    values, steps, results = list(operands), [], []
    for _ in range(rng.randint(1, 30)):
        name = rng.choice(["add", "subtract", "multiply"] * 3 + ["square", "relu", "tanh", "pow"])
        op, is_result = getattr(p, name), rng.random() < 0.15
        reads = [max(0, len(values) - 1 - int(rng.expovariate(0.4))) for _ in op.operands]
        steps += [OPERATIONS[name], *[*reads, -1, -1][:3], is_result]
        values.append(op(*[values[i] for i in reads]))
        results += [len(values) - 1] * is_result
    order = dict.fromkeys([len(values) - 1, *results])
    want = [tf.broadcast_to(values[i], (9, 70)) for i in order]
    assert_same_bits(p.fused_elementwise.many(operands, steps), want)


def test_a_result_may_overwrite_an_operand_that_several_steps_read():
    def function(x):
        dying = tf.nn.softmax(x)
        early = dying + 1
        return early, tf.exp(early) * dying - dying

    assert checked_ops(function, floats(3, 333, specials=False)) == ["softmax", "fused_elementwise"]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([], "steps of 5"),
        ([ADD, 0, 1, -1], "steps of 5"),
        ([999, 0, 1, -1, 0], "no operation 999"),
        ([-1, 0, 1, -1, 0], "no operation -1"),
        ([ADD, 0, 2, -1, 0], "cannot read value 2"),
        ([ADD, 0, -1, -1, 0], "cannot read value -1"),
        ([TANH, 0, 1, -1, 0], "cannot read value 1"),
        ([SELECT, 0, 0, 1, 0], "wrong dtype"),
        ([LESS, 0, 1, -1, 0, TANH, 2, -1, -1, 0], "wrong dtype"),
        ([ADD, 0, 1, -1, 0] * (MOST_VALUES - 1), f"at most {MOST_VALUES}"),
    ],
)
def test_a_bad_program_is_refused(steps, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        p.fused_elementwise([floats(4), floats(4)], steps)


@pytest.mark.parametrize("other", [np.zeros(4), np.zeros(5, "f"), np.zeros(4, "i")])
def test_operands_that_do_not_match_are_refused(other):
    with pytest.raises(tf.errors.InvalidArgumentError):
        p.fused_elementwise([floats(4), tf.constant(other)], [ADD, 0, 1, -1, 0])


def test_the_longest_program_with_every_step_loaded_and_stored():
    x = floats(200)
    results = p.fused_elementwise.many([x], [ADD, 0, 0, -1, 1] * (MOST_VALUES - 1))
    assert_same_bits(results, [x + x] * (MOST_VALUES - 1))
