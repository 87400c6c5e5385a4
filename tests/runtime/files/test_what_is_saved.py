"""State is saved wherever a program keeps it, or refused by its path."""

import collections
import dataclasses
import functools
import logging
import types

import attrs
import numpy as np
import pytest

import tapeflow as tf

Checkpoint = tf.train.Checkpoint
Pair = collections.namedtuple("Pair", "first second")


class Plain:
    def __init__(self, held):
        self.held, self.log = held, logging.getLogger("tests")

    def method(self):
        return self.held


class Slotted:
    __slots__ = ("held", "unset")

    def __init__(self, held):
        self.held = held


class SlottedModule(tf.Module):
    __slots__ = ("held",)

    def __init__(self, held):
        self.held = held


@dataclasses.dataclass(frozen=True, slots=True)
class Record:
    held: object


@attrs.frozen
class Attributes:
    held: object


def holding(**attributes):
    module = tf.Module()
    vars(module).update(attributes)
    return module


OBJECTS = {
    "plain": Plain,
    "slots": Slotted,
    "module with slots": SlottedModule,
    "dataclass": Record,
    "namespace": lambda held: types.SimpleNamespace(held=held),
    "nested": lambda held: Plain({"a": [Slotted(holding(held=held))]}),
    "long list": lambda held: Plain([Plain(tf.Variable(0, False)) for _ in range(300)] + [held]),
}
OTHER_PLACES = {
    "closure": lambda held: lambda: held,
    "default": lambda held: lambda x=held: x,
    "partial": lambda held: functools.partial(tf.multiply, y=held),
    "method": lambda held: Plain(held).method,
    "tf.function": lambda held: tf.function(lambda: held),
    "class attribute": lambda held: type("Layer", (tf.Module,), {"held": held})(),
    "schedule": lambda held: tf.optimizers.SGD(lambda: held),
}
HOLDERS = {"itself": lambda x: x, "list": lambda x: [x], "module": lambda x: holding(part=x)}


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
@pytest.mark.parametrize("place", OBJECTS | OTHER_PLACES)
def test_a_variable_is_saved_wherever_it_is(tmp_path, place, holder):
    make, variable = (OBJECTS | OTHER_PLACES)[place], tf.Variable(0.0)
    path = Checkpoint(model=holder(make(tf.Variable(3.0)))).write(tmp_path / "c")
    Checkpoint(model=holder(make(variable))).restore(path).assert_consumed()
    assert float(variable) == 3


@pytest.mark.parametrize("make", [*OBJECTS.values(), lambda held: {holding(held=held)}])
def test_a_module_lists_the_variables_of_its_plain_objects(make):
    (found,) = holding(part=make(tf.Variable(3.0))).trainable_variables
    assert float(found) == 3


def test_a_module_does_not_list_what_it_only_uses():
    teacher, model = holding(weight=tf.Variable(1.0)), holding(weight=tf.Variable(2.0))
    model.loss, model.trainer = lambda: teacher.weight, Plain({"models": [teacher, model]})
    model.optimizer = tf.optimizers.SGD()
    assert [float(each) for each in model.variables] == [2]


def test_a_closure_does_not_take_the_training_around_it_along(tmp_path):
    optimizer = tf.optimizers.SGD()
    model = holding(weight=tf.Variable(1.0), step=lambda: optimizer)
    path = Checkpoint(model).write(tmp_path / "c")
    assert dict(tf.train.list_variables(path)).keys() == {"save_counter", "weight"}


def test_a_variable_that_only_a_new_closure_holds_is_reported(tmp_path, caplog):
    path = Checkpoint(model=holding(weight=tf.Variable(1.0))).write(tmp_path / "c")
    scale = tf.Variable(2.0)
    status = Checkpoint(model=holding(weight=tf.Variable(0.0), f=lambda: scale)).restore(path)
    assert "keep their values: model/f/scale" in caplog.text
    with pytest.raises(AssertionError, match="model/f/scale"):
        status.assert_consumed()


