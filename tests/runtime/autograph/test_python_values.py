"""On Python values, a converted function does just what the original does."""

import contextlib
import functools
import warnings

import pytest

import tapeflow as tf
from tapeflow._src.autograph.convert import converted

CASES = []
counter = 0


def case(function):
    CASES.append(function)
    return function


@case
def jumps_and_else_clauses(n):
    log = []
    for i in range(4):
        j = 0
        while j < i:
            j += 1
            if j == n:
                break
            if (i + j) % 2:
                continue
            log.append((i, j))
        else:
            log.append("ran out")
            continue
        if i > 2:
            return log, "left"
    else:
        log.append("all")
    return log


@case
def a_break_takes_no_further_item(n):
    items = iter(range(9))
    for item in items:
        if item == n:
            break
    return next(items)


@case
def a_condition_is_evaluated_once_for_each_round(n):
    tests = []
    while tests.append(n) or n > 0:
        n -= 1
        if n == 1:
            break
    return tests


@case
def operators_give_their_operands_and_stop_early(n):
    seen = []

    def note(value):
        seen.append(value)
        return value

    values = note(n) and note("a") and note([]), note(n - 1) or note(0) or note("z"), not note(n)
    return (
        values,
        note(0) < note(n) <= note(2) != note(3),
        note("y") if note(n) else note("n"),
        seen,
    )


@case
def handlers_and_finally(n):
    log = []
    for i in range(3):
        try:
            if i == n:
                continue
            if i > n:
                return log
            log.append(1 // i)
        except ZeroDivisionError as error:
            if n == 3:
                raise
            log.append(str(error))
        else:
            log.append("else")
        finally:
            log.append(i)
    return log, "end"


@contextlib.contextmanager
def failing_at_exit():
    yield
    raise KeyError


@case
def an_exception_cancels_a_return(n):
    try:
        with failing_at_exit():
            if n:
                return "cancelled"
    except KeyError:
        if n == 1:
            return "handler"
    return "after"


@case
def a_swallowed_exception_skips_a_return(n):
    if n < 3:
        with contextlib.suppress(ZeroDivisionError):
            return 6 // n
    if n:
        return "late"
    return None


@case
def names_of_every_kind(n):
    global counter
    counter, own = 0, 0

    def bump():
        nonlocal own
        if n % 2:
            own += 1

    if n:
        import math as module

        class Local:
            size = 2 if n > 1 else 1

        annotated: int = Local.size
        counter += module.floor(annotated)
        bump()
        del annotated
        return counter, own, Local.__qualname__
    return counter, own, [n for n in range(2) if n or own], n, bump.__qualname__


@case
def an_unbound_name_stays_unbound(n):
    if n:
        value = n
    if n == 2:
        del value
    return value


@case
def assignment_expressions(n):
    found = []
    while (n := n - 1) >= 0 and (square := n * n) != 1:
        found += [last := square + k for k in range(2)]
    return found, found and last


@case
def patterns(n):
    for item in ([n, 1], {"key": n}, n):
        match item:
            case [0, *rest]:
                return rest
            case {"key": value} if value > 2:
                break
            case 1:
                continue
    return item


@case
def generators_and_lookups_by_name(n):
    def evens():
        for i in range(n * 2):
            if i % 2 == 0:
                yield i

    def by_name():
        if n:
            return eval("n + 1")
        return sorted(locals())

    return [*evens()], sum(i if i else 5 for i in range(n)), by_name()


@case
def assertions(n):
    assert n != 2, f"n is {n}"
    assert n != 3
    return n


@case
def recursion_and_defaults(n, *rest, step=1, **others):
    """A docstring."""
    if n <= 0:
        return rest, others
    return recursion_and_defaults(n - step, n, *rest, **{f"k{n}": n}, **others)


class Base:
    def value(self, n):
        return n if n else -1


class Derived(Base):
    __offset = 10

    def value(self, n):
        __local = 0
        for _ in range(n):
            if n > 1:
                __local += super().value(n) + self.__offset
                self.__last = __local
        return __local, vars(self).copy(), n and super().value(0)

    __call__ = value

    @classmethod
    def make(cls, n):
        return cls.__name__ if n else Derived.__offset


@case
def methods_and_other_callables(n):
    first, second = (lambda a, b: a - b if a else 7), (lambda a, b: b - a if a else 7)
    callables = Derived().value, Derived(), Derived.make, functools.partial(second, b=1)
    return [each(n) for each in callables], converted(first)(n, 1), converted(second)(n, 1)


@case
def overloaded_builtins(n):
    numbers = [*range(n, 0, -1)]
    for i, (a, b) in enumerate(zip(numbers, reversed(numbers), strict=True), start=1):
        numbers[i - 1] = max(a, b, key=abs)
    return len(numbers), int("11", n + 2), float(n), sorted(numbers), min(numbers)


def outcome(function, n):
    try:
        return function(n)
    except NameError:  # A block's variable is free there, so it is no UnboundLocalError.
        return NameError
    except (ArithmeticError, AssertionError, ValueError) as error:
        return type(error)


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_converted_equals_unconverted(function):
    twin = converted(function)
    assert twin.__code__ is not function.__code__
    assert (twin.__name__, twin.__doc__) == (function.__name__, function.__doc__)
    for n in range(4):
        assert outcome(twin, n) == outcome(function, n)


def test_a_converted_function_that_outlives_the_trace_runs_eagerly():
    made = []

    @tf.function
    def make():
        made.append(lambda x: [1] if x > 0 and len(x.shape) == 0 else "other")

    make()
    assert [made[0](tf.constant(x)) for x in (1, -1)] == [[1], "other"]


def test_a_warning_points_at_the_call():
    def warn():
        warnings.warn("old", DeprecationWarning, stacklevel=2)

    def caller():
        if warn:
            warn()

    with pytest.warns(DeprecationWarning, match="old") as caught:
        converted(caller)()
    assert (caught[0].filename, caught[0].lineno) == (__file__, caller.__code__.co_firstlineno + 2)
