"""tf.data: the elements, specs and cardinalities of pipelines, and the bytes of records."""

import collections
import functools
import gzip
import tempfile
import zlib
from pathlib import Path

import numpy as np

Pair = collections.namedtuple("Pair", "left right")


def plain(tf, x):
    if isinstance(x, tf.data.Dataset):
        spec = tf.nest.map_structure(lambda each: outline(tf, each), x.element_spec)
        return spec, int(x.cardinality()), [plain(tf, each) for each in x.take(40)]
    if isinstance(x, dict):
        return {key: plain(tf, each) for key, each in x.items()}
    if isinstance(x, (list, tuple)):
        return type(x).__name__, [plain(tf, each) for each in x]
    if isinstance(x, tf.RaggedTensor):
        return "ragged", x.dtype, x.ragged_rank, x.row_splits.dtype, x.to_list()
    if isinstance(x, tf.SparseTensor):
        return "sparse", plain(tf, [x.indices, x.values, x.dense_shape])
    if isinstance(x, tf.Tensor):  # Briefly, as there are many.
        return f"{x.dtype.name} {np.asarray(x.numpy(), object).tolist()} {tuple(x.shape)}"
    return x


def outline(tf, spec):
    if isinstance(spec, tf.data.DatasetSpec):
        return "dataset", outline(tf, spec.element_spec)
    rank = getattr(spec, "ragged_rank", 0)
    return f"{spec.dtype.name} {spec.shape} {rank} {isinstance(spec, tf.SparseTensorSpec)}"


def shown(case):
    return functools.wraps(case)(lambda tf: plain(tf, case(tf, tf.data.Dataset)))


def with_files(case):
    @functools.wraps(case)
    def run(tf):
        with tempfile.TemporaryDirectory() as folder:
            return plain(tf, case(tf, Path(folder)))

    return run


def failure(action):
    try:
        action()
    except Exception as mistake:  # noqa: BLE001
        return type(mistake).__name__


def uneven(tf):
    return tf.data.Dataset.range(1, 6).map(lambda n: tf.range(n * 3 % 5))


@shown
def data_sources(tf, D):
    table = np.arange(6, dtype=np.float32).reshape(3, 2)
    return [
        *(D.range(3), D.range(5, 1, -2), D.range(2, 4, output_type=tf.float32), D.range(3, 1)),
        *(D.from_tensors([1, 2]), D.from_tensors(("a", {"b": 1.5})), D.counter(7, -2).take(3)),
        D.from_tensor_slices(([1, 2, 3], Pair(table, {"z": ["a", "b", "c"], "y": [True] * 3}))),
        D.from_tensor_slices([(1, 2), (3, 4)]),
        D.from_tensor_slices(np.zeros((0, 2))),
        D.from_tensor_slices([D.range(2), D.range(3)]).flat_map(lambda x: x),
        D.random(seed=4).take(6),
        tf.data.experimental.from_list([(1, "a"), (2, "b")]),
    ]


@shown
def data_generators(tf, D):
    def counted(stop):
        return ((i, np.arange(i, dtype=np.float64)) for i in range(stop))

    def ragged():
        yield {"a": tf.ragged.constant([[1], [2, 3]]), "b": "x"}

    signature = {"a": tf.RaggedTensorSpec([2, None], tf.int32), "b": tf.TensorSpec((), tf.string)}
    return [
        D.from_generator(counted, (tf.int32, tf.float32), ((), (None,)), args=[3]),
        D.from_generator(lambda: [[1, 2], [3]], tf.int64).repeat(2),
        D.from_generator(ragged, output_signature=signature),
    ]


