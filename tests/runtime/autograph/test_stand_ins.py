"""A Python value that a tensor condition chooses has the type and the text that it would have."""

import pytest

import tapeflow as tf

USES = [
    lambda n: isinstance(n, (int, float)),
    lambda n: isinstance(n, tf.Tensor),
    lambda n: isinstance(-n / 2, float),
    lambda n: type(n).__name__,
    lambda n: str(n),
    lambda n: repr(n * 3 + 1),
    lambda n: f"{{n}} is {n!r:>{2 + 3}} and {n:.2f}",
    lambda n: f"[{str(n)}]",  # noqa: RUF010
    lambda n: "{} {x}".format(n, x=n + 1),  # noqa: UP032
    lambda n: "%s of %s" % (n, 3),  # noqa: UP031
]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("values", [(1, 2, 3), (0.1, 0.7, -2.0)])
def test_the_result_is_the_eager_one(use, values):
    def choose(x):
        n = values[0]
        if x > 0:
            n = values[1] if x > 1 else values[2]
        return use(n)

    function = tf.function(choose)
    for x in map(tf.constant, range(3)):
        assert function(x) == choose(x)


def test_a_number_in_one_branch_only_is_a_tensor():
    assert tf.function(lambda x: isinstance(x if x > 0 else 0, tf.Tensor))(tf.constant(1))
