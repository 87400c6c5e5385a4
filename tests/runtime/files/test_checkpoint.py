import collections
import json
import signal

import numpy as np
import pytest
import safetensors.numpy

import tapeflow as tf
from tapeflow._src.saving import ledger, tensor_file

Checkpoint, gfile = tf.train.Checkpoint, tf.io.gfile


class Dense(tf.Module):
    def __init__(self, inputs, outputs, seed):
        super().__init__()
        self.kernel = tf.Variable(tf.random.stateless_normal([inputs, outputs], [seed, 0]))
        self.bias = tf.Variable(tf.zeros([outputs]))

    def __call__(self, x):
        return x @ self.kernel + self.bias


class Training:
    def __init__(self, seed, optimizer, is_traced=False):
        tf.random.set_seed(seed)
        self.step = tf.function(self._step) if is_traced else self._step
        self.layers = [Dense(3, 8, seed), Dense(8, 1, seed + 1)]
        self.variables = [each for layer in self.layers for each in layer.variables]
        self.optimizer, self.random = optimizer(), tf.random.Generator.from_seed(seed)
        self.checkpoint = Checkpoint(layers=self.layers, opt=self.optimizer, random=self.random)
        self.checkpoint.dropout = tf.train.GlobalRandomState()

    def _step(self):
        x = tf.nn.dropout(self.random.normal([4, 3]), 0.2)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((self.layers[1](tf.tanh(self.layers[0](x))) - x[:, :1]) ** 2)
        self.optimizer.apply(tape.gradient(loss, self.variables), self.variables)

    def run(self, steps):
        for _ in range(steps):
            self.step()
        return [each.numpy().tobytes() for each in self.variables]


OPTIMIZERS = {
    "sgd": lambda: tf.optimizers.SGD(0.1, momentum=0.9),
    "adam": lambda: tf.optimizers.Adam(lambda step: 0.1 / (1 + tf.cast(step, tf.float32))),
    "all": lambda: tf.optimizers.AdamW(amsgrad=True, use_ema=True, gradient_accumulation_steps=2),
}


def scalars(**values):
    return {name: tf.Variable(value) for name, value in values.items()}


@pytest.mark.parametrize("optimizer", OPTIMIZERS.values(), ids=OPTIMIZERS)
@pytest.mark.parametrize("steps_before", [0, 5])
@pytest.mark.parametrize("is_traced", [False, True])
def test_training_goes_on_bit_for_bit(tmp_path, optimizer, steps_before, is_traced):
    first = Training(1, optimizer, is_traced)
    first.run(steps_before)
    path = first.checkpoint.save(tmp_path / "ckpt")
    expected = first.run(7)
    for resumed in (Training(2, optimizer, is_traced), first):
        resumed.checkpoint.restore(path).assert_consumed()
        assert resumed.run(7) == expected


@pytest.mark.parametrize("is_built", [False, True])
@pytest.mark.parametrize("is_traced", [False, True])
def test_an_optimizer_can_be_saved_apart_from_its_variables(tmp_path, is_built, is_traced):
    first, second = (Training(seed, tf.optimizers.Adam, is_traced) for seed in (1, 2))
    first.run(3)
    Checkpoint(first.optimizer).write(tmp_path / "a")
    Checkpoint(layers=first.layers, random=first.random).write(tmp_path / "b")
    if is_built:
        second.optimizer.build(second.variables)
    Checkpoint(second.optimizer).restore(tmp_path / "a")
    Checkpoint(layers=second.layers, random=second.random).restore(tmp_path / "b")
    tf.random.set_seed(0)
    expected = first.run(3)
    tf.random.set_seed(0)
    assert second.run(3) == expected


def test_a_variable_that_was_not_saved_keeps_its_slots(tmp_path):
    old, new = Training(1, tf.optimizers.Adam), Training(2, tf.optimizers.Adam)
    new.run(1)
    path = Checkpoint(layers=old.layers[:1], opt=old.optimizer).write(tmp_path / "c")
    Checkpoint(layers=new.layers, opt=new.optimizer).restore(path, allow_missing=True)
    assert [bool(slot.numpy().any()) for slot in new.optimizer.variables[2:]] == [False] * 4 + [
        True
    ] * 4


def test_the_global_random_state_must_be_on_both_sides(tmp_path):
    holds, lacks = Checkpoint(draws=tf.train.GlobalRandomState()), Checkpoint()
    with pytest.raises(AssertionError, match="not used: draws"):
        lacks.restore(holds.write(tmp_path / "c")).expect_partial().assert_consumed()
    with pytest.raises(ValueError, match=r"Not in the file.*\n  draws"):
        holds.restore(lacks.write(tmp_path / "c"))


def test_another_kind_of_optimizer_does_not_fit(tmp_path):
    plain, adam = Training(1, tf.optimizers.SGD), Training(1, tf.optimizers.Adam)
    for one, other, fault in ((plain, adam, "Not in"), (adam, plain, "Only in")):
        one.run(1)
        with pytest.raises(ValueError, match=f"{fault} the file.*\n  each momentum in opt"):
            other.checkpoint.restore(one.checkpoint.write(tmp_path / "c"))