@shown
def data_selection(tf, D):
    ten, odd = D.range(10), D.range(10).filter(lambda x: x % 2 == 1)
    return [
        *(ten.take(3), ten.take(-1), ten.skip(8), ten.skip(-1), ten.skip(20), ten.shard(3, 1)),
        *(odd, odd.take(2), odd.repeat(2), odd.repeat(0), ten.take(0).repeat(), odd.repeat()),
        *(ten.take_while(lambda x: x < 3), ten.map(lambda x: x % 3).unique(), odd.enumerate(5)),
        *(ten.concatenate(odd), D.zip(ten, {"k": ten.skip(7)}), D.zip((odd, ten.repeat()))),
        D.choose_from_datasets([ten, odd], D.range(2).repeat(7)),
        D.choose_from_datasets([ten, odd], D.range(2).repeat(7), stop_on_empty_dataset=False),
        odd.apply(tf.data.experimental.assert_cardinality(5)),
        ten.cache().prefetch(2).with_options(tf.data.Options()),
    ]


@shown
def data_seeded_orders(tf, D):
    tf.random.set_seed(None)
    rows, mapped = D.range(20), D.range(20).map(lambda x: x)
    varying, fixed = rows.shuffle(7, seed=3), mapped.shuffle(30, 3, False)
    found = [varying, varying, varying.batch(6), fixed, fixed, mapped.shuffle(7, seed=3).repeat(2)]
    found += [rows.repeat(2).shuffle(5, seed=0).batch(8), rows.shuffle(4, 1).repeat(2).batch(9)]
    found += [D.sample_from_datasets([rows, D.range(50, 53)], [0.3, 0.7], seed=2)]
    tf.random.set_seed(11)
    found += [rows.shuffle(20), rows.shuffle(20, seed=1)]
    tf.random.set_seed(None)
    return found


