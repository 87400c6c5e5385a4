"""Tables in graphs, files and threads."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import tapeflow as tf

INDEX = tf.lookup.TextFileIndex
WORDS = tf.constant(["b", "zz", "a"])


def from_file(path, **options):
    columns = tf.string, INDEX.WHOLE_LINE, tf.int64, INDEX.LINE_NUMBER
    return tf.lookup.TextFileInitializer(path, *columns, **options)


def counter(**options):
    return tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0, **options)


def listed(x):
    return x.numpy().tolist()


class Model(tf.Module):
    def __init__(self, vocabulary):
        self.ids = tf.lookup.StaticHashTable(from_file(vocabulary), -1)
        self.hashed = tf.lookup.StaticVocabularyTable(from_file(vocabulary), 1)
        self.counts = counter()

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def __call__(self, words):
        self.counts.insert(words, self.counts[words] + 1)
        return tf.stack(
            [self.ids[words], self.hashed[words], tf.cast(self.counts[words], tf.int64)]
        )


@pytest.fixture
def vocabulary(tmp_path):
    path = tmp_path / "mes mots é.txt"
    path.write_bytes(b"a\r\nb\r\n")
    return path


def test_a_saved_model_has_its_tables_and_needs_no_file(tmp_path, vocabulary):
    model = Model(vocabulary)
    model(["a"])
    vocabulary.unlink()
    for folder in (tmp_path / "first", tmp_path / "second"):
        tf.saved_model.save(model, folder)
        model = tf.saved_model.load(folder)
    assert listed(model(WORDS)) == [[1, -1, 0], [1, 2, 0], [1, 1, 2]]
    found = [listed(table[WORDS]) for table in (model.ids, model.hashed, model.counts)]
    assert found == [[1, -1, 0], [1, 2, 0], [1, 1, 2]]
    assert model.variables == ()


def test_a_checkpoint_holds_only_the_tables_that_change(tmp_path, vocabulary):
    model = Model(vocabulary)
    model.scratch = counter(checkpoint=False)
    model(WORDS)
    path = tf.train.Checkpoint(model=model).save(tmp_path / "state")
    assert [name for name, _ in tf.train.list_variables(path) if "model" in name] == [
        "model/counts/keys",
        "model/counts/values",
    ]
    other = Model(vocabulary)
    other(["other"])
    tf.train.Checkpoint(model=other).restore(path).assert_consumed()
    assert listed(other.counts[["other", "zz"]]) == [0, 1]


def test_a_function_may_make_a_static_table():
    @tf.function
    def look_up(keys, wanted):
        return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, [1, 2, 3]), 0)[
            wanted
        ]

    assert listed(look_up(WORDS, WORDS[1:])) == [2, 3]
    assert listed(look_up(WORDS[::-1], WORDS[:1])) == [3]


def test_threads_lose_no_keys():
    table = counter()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: table.insert([str(i)], [i]), range(100)))
    assert listed(table[tf.as_string(tf.range(100))]) == list(range(100))


def test_a_failed_insert_changes_nothing():
    table = counter()
    with pytest.raises(tf.errors.InvalidArgumentError, match="a value for each"):
        table.insert(["a", "b"], [1])
    assert table.size() == 0


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [(b"a\n\nb\n", {}, "line 2 is empty"), (b"a\n", {"vocab_size": 2}, "fewer than vocab_size")],
)
def test_a_bad_vocabulary_is_named(vocabulary, text, options, reason):
    vocabulary.write_bytes(text)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"mes mots.*{reason}"):
        tf.lookup.StaticHashTable(from_file(vocabulary, **options), 0)


def test_a_table_that_was_never_filled_is_not_taken_for_empty():
    table = tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int32)
    with pytest.raises(tf.errors.FailedPreconditionError, match="initializer"):
        tf.raw_ops.LookupTableFindV2(table_handle=table, keys=WORDS, default_value=0)
