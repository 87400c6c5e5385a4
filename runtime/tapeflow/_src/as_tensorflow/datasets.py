"""What Keras asks of a dataset, to share its batches among processes."""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.data.dataset import Dataset
from tapeflow._src.data.stages.base import Transform
from tapeflow._src.data.stages.batching import Batched, Unbatched


def compute_batch_size(dataset: Dataset) -> Tensor:
    """That of the last `batch` in the pipeline, or -1."""
    stage: object = dataset._stage
    while isinstance(stage, Transform) and not isinstance(stage, (Batched, Unbatched)):
        stage = stage.source
    return to_tensor(stage.size if isinstance(stage, Batched) else -1, dtypes.int64)