@shown
def data_functions(tf, D):
    def branching(x):
        return x * 10 if x % 2 == 0 else -x

    def counts(state, x):
        state["sum"] += x
        return state

    five = D.range(5)
    return [
        *(five.map(branching), five.map(lambda x: [x, "a"], num_parallel_calls=3)),
        D.zip(five, five).map(lambda a, b: Pair(a, b)).map(lambda pair: pair.left + pair.right),
        five.flat_map(lambda n: D.range(n).map(lambda i: i + n)),
        five.interleave(lambda n: D.from_tensors(n).repeat(n), 3, 2),
        five.interleave(lambda n: D.from_tensors(n).repeat(n), 2, 3, num_parallel_calls=2),
        five.scan(tf.zeros([0], tf.int64), lambda s, x: (tf.concat([s, [x]], 0), s)),
        five.group_by_window(lambda x: x % 2, lambda key, window: window.batch(5), 2),
        five.map(lambda x: 6 // (x - 2)).ignore_errors(),
        *(five.reduce(np.int64(1), lambda s, x: s + x), five.skip(4).get_single_element()),
        five.reduce({"sum": np.int64(0)}, counts),
    ]


@shown
def data_batches(tf, D):
    seven = D.range(7)
    words = D.zip(uneven(tf), uneven(tf).map(tf.strings.as_string))
    return [
        *(seven.batch(3), seven.batch(3, True), seven.batch(2, True).batch(2), seven.batch(9)),
        *(seven.map(lambda x: (x, [x, x])).batch(4), seven.batch(3).unbatch()),
        *(seven.batch(3, True).unbatch(), uneven(tf).padded_batch(2), words.padded_batch(3)),
        words.padded_batch(2, ([5], [None]), (np.int64(-1), "_"), drop_remainder=True),
        D.zip(seven, uneven(tf)).padded_batch(2, ((), (None,)), np.int64(9)),
        *(uneven(tf).ragged_batch(2), uneven(tf).sparse_batch(3, [6])),
        uneven(tf).map(lambda x: x[None]).ragged_batch(2),
        uneven(tf).bucket_by_sequence_length(lambda x: tf.shape(x)[0], [2, 9], [2, 2, 2]),
        uneven(tf).bucket_by_sequence_length(
            lambda x: tf.shape(x)[0], [2, 6], [1, 2, 2], pad_to_bucket_boundary=True
        ),
    ]


@shown
def data_windows(tf, D):
    seven = D.range(7)
    return [
        *(seven.window(3), seven.window(3, 1, 2, True), seven.window(2, 4), seven.window(3, 2, 2)),
        D.zip(seven, {"a": seven}).window(4),
        seven.window(3, 1, drop_remainder=True).flat_map(lambda window: window.batch(3)),
    ]


@shown
def data_ragged_and_sparse(tf, D):
    ragged = tf.ragged.constant([[["a"], []], [], [["b", "c"]]])
    sparse = tf.SparseTensor([[0, 1], [2, 0], [2, 3]], [1.5, 2.0, 3.0], [3, 4])
    rows, flat = D.from_tensor_slices((ragged, sparse)), D.from_tensor_slices(ragged.values)
    return [
        *(rows, rows.batch(2), rows.batch(2).unbatch(), rows.filter(lambda *_: True).batch(2)),
        *(flat, flat.batch(2), flat.filter(lambda _: True).batch(2), D.from_tensors(ragged)),
        rows.map(lambda r, s: (r.row_lengths(), tf.sparse.to_dense(s))),
    ]


@shown
def data_in_functions(tf, D):
    @tf.function
    def total(dataset):
        result = tf.constant(0, tf.int64)
        for i, x in enumerate(dataset):
            if x == 2:
                continue
            if x > 5:
                break
            result += i * x
        return result

    @tf.function
    def made(n):
        return D.range(n).map(lambda x: x * n).batch(2)

    @tf.function
    def twice(iterator):
        return next(iterator), iterator.get_next_as_optional().has_value()

    @tf.function(input_signature=[tf.data.DatasetSpec(tf.TensorSpec([None], tf.int64))])
    def summed(dataset):
        return dataset.reduce(np.int64(0), lambda state, x: state + tf.reduce_sum(x))

    iterator = iter(D.range(3))
    return [
        *(total(D.range(9)), total(D.range(4).repeat(2)), total.experimental_get_tracing_count()),
        *(list(made(tf.constant(3, tf.int64))), twice(iterator), twice(iterator)),
        *(failure(lambda: twice(iterator)), summed(D.range(5).batch(2, True))),
    ]


@shown
def data_optionals(tf, D):
    Optional = tf.experimental.Optional

    @tf.function
    def chosen(flag):
        spec = {"a": tf.TensorSpec([2], tf.int32)}
        return tf.cond(
            flag, lambda: Optional.from_value({"a": [1, 2]}), lambda: Optional.empty(spec)
        )

    full, empty = chosen(tf.constant(True)), chosen(tf.constant(False))
    return full.has_value(), full.get_value(), empty.has_value(), failure(empty.get_value)


@shown
def data_mistakes(tf, D):
    three = D.range(3)
    actions = [
        *(lambda: D.from_tensor_slices(([1], [1, 2])), lambda: D.from_tensor_slices(1)),
        *(lambda: three.batch(0), lambda: three.shuffle(0), lambda: three.shard(2, 2)),
        *(lambda: list(uneven(tf).batch(2)), lambda: list(uneven(tf).padded_batch(2, [1]))),
        *(lambda: three.filter(lambda x: x), three.unbatch),
        *(lambda: len(three.repeat()), lambda: three.concatenate(D.from_tensors("a"))),
        *(three.get_single_element, iter(three.take(0)).get_next, lambda: D.zip(three, 1)),
        lambda: three.reduce(0, lambda state, x: x),
        lambda: list(three.apply(tf.data.experimental.assert_cardinality(2))),
        lambda: list(three.map(lambda x: 1 // x)),
        lambda: D.list_files("/no/such/*.file"),
        lambda: list(tf.data.TextLineDataset("/no/such.file")),
    ]
    return list(map(failure, actions))


@with_files
def data_text_files(tf, folder):
    text = b"one\r\n\ntwo \xff\nlast"
    contents = {"a": text, "b": b"x\ny\n", "c": b"", "gz": gzip.compress(text) * 2}
    for name, content in (contents | {"zz": zlib.compress(text)}).items():
        (folder / name).write_bytes(content)
    a, b, c, gz, zz = (str(folder / name) for name in [*contents, "zz"])
    lines, listed = tf.data.TextLineDataset, tf.data.Dataset.list_files(str(folder / "?"), False)
    return [
        *(lines([a, c, b]), lines(gz, "GZIP"), lines(zz, "ZLIB"), lines(listed)),
        *(lines([a, b], num_parallel_reads=2), listed.interleave(lines, cycle_length=2)),
        tf.data.FixedLengthRecordDataset(a, 3, header_bytes=2, footer_bytes=2),
    ]


@with_files
def data_csv(tf, folder):
    path = folder / "table.csv"
    path.write_bytes(b'id,name,x,big\r\n1,"a,\n""b""",.5,1\r\n2,,,5000000000\r\n3,NA,1e3,2\r\n')
    experimental, defaults = tf.data.experimental, [tf.int32, "?", -1.0, tf.int64]
    batches = functools.partial(experimental.make_csv_dataset, str(path), 2, shuffle=False)
    return [
        experimental.CsvDataset(str(path), defaults, header=True, na_value="NA"),
        experimental.CsvDataset(str(path), [0, 0.0], header=True, select_cols=[0, 2]),
        experimental.CsvDataset(str(path), [0, ""], header=True, exclude_cols=[2, 3]),
        experimental.CsvDataset(str(path), [0, "", tf.float32, 0.0]).ignore_errors(),
        batches(num_epochs=1, label_name="id"),
        batches(select_columns=["x", "id"]).take(3),
    ]


@with_files
def data_records(tf, folder):
    path, found = str(folder / "records"), []
    for compression in ("GZIP", "ZLIB", ""):
        with tf.io.TFRecordWriter(path, compression) as writer:
            for record in (b"", b"\0\xff", b"abc"):
                writer.write(record)
        found.append(list(tf.data.TFRecordDataset(path, compression)))
    whole = Path(path).read_bytes()
    for damaged in (whole[:-1], whole.replace(b"abc", b"abd")):
        Path(path).write_bytes(damaged)
        found.append(failure(lambda: list(tf.data.TFRecordDataset(path))))
        found.append(list(tf.data.TFRecordDataset([path, path]).ignore_errors()))
    return whole, found


@shown
def data_examples(tf, D):
    train = tf.train
    features = {
        "text": train.Feature(bytes_list=train.BytesList(value=[b"a\n\xff'", b""])),
        "floats": train.Feature(float_list=train.FloatList(value=np.array([0.1, -2.5]))),
        "ints": train.Feature(int64_list=train.Int64List(value=[-1, 300, 0])),
        "none": train.Feature(int64_list=train.Int64List(value=[])),
    }
    example = train.Example(features=train.Features(feature=features))
    example.features.feature["zadded"].float_list.value.append(1.5)
    steps = train.FeatureLists(feature_list={"k": train.FeatureList(feature=[features["ints"]])})
    sequence = train.SequenceExample(context=example.features, feature_lists=steps)
    copy = train.Example.FromString(example.SerializeToString())
    kinds = {key: each.WhichOneof("kind") for key, each in copy.features.feature.items()}
    return [
        *(features[key].SerializeToString() for key in features),
        *(copy == example, kinds, list(copy.features.feature["floats"].float_list.value)),
        *(str(features["text"]), str(features["ints"]), str(features["floats"]), str(steps)),
        *(steps.SerializeToString(), sequence.ByteSize(), train.Example().SerializeToString()),
        failure(lambda: train.BytesList(value=["text"])),
        failure(lambda: train.Int64List(value=[1.5])),
    ]


@shown
def data_serialized_tensors(tf, D):
    values = [tf.constant([["a", ""]]), tf.constant(1.5), tf.zeros([0, 2]), tf.constant([True])]
    values += [tf.cast([1, 2], dtype) for dtype in (tf.uint8, tf.float16, tf.complex64)]
    strings = [tf.io.serialize_tensor(x) for x in [*values, tf.cast([1.5], tf.bfloat16)]]
    parsed = [tf.io.parse_tensor(text, x.dtype) for text, x in zip(strings, values, strict=False)]
    return strings, parsed, failure(lambda: tf.io.parse_tensor(strings[1], tf.int32))
