"""No save deletes or replaces a checkpoint that is not its own run's."""

from pathlib import Path

import pytest

import tapeflow as tf

Checkpoint, gfile = tf.train.Checkpoint, tf.io.gfile


def manager_of(directory, value, max_to_keep=1, **options):
    checkpoint = Checkpoint(weight=tf.Variable(value))
    return tf.train.CheckpointManager(checkpoint, directory, max_to_keep, **options)


def weights_in(directory):
    names = [name[:-6] for name in gfile.listdir(directory) if name.endswith(".index")]
    return {name: tf.train.load_variable(f"{directory}/{name}", "weight") for name in names}


def test_managers_of_different_names_share_a_directory(anywhere):
    def managers(value):
        return [manager_of(anywhere, value, checkpoint_name=name) for name in ("best", "recent")]

    best, recent = managers(1)
    for manager in (best, recent, recent, best, recent):
        manager.save()
    assert weights_in(anywhere).keys() == {"best-2", "recent-3"}
    best, recent = managers(0)
    assert best.checkpoints == [best.restore_or_initialize()] == [gfile.join(anywhere, "best-2")]
    assert recent.latest_checkpoint == tf.train.latest_checkpoint(anywhere)
    best.save()
    assert weights_in(anywhere).keys() == {"best-3", "recent-3"}


@pytest.mark.parametrize("pattern", ["checkpoint", "ckpt-1.index", "ckpt-1.data*"])
def test_a_file_that_somebody_has_open_stops_no_save(tmp_path, pattern):
    """Windows neither deletes nor replaces it."""
    manager = manager_of(tmp_path, 7, max_to_keep=1)
    manager.save()
    with next(tmp_path.glob(pattern)).open("rb"):
        manager.save()
        assert manager.save() == tf.train.latest_checkpoint(tmp_path)
    assert manager_of(tmp_path, 0).latest_checkpoint == manager.latest_checkpoint
    manager.save()
    assert weights_in(tmp_path) == {"ckpt-4": 7}
    assert len(list(tmp_path.iterdir())) == 3


def test_a_run_that_did_not_restore_leaves_the_earlier_one_alone(tmp_path, caplog):
    earlier = manager_of(tmp_path, 7, max_to_keep=2)
    earlier.save(1), earlier.save(50)
    forgetful = manager_of(tmp_path, 0)
    assert forgetful.save().endswith("ckpt-51")
    assert "ckpt-50 is from an earlier run" in caplog.text
    forgetful.save()
    assert weights_in(tmp_path) == {"ckpt-1": 7, "ckpt-50": 7, "ckpt-52": 0}
    resumed = manager_of(tmp_path, 5)
    resumed.restore_or_initialize()
    assert resumed.save(50).endswith("ckpt-50.1")
    assert weights_in(tmp_path) == {"ckpt-1": 7, "ckpt-50": 7, "ckpt-50.1": 0}


@pytest.mark.parametrize("number", [1, 50, 100])
def test_so_does_one_that_gives_its_own_numbers(tmp_path, number):
    manager_of(tmp_path, 7).save(50)
    forgetful = manager_of(tmp_path, 0)
    path = forgetful.save(number)
    assert path == forgetful.latest_checkpoint == manager_of(tmp_path, 0).latest_checkpoint
    assert weights_in(tmp_path) == {"ckpt-50": 7, Path(path).name: 0}


def test_so_does_a_checkpoint_without_a_manager(tmp_path):
    for value in (7, 0):
        Checkpoint(weight=tf.Variable(value)).save(tmp_path / "ckpt")
    assert weights_in(tmp_path) == {"ckpt-1": 7, "ckpt-2": 0}


def test_a_run_is_known_by_its_variables(tmp_path):
    weight = tf.Variable(1)
    for number in range(3):
        tf.train.CheckpointManager(Checkpoint(weight=weight), tmp_path, 1).save(number)
    assert weights_in(tmp_path).keys() == {"ckpt-2"}


