"""Restoring before a model has made its variables, and restoring a part of a file."""

import gc
import shutil
import subprocess
import sys
import types
import weakref

import numpy as np
import pytest

import tapeflow as tf
from tapeflow._src.values import arrivals

Checkpoint = tf.train.Checkpoint


class Scale(tf.Module):
    """Makes its variable at the first call, and keeps it in the place that is named."""

    def __init__(self, place="attribute", initial=0.0):
        super().__init__()
        self.place, self.initial, self.read = place, initial, None
        self.listed, self.mapped, self.plain = [], {}, types.SimpleNamespace()

    def __call__(self, x):
        if self.read is None:
            self._build(tf.Variable(self.initial))
        return self.read() * x

    def _build(self, weight):
        match self.place:
            case "attribute":
                self.weight = weight
            case "list":
                self.listed.append(weight)
            case "list after use":
                with tf.init_scope():
                    self.listed.append(weight.assign(weight * 1))
            case "dict":
                self.mapped["weight"] = weight
            case "new list":
                self.listed = [(weight,)]
            case "plain object":
                self.plain.weight = weight
            case "new module":
                self.inner = tf.Module()
                self.inner.parent, self.inner.weight = self, weight
        self.read = weakref.ref(weight)


PLACES = ["attribute", "list", "list after use", "dict", "new list", "plain object", "new module"]


def saved_scale(tmp_path, place="attribute", value=5.0):
    trained = Scale(place, value)
    trained(1.0)
    return Checkpoint(model=trained).write(tmp_path / f"run {value}")


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "traced"])
@pytest.mark.parametrize("place", PLACES)
def test_a_variable_has_its_value_from_its_first_use(tmp_path, caplog, place, wrap):
    gc.collect()
    path, fresh, listeners = saved_scale(tmp_path, place), Scale(place), list(arrivals.listeners)
    Checkpoint(model=fresh).restore(path)
    shutil.rmtree(tmp_path)
    assert float(wrap(fresh)(1.0)) == 5
    assert arrivals.listeners == listeners, "later variables must cost nothing"
    assert path not in caplog.text


def test_the_status_follows_what_is_made(tmp_path):
    fresh = Scale("list")
    status = Checkpoint(model=fresh).restore(saved_scale(tmp_path, "list"))
    status.assert_existing_objects_matched()
    with pytest.raises(AssertionError, match="not used: model/listed/0"):
        status.assert_consumed()
    with pytest.raises(AssertionError, match="no variable"):
        status.assert_nontrivial_match()
    fresh(1.0)
    status.assert_consumed().assert_nontrivial_match()


def test_objects_can_be_added_to_a_checkpoint_piece_by_piece(tmp_path):
    net = Checkpoint(layer=Checkpoint(kernel=tf.Variable(1.0), bias=tf.Variable(2.0)))
    path = Checkpoint(net=net, listed=[tf.Variable(3.0)]).save(tmp_path / "c")
    layer = Checkpoint(bias=tf.Variable(0.0))
    root = Checkpoint(net=Checkpoint(layer=layer))
    status = root.restore(path).assert_existing_objects_matched()
    kernel = tf.Variable(0.0)
    assert float(kernel) == 0
    layer.kernel, root.listed = kernel, []
    root.listed.append(last := tf.Variable(0.0))
    assert [float(each) for each in (kernel, layer.bias, last)] == [1, 2, 3]
    status.assert_consumed()


@pytest.mark.parametrize("place", ["attribute", "list"])
def test_a_later_variable_that_does_not_fit_raises(tmp_path, place):
    fresh = Scale(place, [0.0, 0.0])
    status = Checkpoint(model=fresh).restore(saved_scale(tmp_path, place)).expect_partial()
    with pytest.raises(ValueError, match=r"model/\S+ is float32\[2\], but float32\[\] was saved"):
        fresh(1.0)
    assert not hasattr(fresh, "weight")
    with pytest.raises(AssertionError):
        status.assert_consumed()


def test_a_later_variable_that_the_file_lacks_raises_until_its_module_is_built(tmp_path):
    path, fresh, lenient = saved_scale(tmp_path), Scale(), Scale()
    Checkpoint(model=fresh).restore(path)
    fresh.weight = tf.Variable(0.0)
    with pytest.raises(ValueError, match=r"Not in the file.*\n  model/bias"):
        fresh.bias = tf.Variable(0.0)
    assert float(fresh.weight) == 5
    fresh.head, fresh.weight = tf.Variable(1.0), tf.Variable(2.0)
    Checkpoint(model=lenient).restore(path, allow_missing=True)
    lenient.bias = tf.Variable(3.0)
    assert [fresh.head, fresh.weight, lenient.bias, lenient(1.0)] == [1, 2, 3, 5]


