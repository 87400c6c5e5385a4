"""tf.data.Dataset. Each method works out what its elements are like, and names a stage."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, TensorLike
from tapeflow._src.base.errors import error, invalid
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.data import arguments, recipes
from tapeflow._src.data.iterator import Iterator, NumpyIterator, Reading
from tapeflow._src.data.options import Options
from tapeflow._src.data.stages import (
    batching,
    caching,
    combining,
    files,
    mapping,
    selection,
    sifting,
    sources,
    storing,
)
from tapeflow._src.data.stages.base import INFINITE, UNKNOWN, Stage
from tapeflow._src.data.stages.rows import Rows
from tapeflow._src.data.staging import Deferred, made, performed, register_held
from tapeflow._src.data.structure import (
    Element,
    ElementSpec,
    Structure,
    batch_spec,
    checked_signature,
    row_spec,
)
from tapeflow._src.data.tracing import traced, traced_fold, traced_scalar
from tapeflow._src.export import export
from tapeflow._src.values import nest
from tapeflow._src.values.feeds import Feed, Steps
from tapeflow._src.values.tensor_spec import TensorSpec

_Result = TypeVar("_Result")
_Function = Callable[..., Any]
_NUMBERS = Structure(TensorSpec((), dtypes.int64))


@export("data.Dataset")
@Feed.register
class Dataset(Iterable[Any]):
    """A sequence of elements that are made as they are read, and can be read many times.

    An element is a tensor, dense, ragged or sparse, or a tuple or dict of them. `name` and
    `deterministic` change nothing: the order never depends on threads.
    """

    def __init__(self, structure: Structure, stage: Stage | Deferred) -> None:
        """Use `from_tensor_slices`, `from_generator` or the like to make one."""
        self._structure, self._stage = structure, stage
        self._options: Options | None = None

    @staticmethod
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """One element."""
        structure, element = Structure.of(tensors)
        return Dataset(structure, made(sources.Listed, [element]))

    @staticmethod
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """The rows of a tensor, or of each in a tuple or dict. A list counts as one tensor."""
        if type(tensors) is list and tensors and all(isinstance(x, Dataset) for x in tensors):
            return functools.reduce(Dataset.concatenate, map(Dataset.from_tensors, tensors))
        structure, whole = Structure.of(tensors)
        rows = structure.mapped(row_spec)
        counts = {each.shape[0] for each in structure.leaves if each is not None}
        if not counts or len(counts - {None}) > 1:
            raise error(ValueError, f"the tensors must have one number of rows, unlike {structure}")
        return Dataset(rows, made(Rows.sliced, structure, whole))

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Sequence[Any] | None = None,
        output_signature: Any = None,
        name: str | None = None,
    ) -> Dataset:
        """What `generator(*args)` gives, called anew for each pass, with `args` as NumPy values."""
        if not callable(generator):
            raise error(TypeError, "give the function that makes a generator, without calling it")
        structure = arguments.generated_structure(output_types, output_shapes, output_signature)
        given = [to_tensor(each) for each in (() if args is None else args)]
        return Dataset(structure, made(sources.Generated, generator, structure, given))

    @staticmethod
    def range(
        *args: IntLike, output_type: DTypeLike = dtypes.int64, name: str | None = None
    ) -> Dataset:
        """The numbers of Python's `range`."""
        if not 1 <= len(args) <= 3:
            raise error(ValueError, f"expected 1 to 3 arguments, not {len(args)}")
        start, stop, step, *_ = (0, *args, 1) if len(args) == 1 else (*args, 1)
        spec = TensorSpec((), output_type)
        return Dataset(Structure(spec), made(sources.numbers, spec.dtype, start, stop, step))

    @staticmethod
    def counter(
        start: IntLike = 0,
        step: IntLike = 1,
        dtype: DTypeLike = dtypes.int64,
        name: str | None = None,
    ) -> Dataset:
        """Numbers without end."""
        spec = TensorSpec((), dtype)
        return Dataset(Structure(spec), made(sources.numbers, spec.dtype, start, None, step))

    @staticmethod
    def random(
        seed: IntLike | None = None,
        rerandomize_each_iteration: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Random int64s from 0 to 2**32, without end."""
        varies = bool(rerandomize_each_iteration)
        return Dataset(_NUMBERS, made(sources.RandomNumbers, seed, varies))

    @staticmethod
    def list_files(
        file_pattern: Any,
        shuffle: bool | None = None,
        seed: IntLike | None = None,
        name: str | None = None,
    ) -> Dataset:
        """The paths that match any pattern: sorted, or by default shuffled for each pass."""
        stage = made(files.matching, arguments.as_paths(file_pattern))
        paths = Dataset(Structure(TensorSpec((), dtypes.string)), stage)
        return paths.shuffle(UNKNOWN, seed) if shuffle is None or shuffle else paths

    @staticmethod
    def load(path: Any, element_spec: Any = None, compression: str | None = None) -> Dataset:
        """What `save` wrote. Without `element_spec`, named tuples come back as plain ones."""
        file = storing.elements_in(arguments.as_paths(path))
        is_stated = element_spec is not None
        structure = checked_signature(element_spec) if is_stated else storing.structure_in(file)
        return Dataset(structure, made(storing.Stored, file, structure))

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: str | None = None) -> Dataset:
        """An element of each, nested as the datasets are, until one of them ends."""
        if bool(args) == (datasets is not None):
            raise error(TypeError, "give the datasets by position, or else as `datasets`")
        given = datasets if not args else args[0] if len(args) == 1 else args
        given = tuple(given) if type(given) is list else given
        spec = nest.map_structure(lambda each: _checked(each).element_spec, given)
        return _derived(Structure(spec), combining.Zipped, nest.flatten(given))

    @staticmethod
    def choose_from_datasets(
        datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = True
    ) -> Dataset:
        """For each int64 of `choice_dataset`, the next element of the dataset at that index."""
        if _checked(choice_dataset)._structure != _NUMBERS:
            raise error(TypeError, f"the choices must be int64 scalars, not {choice_dataset}")
        inputs = [choice_dataset, *datasets]
        return _derived(_shared_by(datasets), combining.Chosen, inputs, stop_on_empty_dataset)

    @staticmethod
    def sample_from_datasets(
        datasets: Sequence[Dataset],
        weights: Any = None,
        seed: IntLike | None = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
    ) -> Dataset:
        """Each element from a dataset that is drawn by `weights`, which may be a dataset too."""
        if not isinstance(weights, Dataset):
            datasets, fixed = recipes.with_weight(datasets, weights)
            weights = Dataset.from_tensors(fixed).repeat()
        seeds = Dataset.random(seed, rerandomize_each_iteration).batch(2, drop_remainder=True)
        choices = Dataset.zip(weights, seeds).map(recipes.drawn_index)
        return Dataset.choose_from_datasets(datasets, choices, stop_on_empty_dataset)

    @property
    def element_spec(self) -> Any:
        """The specs of an element's tensors."""
        return self._structure.spec

    def cardinality(self) -> Tensor:
        """The number of elements, or else INFINITE_CARDINALITY or UNKNOWN_CARDINALITY."""
        return performed(_cardinality, self._stage, kinds=_NUMBERS.kinds)[0]

    def __len__(self) -> int:
        if isinstance(self._stage, Deferred):
            raise error(TypeError, "a dataset of a graph has no len(); use its cardinality()")
        if (count := self._stage.cardinality) < 0:
            reason = "it is infinite" if count == INFINITE else "that is unknown until it is read"
            raise error(TypeError, f"the dataset has no length, as {reason}")
        return count

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator:
        return Iterator(self._structure, made(Reading, self._stage))

    def as_numpy_iterator(self) -> NumpyIterator:
        """An iterator whose elements have NumPy's values in place of tensors."""
        if not executing_eagerly():
            raise error(RuntimeError, "while tracing, a dataset has no NumPy values")
        return NumpyIterator(self.__iter__())

    def get_single_element(self, name: str | None = None) -> Any:
        """The only element. Raises InvalidArgumentError if there is none, or another."""
        element = performed(_only_element, self._stage, kinds=self._structure.kinds)
        return self._structure.rebuild(element)

    def save(self, path: Any, compression: str | None = None) -> None:
        """Write the elements to a directory, in tapeflow's own format, which is not compressed."""
        performed(storing.write, self._stage, self._structure, arguments.as_paths(path), kinds=[])

    def reduce(self, initial_state: Any, reduce_func: _Function, name: str | None = None) -> Any:
        """The last state, where each is `reduce_func(state, element)` of the one before."""
        start, initial = Structure.of(initial_state)
        fold, state = traced_fold("reduce_func", reduce_func, start, self._structure, False)
        stage = made(mapping.Scanned, self._stage, fold.call, initial)
        return state.rebuild(performed(mapping.Scanned.last_state, stage, kinds=state.kinds))

    def map(
        self,
        map_func: _Function,
        num_parallel_calls: IntLike | None = None,
        deterministic: bool | None = None,
        synchronous: bool | None = None,
        use_unbounded_threadpool: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """`map_func` of each element, whose tuple it gets as arguments. It is traced here, once.

        With `num_parallel_calls`, so many threads run its graph. AUTOTUNE is one for each CPU.
        """
        call, results = traced("map_func", map_func, self._structure)
        return _derived(results, mapping.Mapped, self, call, num_parallel_calls)

    def filter(self, predicate: _Function, name: str | None = None) -> Dataset:
        """The elements for which `predicate` holds."""
        call = traced_scalar("predicate", predicate, self._structure, dtypes.bool)
        return self._with(mapping.Filtered, call)

    def take_while(self, predicate: _Function, name: str | None = None) -> Dataset:
        """The elements before the first for which `predicate` fails."""
        call = traced_scalar("predicate", predicate, self._structure, dtypes.bool)
        return self._with(mapping.TakenWhile, call)

    def scan(self, initial_state: Any, scan_func: _Function, name: str | None = None) -> Dataset:
        """The outputs of `scan_func(state, element)`, which gives the next state and an output."""
        start, initial = Structure.of(initial_state)
        fold, _ = traced_fold("scan_func", scan_func, start, self._structure, True)
        return _derived(Structure(fold.results.spec[1]), mapping.Scanned, self, fold.call, initial)

    def flat_map(self, map_func: _Function, name: str | None = None) -> Dataset:
        """The elements of the dataset that `map_func` makes of each element, one after another."""
        return self.interleave(map_func, cycle_length=1)

    def interleave(
        self,
        map_func: _Function,
        cycle_length: IntLike | None = None,
        block_length: IntLike | None = None,
        num_parallel_calls: IntLike | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Like `flat_map`, but `block_length` elements in turn of each of `cycle_length` datasets.

        That is by default the number of CPUs. With `num_parallel_calls`, each is read ahead.
        """
        call, results = traced("map_func", map_func, self._structure, _checked)
        sizes = cycle_length, block_length, num_parallel_calls
        return _derived(results.spec._structure, mapping.Interleaved, self, call, *sizes)

    def group_by_window(
        self,
        key_func: _Function,
        reduce_func: _Function,
        window_size: IntLike | None = None,
        window_size_func: _Function | None = None,
        name: str | None = None,
    ) -> Dataset:
        """The elements of `reduce_func(key, window)`, for windows of those with one int64 key."""
        if (window_size is None) == (window_size_func is None):
            raise error(ValueError, "give either window_size or window_size_func")
        size_of = window_size_func or (lambda key: to_tensor(window_size, dtypes.int64))
        key = traced_scalar("key_func", key_func, self._structure, dtypes.int64)
        size = traced_scalar("window_size_func", size_of, _NUMBERS, dtypes.int64)
        groups = Structure((_NUMBERS.spec, DatasetSpec(self.element_spec)))
        reduce, results = traced("reduce_func", reduce_func, groups, _checked)
        return _derived(results.spec._structure, mapping.Grouped, self, reduce, key, size)

    def batch(
        self,
        batch_size: IntLike,
        drop_remainder: TensorLike = False,
        num_parallel_calls: IntLike | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """So many elements at a time, stacked. Of data in memory, that takes one gather."""
        batches = _in_batches(self._structure, batch_size, drop_remainder)
        given = self._structure, batch_size, drop_remainder
        dataset = _derived(batches, batching.Batched, self, *given)
        # TensorFlow's private names, by which libraries tell that a dataset has batches.
        vars(dataset).update(_batch_size=batch_size, _input_dataset=self)
        return dataset

    def padded_batch(
        self,
        batch_size: IntLike,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: TensorLike = False,
        name: str | None = None,
    ) -> Dataset:
        """Batches of tensors that are padded at their ends. A size of None is the batch's longest.

        `padding_values` is one for all or one for each tensor, and by default 0 or "".
        """
        padded, shapes, fills = arguments.padding(self._structure, padded_shapes, padding_values)
        batches = _in_batches(padded, batch_size, drop_remainder)
        given = padded, batch_size, drop_remainder, shapes, fills
        return _derived(batches, batching.PaddedBatched, self, *given)

    def ragged_batch(
        self,
        batch_size: IntLike,
        drop_remainder: TensorLike = False,
        row_splits_dtype: DTypeLike = dtypes.int64,
        name: str | None = None,
    ) -> Dataset:
        """Batches in which each tensor that has a size of None is ragged."""
        dtype = dtypes.as_dtype(row_splits_dtype)
        ragged = self._map_whole(
            lambda element: nest.map_structure(lambda x: arguments.as_ragged(x, dtype), element)
        )
        ragged._structure = ragged._structure.mapped(lambda x: arguments.as_ragged_spec(x, dtype))
        return ragged.batch(batch_size, drop_remainder)

    def sparse_batch(self, batch_size: IntLike, row_shape: Any, name: str | None = None) -> Dataset:
        """Sparse batches of dense tensors. A size of -1 in `row_shape` is the batch's longest."""
        return self.map(lambda x: recipes.as_sparse(x, row_shape)).batch(batch_size)

    def bucket_by_sequence_length(
        self,
        element_length_func: _Function,
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """Padded batches of elements whose lengths lie between the same two boundaries."""
        buckets = recipes.Buckets(element_length_func, bucket_boundaries, bucket_batch_sizes)

        def batched(bucket: Tensor, window: Dataset) -> Dataset:
            size, shapes = buckets.batch_size(bucket), padded_shapes
            if no_padding:
                return window.batch(size, drop_remainder)
            if pad_to_bucket_boundary:
                shapes = buckets.longest_shapes(bucket, self._structure, shapes)
            return window.padded_batch(size, shapes, padding_values, drop_remainder)

        return self.group_by_window(buckets.index, batched, window_size_func=buckets.batch_size)

    def unbatch(self, name: str | None = None) -> Dataset:
        """The rows of each element."""
        rows = self._structure.mapped(row_spec)
        return _derived(rows, batching.Unbatched, self, self._structure)

    def rebatch(
        self, batch_size: IntLike, drop_remainder: bool = False, name: str | None = None
    ) -> Dataset:
        """The same rows, in batches of another size."""
        return self.unbatch().batch(batch_size, drop_remainder)

    def window(
        self,
        size: IntLike,
        shift: IntLike | None = None,
        stride: IntLike = 1,
        drop_remainder: TensorLike = False,
        name: str | None = None,
    ) -> Dataset:
        """Windows that start `shift` apart. Each has a dataset in place of each tensor."""
        given = self._structure, size, size if shift is None else shift, stride, drop_remainder
        return _derived(self._structure.mapped(DatasetSpec), batching.Windowed, self, *given)

    def take(self, count: IntLike, name: str | None = None) -> Dataset:
        """At most the first `count` elements, or with -1, all."""
        return self._with(selection.Sliced.taking, count)

    def skip(self, count: IntLike, name: str | None = None) -> Dataset:
        """All but the first `count` elements, or with -1, none."""
        return self._with(selection.Sliced.skipping, count)

    def shard(self, num_shards: IntLike, index: IntLike, name: str | None = None) -> Dataset:
        """One element in every `num_shards`, from the one at `index`."""
        return self._with(selection.Sliced.sharding, num_shards, index)

    def repeat(self, count: IntLike | None = None, name: str | None = None) -> Dataset:
        """`count` passes, or by default passes without end."""
        return self._with(selection.Repeated, count)

    def shuffle(
        self,
        buffer_size: IntLike,
        seed: IntLike | None = None,
        reshuffle_each_iteration: TensorLike | None = True,
        name: str | None = None,
    ) -> Dataset:
        """Each element is drawn from among the next `buffer_size`, as TensorFlow draws it."""
        varies = True if reshuffle_each_iteration is None else reshuffle_each_iteration
        return self._with(selection.Shuffled, buffer_size, seed, varies)

    def prefetch(self, buffer_size: IntLike, name: str | None = None) -> Dataset:
        """Has a thread make so many elements ahead, unless they are too quick to gain by that."""
        return self._with(selection.Prefetched, buffer_size)

    def cache(self, filename: Any = "", name: str | None = None) -> Dataset:
        """Keeps the elements of the first whole pass for later ones, in memory or in a file."""
        return self._with(caching.cached, self._structure, arguments.as_paths(filename))

    def concatenate(self, dataset: Dataset, name: str | None = None) -> Dataset:
        """These elements and then the other's, which may differ only in their shapes."""
        return _derived(_shared_by([self, dataset]), combining.Concatenated, [self, dataset])

    def enumerate(self, start: IntLike = 0, name: str | None = None) -> Dataset:
        """Pairs of an int64 count and an element."""
        return Dataset.zip(Dataset.counter(start), self)

    def unique(self, name: str | None = None) -> Dataset:
        """The elements that have not come before. It holds them all."""
        return self._with(sifting.Unique)

    def ignore_errors(self, log_warning: bool = False, name: str | None = None) -> Dataset:
        """Leaves out each element whose making raises an error."""
        return self._with(sifting.WithoutErrors, log_warning)

    def rejection_resample(
        self,
        class_func: _Function,
        target_dist: TensorLike,
        initial_dist: TensorLike | None = None,
        seed: IntLike | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Pairs of a class and an element, with so many left out that the classes are balanced."""
        balance = recipes.Balance(class_func, target_dist, initial_dist)
        draws = Dataset.random(seed, rerandomize_each_iteration=True)
        judged = Dataset.zip(self, draws).scan(balance.counts, balance.judged)
        return judged.filter(lambda is_kept, _: is_kept).map(lambda _, pair: pair)

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """`transformation_func(self)`."""
        return _checked(transformation_func(self))

    def options(self) -> Options:
        """Those that `with_options` gave this dataset and its inputs."""
        return Options().merge(self._options or Options())

    def with_options(self, options: Options, name: str | None = None) -> Dataset:
        """The same elements, with these options too."""
        dataset = Dataset(self._structure, self._stage)
        dataset._options = self.options().merge(options)
        return dataset

    def _with(self, make: Callable[..., Stage], *given: Any) -> Dataset:
        return _derived(self._structure, make, self, *given)

    def _map_whole(self, function: Callable[[Any], Any]) -> Dataset:
        """It gets a tuple as one argument."""
        return Dataset.zip((self,)).map(function)

    def _steps(self) -> Steps:
        return self.__iter__()._steps()

    def __repr__(self) -> str:
        return f"<Dataset element_spec={self._structure}>"


def _derived(
    structure: Structure, make: Callable[..., Stage], inputs: Dataset | list[Dataset], *given: Any
) -> Dataset:
    stages = inputs._stage if isinstance(inputs, Dataset) else [each._stage for each in inputs]
    dataset = Dataset(structure, made(make, stages, *given))
    for each in [inputs] if isinstance(inputs, Dataset) else inputs:
        if each._options is not None:
            dataset._options = (dataset._options or each._options).merge(each._options)
    return dataset


def _checked(value: object) -> Dataset:
    if not isinstance(value, Dataset):
        raise error(TypeError, f"expected a tf.data.Dataset, not {value!r:.80}")
    return value


def _shared_by(datasets: Sequence[Dataset]) -> Structure:
    if not datasets:
        raise error(ValueError, "there must be at least one dataset")
    return Structure.shared_by([_checked(each)._structure for each in datasets])


def _in_batches(structure: Structure, size: IntLike, drop_remainder: TensorLike) -> Structure:
    known = arguments.batch_size_of(size, drop_remainder)
    return structure.mapped(lambda spec: batch_spec(spec, known))


def _cardinality(stage: Stage) -> Element:
    return [to_tensor(stage.cardinality, dtypes.int64)]


def _only_element(stage: Stage) -> Element:
    cursor = stage.open()
    if (element := cursor.next()) is None or cursor.next() is not None:
        raise invalid(f"the dataset has {'no' if element is None else 'more than one'} element")
    return element


@export("data.DatasetSpec")
class DatasetSpec(ElementSpec):
    """Describes a dataset, for an `input_signature`, or as a part of a window."""

    value_type = Dataset


register_held(DatasetSpec, lambda dataset: dataset._stage)