def test_a_misfit_names_every_fault_and_changes_nothing(tmp_path):
    path = Checkpoint(**scalars(fits=1.0, extra=2.0, shape=[1.0], kind=1)).write(tmp_path / "c")
    ours = scalars(fits=0.0, missing=0.0, shape=[0.0, 0.0], kind=0.0)
    with pytest.raises(ValueError, match="nothing was restored") as raised:
        Checkpoint(**ours).restore(path)
    assert [line.strip() for line in str(raised.value).splitlines() if line[0] == " "][:-1] == [
        "missing",
        "kind is float32[], but int32[] was saved",
        "shape is float32[2], but float32[1] was saved",
    ]
    assert ours["fits"].numpy() == 0
    partial = Checkpoint(fits=ours["fits"], missing=ours["missing"])
    status = partial.restore(path, allow_extra=True, allow_missing=True)
    assert ours["fits"].numpy() == 1
    status.assert_nontrivial_match().expect_partial()
    with pytest.raises(AssertionError, match="missing"):
        status.assert_existing_objects_matched()
    with pytest.raises(AssertionError, match="extra, kind, shape"):
        Checkpoint(fits=ours["fits"]).restore(path, allow_extra=True).assert_consumed()
    with pytest.raises(AssertionError):
        partial.restore(None).assert_consumed()


def test_shared_and_cyclic_objects_are_found_by_any_path(tmp_path):
    def build(value):
        model = tf.Module()
        pair = collections.namedtuple("Pair", "a b")
        model.parts = {"a/b": tf.Variable(value), 7: pair("text", tf.Variable(value + 1))}
        model.itself, model.words = model, {("no", "state"): [1, 2]}
        return model

    saved, model = build(1.0), build(0.0)
    path = Checkpoint(model=saved, shortcut=saved.parts).write(tmp_path / "c")
    assert tf.train.list_variables(path) == [
        ("save_counter", []),
        ("shortcut/7/1", []),
        ("shortcut/a%2Fb", []),
    ]
    Checkpoint(model=model).restore(path).assert_consumed()
    assert (model.parts["a/b"].numpy(), model.parts[7].b.numpy()) == (1, 2)


def test_a_variable_of_open_shape_takes_the_saved_one(tmp_path):
    path = Checkpoint(inner=Checkpoint(v=tf.Variable([1, 2, 3]))).write(tmp_path / "c")
    grown = tf.Variable([0], shape=[None])
    Checkpoint(inner=Checkpoint(v=grown)).restore(path)
    assert grown.numpy().tolist() == [1, 2, 3]


@pytest.mark.parametrize("shape", [(1000,), (7, 90), (2, 3, 500)])
@pytest.mark.parametrize("dtype", [tf.float64, tf.bfloat16, tf.bool])
def test_large_variables_go_in_parts(tmp_path, monkeypatch, shape, dtype):
    monkeypatch.setattr(tensor_file, "CHUNK_BYTES", 400)
    value = tf.cast(tf.round(tf.random.stateless_normal(shape, [1, 2])), dtype)
    variable = tf.Variable(tf.zeros(shape, dtype))
    read_before = variable.read_value()
    Checkpoint(v=variable).restore(Checkpoint(v=tf.Variable(value)).write(tmp_path / "c"))
    np.testing.assert_array_equal(variable.numpy(), value.numpy())
    assert not read_before.numpy().any()


def test_damage_is_found_before_anything_changes(tmp_path):
    path = Checkpoint(**scalars(a=1.0, z=2.0)).write(tmp_path / "c")
    (data,) = tmp_path.glob("*.safetensors")
    assert safetensors.numpy.load_file(data)["z"] == 2
    data.write_bytes(data.read_bytes()[:-1] + b"\1")
    ours = scalars(a=0.0, z=0.0)
    with pytest.raises(tf.errors.DataLossError, match="checksum is wrong for z"):
        Checkpoint(**ours).restore(path)
    assert ours["a"].numpy() == 0
    data.unlink()
    with pytest.raises(tf.errors.DataLossError, match="is missing"):
        Checkpoint(**ours).restore(path)


@pytest.mark.parametrize("point", range(3))
def test_ctrl_c_waits_for_the_restore_to_finish(tmp_path, point):
    class Interrupted(tf.Variable):
        def assign(self, value):
            if next(interruptions, False):
                signal.raise_signal(signal.SIGINT)
            return super().assign(value)

    path = Checkpoint(parts=[tf.Variable(1) for _ in range(3)]).write(tmp_path / "c")
    parts, interruptions = [Interrupted(0) for _ in range(3)], iter([False] * point + [True] * 2)
    with pytest.raises(KeyboardInterrupt):
        Checkpoint(parts=parts).restore(path)
    assert [int(each) for each in parts] == [1, 1, 1]


