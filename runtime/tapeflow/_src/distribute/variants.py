"""TensorFlow's other strategies and their options, as they behave on one machine with no GPU."""

import enum
import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from tapeflow._src.base.arguments import refuse
from tapeflow._src.base.errors import error
from tapeflow._src.devices.listing import LogicalDevice
from tapeflow._src.distribute.strategy import MirroredStrategy
from tapeflow._src.export import export, namespace

namespace("distribute.cluster_resolver", doc="Looking for a TPU, which finds none.")


@export("distribute.OneDeviceStrategy")
class OneDeviceStrategy(MirroredStrategy):
    """One replica, on this device."""

    def __init__(self, device: str | LogicalDevice) -> None:
        super().__init__([device])


@export("distribute.experimental.CentralStorageStrategy")
class CentralStorageStrategy(MirroredStrategy):
    """A replica on each of `compute_devices`, or one on the CPU. Variables are mirrored."""

    def __init__(
        self, compute_devices: Sequence[str] | None = None, parameter_device: str | None = None
    ) -> None:
        super().__init__(compute_devices or ["CPU:0"])


@export(
    "distribute.MultiWorkerMirroredStrategy", "distribute.experimental.MultiWorkerMirroredStrategy"
)
class MultiWorkerMirroredStrategy(MirroredStrategy):
    """A MirroredStrategy. It refuses a `TF_CONFIG` that names other processes."""

    def __init__(self, cluster_resolver: None = None, communication_options: Any = None) -> None:
        refuse("cluster_resolver", cluster_resolver)
        jobs = json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster", {})
        if sum(map(len, jobs.values())) > 1:
            raise error(
                NotImplementedError,
                "TF_CONFIG names several processes, but in tapeflow one program drives all the "
                "workers; connect to them with tf.config.experimental_connect_to_cluster",
            )
        super().__init__()


@export(
    "distribute.CrossDeviceOps",
    "distribute.HierarchicalCopyAllReduce",
    "distribute.NcclAllReduce",
    "distribute.ReductionToOneDevice",
)
class CrossDeviceOps:
    """A choice of route between GPUs, which changes no result. tapeflow has one route."""

    def __init__(self, num_packs: int = 1, *, reduce_to_device: str | None = None) -> None:
        pass


@export(
    "distribute.experimental.CommunicationImplementation",
    "distribute.experimental.CollectiveCommunication",
)
class CommunicationImplementation(enum.Enum):
    """For `CommunicationOptions`."""

    AUTO = "AUTO"
    RING = "RING"
    NCCL = "NCCL"


@export("distribute.experimental.CommunicationOptions")
class CommunicationOptions(NamedTuple):
    """Hints about TensorFlow's collectives. They change nothing."""

    bytes_per_pack: int = 0
    timeout_seconds: float | None = None
    implementation: CommunicationImplementation = CommunicationImplementation.AUTO


@export("distribute.cluster_resolver.TPUClusterResolver")
class TPUClusterResolver:
    """Raises the ValueError by which programs tell that there is no TPU."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise error(ValueError, "there is no TPU, as tapeflow runs on CPUs")

    @staticmethod
    def connect(*args: Any, **kwargs: Any) -> "TPUClusterResolver":
        """Raises it too."""
        return TPUClusterResolver()