@pytest.mark.parametrize("hide", [lambda x: {holding(x=x)}, lambda x: frozenset([x.ref()])])
def test_a_set_is_refused_unless_its_variables_have_another_place(tmp_path, hide):
    weight = tf.Variable(1.0)
    model = holding(parts=hide(weight))
    with pytest.raises(ValueError, match="model/parts is a set"):
        Checkpoint(model=model).write(tmp_path / "c")
    model.weight = weight
    assert (
        tf.train.load_variable(Checkpoint(model=model).write(tmp_path / "c"), "model/weight") == 1
    )


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_tensors_and_arrays_in_containers_come_back(tmp_path, holder):
    def state_of(one, other):
        return {"a": one, "b": Pair(None, (other,)), "c": Record(one), "d": Attributes([other])}

    saved = state_of(tf.constant(3.0), tf.constant(4.0)) | {"array": np.array([0.1, 0.2])}
    path = Checkpoint(state=holder(saved)).write(tmp_path / "c")
    zero, array = tf.constant(0.0), np.zeros(2)
    state = state_of(zero, zero) | {"array": array}
    Checkpoint(state=holder(state)).restore(path).assert_consumed()
    found = [state["a"], state["b"].second[0], state["c"].held, state["d"].held[0]]
    assert [each.numpy() for each in found] == [3, 4, 3, 4]
    assert array.tolist() == [0.1, 0.2]


def test_the_numbers_that_a_checkpoint_is_given_come_back(tmp_path):
    saved = {"epoch": 2**40, "best": 0.1, "sizes": (np.int8(2), True), "seen": tf.range(3)}
    state = {"epoch": 0, "best": 1, "sizes": (np.int8(0), False), "seen": tf.range(0)}
    Checkpoint(state).restore(Checkpoint(saved).write(tmp_path / "c")).assert_consumed()
    assert repr(state) == repr(saved)


@pytest.mark.parametrize("value", [np.array(["a"]), 2**70])
def test_what_no_tensor_can_hold_is_refused(tmp_path, value):
    with pytest.raises(ValueError, match="cannot save state/x"):
        Checkpoint(state={"x": value}).write(tmp_path / "c")
    assert not list(tmp_path.iterdir())


def test_constants_and_caches_do_not_keep_a_module_from_being_restored(tmp_path, caplog):
    def model_for(length):
        ones = tf.ones([length])
        model = holding(weight=tf.Variable(float(length)), mask=ones, masks=[ones], cache={})
        model.rate, model.words = tf.constant(length), [np.array(["a"])]
        model.same, model.table = tf.ones([2], tf.bfloat16), np.eye(2).T
        return model

    saved, model = model_for(2), model_for(3)
    saved.cache = {"last": tf.ones([]), (1, 2): tf.ones([])}
    tf.function(lambda x: saved.cache.update(leaked=x), autograph=False)(tf.ones([]))
    Checkpoint(model).restore(Checkpoint(saved).write(tmp_path / "c")).assert_consumed()
    assert [model.weight, model.rate, len(model.mask), len(model.masks[0])] == [2, 2, 3, 3]
    assert "mask, cache/last, masks/0" in caplog.text


def test_tensors_that_are_attributes_come_back(tmp_path):
    def model_of(value):
        return holding(
            mean=tf.constant(value), table=np.full(2, value), scaler=Plain(tf.constant(value))
        )

    model = model_of(0.0)
    Checkpoint(model).restore(Checkpoint(model_of(3.0)).write(tmp_path / "c")).assert_consumed()
    assert [model.mean, *model.table, model.scaler.held] == [3] * 4


def test_a_variable_beside_the_items_of_a_list_is_refused(tmp_path):
    class Layers(list):
        pass

    layers = Layers()
    layers.gain = tf.Variable(1.0)
    with pytest.raises(ValueError, match="the attribute `gain` in model/layers"):
        Checkpoint(model=holding(layers=layers)).write(tmp_path / "c")


def test_an_object_with_no_state_is_refused():
    with pytest.raises(ValueError, match="cannot save model, a Plain"):
        Checkpoint(model=Plain(1.0))


@pytest.mark.parametrize("key", [lambda x: x.ref(), lambda x: (x.ref(), 1), lambda x: holding(x=x)])
@pytest.mark.parametrize("holder", [holding, types.SimpleNamespace])
def test_a_variable_that_only_a_key_holds_is_refused(tmp_path, key, holder):
    weight = tf.Variable(1.0)
    model = holder(rates={key(weight): "fast"})
    with pytest.raises(ValueError, match="only a key of model/rates"):
        Checkpoint(model=model).write(tmp_path / "c")
    model.weight = weight
    checkpoint = Checkpoint(model=model)
    path = checkpoint.write(tmp_path / "c")
    weight.assign(0.0)
    checkpoint.restore(path).assert_consumed()
    tf.saved_model.save(checkpoint, tmp_path / "model")
    assert weight == tf.saved_model.load(tmp_path / "model").model.weight == 1