def test_allow_extra_holds_nothing_back(tmp_path):
    fresh = Scale(initial=[1.0])
    Checkpoint(model=fresh).restore(saved_scale(tmp_path), allow_extra=True)
    assert fresh(1.0).numpy().tolist() == [1]


def test_the_newest_restore_wins_and_older_ones_are_let_go(tmp_path):
    fresh, listeners = Scale(), len(arrivals.listeners)
    for value in (1.0, 2.0, 3.0):
        Checkpoint(model=fresh).restore(saved_scale(tmp_path, value=value))
    assert len(arrivals.listeners) <= listeners + 1
    assert float(fresh(1.0)) == 3


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "traced"])
@pytest.mark.parametrize("is_optimizer_late", [False, True])
@pytest.mark.parametrize("saves_at_once", [False, True])
def test_training_goes_on_with_slots_for_later_variables(
    tmp_path, wrap, is_optimizer_late, saves_at_once
):
    def train(model):
        if not hasattr(model, "optimizer"):
            model.optimizer = tf.optimizers.Adam(0.1)

        @wrap
        def step():
            with tf.GradientTape() as tape:
                loss = (model.layers[1](model.layers[0](1.0)) - 3) ** 2
            variables = model.trainable_variables
            model.optimizer.apply(tape.gradient(loss, variables), variables)
            return loss

        return [float(step()) for _ in range(3)]

    def new_model():
        model = tf.Module()
        model.layers = [Scale("attribute", 1.0), Scale("dict", 0.5)]
        if not is_optimizer_late:
            model.optimizer = tf.optimizers.Adam(0.1)
        return model

    first, second = new_model(), new_model()
    train(first)
    path = Checkpoint(first).write(tmp_path / "c")
    if saves_at_once:
        unbuilt = Checkpoint(new_model())
        status = unbuilt.restore(path)
        unbuilt.write(path)
        status.expect_partial()
    status = Checkpoint(second).restore(path)
    assert train(second) == train(first)
    status.assert_consumed()


@pytest.mark.filterwarnings("ignore:the gradient is None")
def test_slots_saved_without_variables_allow_for_idle_ones(tmp_path):
    def descents(optimizer, calls):
        variables = [tf.Variable(0.0) for _ in range(3)]
        for gradients in calls:
            optimizer.apply(gradients, variables[: len(gradients)])
            tf.Variable(0.0).assign(1.0)  # Starts a search.
        return [-float(each) for each in variables]

    saved, optimizer = (tf.optimizers.SGD(1.0, momentum=0.5) for _ in range(2))
    descents(saved, [[None, 2.0, 4.0]])
    status = Checkpoint(optimizer).restore(Checkpoint(saved).write(tmp_path / "c"))
    assert descents(optimizer, [[8.0, None], [0.0, 0.0], [None, None, 0.0]]) == [12, 1, 2]
    status.assert_consumed()


def test_values_never_used_are_named_unless_that_was_expected(tmp_path, caplog):
    weight, other, optimizer = tf.Variable(1.0), tf.Variable(1.0, name="b"), tf.optimizers.Adam()
    optimizer.apply([1.0, 1.0], [weight, other])
    path = Checkpoint(parts={"a/b": weight}, adam=optimizer).write(tmp_path / "c")
    Checkpoint(parts={"a/b": weight}).restore(path).expect_partial()
    Checkpoint(parts={"a/b": weight}).restore(path, allow_extra=True)
    assert path not in caplog.text
    Checkpoint(parts={"a/b": weight}).restore(path)
    assert "adam/iterations, adam/learning_rate, the momentum of parts/a/b in adam" in caplog.text
    assert "the velocity of b:0 (number 2) in adam" in caplog.text


def test_the_warning_comes_at_exit_for_a_model_that_lives_on(tmp_path):
    program = "import sys, tapeflow as tf; m = tf.Module(); "
    program += "tf.train.Checkpoint(model=m).restore(sys.argv[1]); print('end', file=sys.stderr)"
    command = [sys.executable, "-c", program, saved_scale(tmp_path)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert output.startswith("end\n")
    assert output.endswith(": model/weight\n")


def test_waiting_values_keep_no_model_alive(tmp_path):
    fresh = Scale()
    Checkpoint(model=fresh).restore(saved_scale(tmp_path)).expect_partial()
    reference = weakref.ref(fresh)
    del fresh
    assert reference() is None


def test_a_large_value_waits_outside_memory(tmp_path):
    value = np.arange(5_000_000, dtype=np.float32)
    path = Checkpoint(weight=tf.Variable(value)).write(tmp_path / "c")
    late = Checkpoint()
    late.restore(path)
    late.weight = tf.Variable(np.zeros_like(value))
    np.testing.assert_array_equal(late.weight, value)