@pytest.mark.parametrize(
    ("saved", "own", "expected"),
    [(lambda: 0.125, 0.5, 0.5), (0.125, lambda: 0.5, 0.5), (0.125, 0.5, 0.125), (0.0, 0.5, 0)],
)
def test_only_a_fixed_rate_takes_the_place_of_a_fixed_rate(tmp_path, saved, own, expected):
    path, optimizer = tmp_path / "c", tf.optimizers.SGD(own)
    Checkpoint(tf.optimizers.SGD(saved)).write(path)
    Checkpoint(optimizer).restore(path).assert_consumed()
    assert float(optimizer.learning_rate) == expected


def test_an_index_survives_editors_and_renaming(tmp_path):
    Checkpoint(**scalars(é=1.0)).write(tmp_path / "c")
    index = tmp_path / "c.index"
    text = json.dumps(json.loads(index.read_text()), indent=1, ensure_ascii=False)
    index.write_text(text, encoding="utf-8-sig", newline="\r\n")
    for file in list(tmp_path.iterdir()):
        file.rename(tmp_path / f"my [1] é{file.name[1:]}")
    Checkpoint(**scalars(é=0.0)).restore(tmp_path / "my [1] é").assert_consumed()


def test_files_that_cannot_be_read_say_why(tmp_path):
    checkpoint = Checkpoint(**scalars(a=1.0))
    path, index = checkpoint.write(tmp_path / "c"), tmp_path / "c.index"
    with pytest.raises(tf.errors.NotFoundError, match="latest_checkpoint"):
        checkpoint.restore(tmp_path)
    index.write_text(index.read_text().replace('"version":2', '"version":3'))
    with pytest.raises(tf.errors.UnimplementedError, match=r"version 3.*Upgrade"):
        checkpoint.restore(path)


def test_what_cannot_be_saved_is_refused(tmp_path):
    for arguments in ({"a": 1}, {"save": tf.Variable(1)}, {"root": tf.Variable(1)}):
        with pytest.raises(ValueError, match="Checkpoint"):
            Checkpoint(**arguments)
    with pytest.raises(ValueError, match="keys must be"):
        Checkpoint(a={(1, 2): tf.Variable(1)}).write(tmp_path / "c")
    deep = tf.Variable(1)
    for _ in range(5000):
        deep = [deep]
    with pytest.raises(ValueError, match="at most 200 deep"):
        Checkpoint(a=deep).write(tmp_path / "c")
    assert not list(tmp_path.iterdir())


def test_a_manager_keeps_the_last_and_the_next_one_goes_on(anywhere):
    directory, step = f"{anywhere}/run", tf.Variable(0)
    manager = tf.train.CheckpointManager(Checkpoint(step=step), directory, 2)
    assert manager.restore_or_initialize() is tf.train.latest_checkpoint(directory) is None
    saved = [manager.save(), manager.save(step.assign(7)), manager.save()]
    assert saved == [gfile.join(directory, f"ckpt-{number}") for number in (1, 7, 3)]
    step = tf.Variable(0)
    manager = tf.train.CheckpointManager(Checkpoint(step=step), directory, 2)
    assert manager.checkpoints == saved[1:]
    assert manager.restore_or_initialize() == tf.train.latest_checkpoint(directory) == saved[-1]
    assert step.numpy() == tf.train.load_variable(directory, "step") == 7
    assert manager.save() == manager.save(4) == gfile.join(directory, "ckpt-4")
    names = [name.partition(".")[0] for name in gfile.listdir(directory)]
    assert names == ["checkpoint", "ckpt-3", "ckpt-3", "ckpt-4", "ckpt-4"]


def test_restoring_over_http(tmp_path, web):
    Checkpoint(**scalars(a=5.0)).save(tmp_path / "ckpt")
    ours = scalars(a=0.0)
    Checkpoint(**ours).restore(tf.train.latest_checkpoint(web.url))
    assert ours["a"].numpy() == 5


def test_intervals_and_spared_checkpoints(tmp_path, monkeypatch):
    step, started = tf.Variable(0), []
    monkeypatch.setattr(ledger, "now", lambda: int(step) * 3_600_000)
    manager = tf.train.CheckpointManager(
        Checkpoint(step=step),
        tmp_path,
        max_to_keep=1,
        keep_checkpoint_every_n_hours=4,
        step_counter=step,
        checkpoint_interval=2,
        init_fn=lambda: started.append(True),
    )
    manager.restore_or_initialize()
    assert started
    assert [n for n in range(1, 12) if manager.save(step.assign(n))] == [1, 3, 5, 7, 9, 11]
    assert manager.save(step, check_interval=False) is None
    assert manager.save(step.assign(12), check_interval=False)
    assert {path.stem for path in tmp_path.glob("*.index")} == {"ckpt-5", "ckpt-9", "ckpt-12"}
