"""TensorFlow's older names for a dataset's methods, and what it has only under `experimental`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike
from tapeflow._src.base.errors import error
from tapeflow._src.data.dataset import Dataset
from tapeflow._src.data.stages import selection, sources
from tapeflow._src.data.staging import made
from tapeflow._src.data.structure import Structure
from tapeflow._src.export import export

_Transformation = Callable[[Dataset], Dataset]


def _for_apply(method: Callable[..., Dataset]) -> Callable[..., _Transformation]:
    def transformation(*args: Any, **kwargs: Any) -> _Transformation:
        return lambda dataset: method(dataset, *args, **kwargs)

    transformation.__doc__ = f"For `apply`: what `Dataset.{method.__name__}` does."
    return transformation


bucket_by_sequence_length = export("data.experimental.bucket_by_sequence_length")(
    _for_apply(Dataset.bucket_by_sequence_length)
)
dense_to_ragged_batch = export("data.experimental.dense_to_ragged_batch")(
    _for_apply(Dataset.ragged_batch)
)
dense_to_sparse_batch = export("data.experimental.dense_to_sparse_batch")(
    _for_apply(Dataset.sparse_batch)
)
group_by_window = export("data.experimental.group_by_window")(_for_apply(Dataset.group_by_window))
ignore_errors = export("data.experimental.ignore_errors")(_for_apply(Dataset.ignore_errors))
rejection_resample = export("data.experimental.rejection_resample")(
    _for_apply(Dataset.rejection_resample)
)
scan = export("data.experimental.scan")(_for_apply(Dataset.scan))
take_while = export("data.experimental.take_while")(_for_apply(Dataset.take_while))
unbatch = export("data.experimental.unbatch")(_for_apply(Dataset.unbatch))
unique = export("data.experimental.unique")(_for_apply(Dataset.unique))


@export("data.experimental.Counter")
def counter(start: IntLike = 0, step: IntLike = 1, dtype: DTypeLike = dtypes.int64) -> Dataset:
    """`Dataset.counter`."""
    return Dataset.counter(start, step, dtype)


@export("data.experimental.sample_from_datasets")
def sample_from_datasets(
    datasets: Sequence[Dataset],
    weights: Any = None,
    seed: IntLike | None = None,
    stop_on_empty_dataset: bool = False,
) -> Dataset:
    """`Dataset.sample_from_datasets`."""
    return Dataset.sample_from_datasets(datasets, weights, seed, stop_on_empty_dataset)


@export("data.experimental.choose_from_datasets")
def choose_from_datasets(
    datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = False
) -> Dataset:
    """`Dataset.choose_from_datasets`, but by default it goes on when a dataset ends."""
    return Dataset.choose_from_datasets(datasets, choice_dataset, stop_on_empty_dataset)


@export("data.experimental.cardinality")
def cardinality(dataset: Dataset) -> Tensor:
    """`dataset.cardinality()`."""
    return dataset.cardinality()


@export("data.experimental.get_single_element")
def get_single_element(dataset: Dataset) -> Any:
    """`dataset.get_single_element()`."""
    return dataset.get_single_element()


@export("data.experimental.assert_cardinality")
def assert_cardinality(expected_cardinality: IntLike) -> _Transformation:
    """For `apply`: states a length. Reading raises FailedPreconditionError if it is wrong."""
    return lambda dataset: dataset._with(selection.Counted, expected_cardinality)


@export("data.experimental.from_list")
def from_list(elements: Sequence[Any], name: str | None = None) -> Dataset:
    """These elements, which may differ in their shapes."""
    if not elements:
        raise error(ValueError, "there must be at least one element")
    structures, flat = zip(*map(Structure.of, elements), strict=True)
    return Dataset(Structure.shared_by(structures), made(sources.Listed, list(flat)))