def test_a_run_that_was_restored_from_another_directory_goes_on(tmp_path):
    for value in (1, 2):
        recent = manager_of(tmp_path / "recent", value)
        best = tf.train.CheckpointManager(recent.checkpoint, tmp_path / "best", 1)
        recent.restore_or_initialize()
        best.save(), recent.save()
    assert weights_in(tmp_path / "best").keys() == {"ckpt-3"}


@pytest.mark.parametrize("content", [None, "", '{"format":'])
def test_checkpoints_are_found_without_their_list(anywhere, content):
    earlier = manager_of(anywhere, 7, max_to_keep=None)
    for _ in range(10):
        earlier.save()
    if content is not None:
        with gfile.GFile(f"{anywhere}/checkpoint", "w") as file:
            file.write(content)
        with pytest.raises(tf.errors.DataLossError, match="Delete this list"):
            manager_of(anywhere, 0)
    gfile.remove(f"{anywhere}/checkpoint")
    manager = manager_of(anywhere, 0)
    latest = tf.train.latest_checkpoint(anywhere)
    assert manager.restore_or_initialize() == latest == gfile.join(anywhere, "ckpt-10")
    manager.save()
    assert weights_in(anywhere) == {f"ckpt-{number}": 7 for number in range(1, 12)}


def test_the_latest_is_the_newest_that_is_left(tmp_path):
    checkpoint = Checkpoint(weight=tf.Variable(1))
    first, second = (checkpoint.save(tmp_path / "ckpt") for _ in range(2))
    gfile.remove(f"{second}.index")
    assert tf.train.latest_checkpoint(tmp_path) == first


def test_going_back_to_an_older_checkpoint_replaces_no_later_one(tmp_path):
    checkpoint = Checkpoint(weight=tf.Variable(0))
    paths = []
    for value in (1, 2):
        checkpoint.weight.assign(value)
        paths.append(checkpoint.save(tmp_path / "ckpt"))
    checkpoint.restore(paths[0])
    assert checkpoint.save(tmp_path / "ckpt") == tf.train.latest_checkpoint(tmp_path)
    assert weights_in(tmp_path) == {"ckpt-1": 1, "ckpt-2": 2, "ckpt-3": 1}


@pytest.mark.parametrize(("number", "name"), [(None, "ckpt-4"), (3, "ckpt-3.1")])
@pytest.mark.parametrize("best_is_apart", [False, True])
def test_nor_does_it_with_a_manager(tmp_path, number, name, best_is_apart):
    manager = manager_of(tmp_path / "recent", 0, max_to_keep=2)
    weight, best = manager.checkpoint.weight, None
    for value in (1, 2, 3):
        weight.assign(value)
        path = manager.save()
        if value == 2:
            best = manager.checkpoint.write(tmp_path / "best") if best_is_apart else path
    manager.checkpoint.restore(best)
    assert manager.save(number) == manager.latest_checkpoint
    assert weights_in(tmp_path / "recent") == {"ckpt-3": 3, name: 2}


def test_a_manager_that_falls_back_leaves_the_damaged_checkpoint(tmp_path):
    earlier = manager_of(tmp_path, 7, max_to_keep=3)
    earlier.save(), earlier.save()
    (tmp_path / "ckpt-2.index").write_text("torn")
    manager = manager_of(tmp_path, 0, max_to_keep=3)
    with pytest.raises(tf.errors.DataLossError):
        manager.restore_or_initialize()
    manager.checkpoint.restore(manager.checkpoints[-2])
    assert manager.save().endswith("ckpt-3")
    assert (tmp_path / "ckpt-2.index").read_text() == "torn"


def test_a_run_may_save_again_under_the_number_that_it_goes_on_from(tmp_path):
    manager_of(tmp_path, 7, max_to_keep=2).save(0)
    manager = manager_of(tmp_path, 0, max_to_keep=2)
    manager.restore_or_initialize()
    for number in (0, 1, 0, 1):
        manager.save(number)
    assert weights_in(tmp_path) == {"ckpt-0": 7, "ckpt-1": 7}
