"""Describes the public namespaces. It is parsed when they are generated, and never imported."""

from tapeflow._src.export import namespace, unsupported

namespace(
    "",
    doc="TensorFlow 2's tensors, ops, gradient tape and traced functions, on the CPU.",
    imports=["tapeflow._src.setup"],
    lazy_functions=True,
    lazy_classes=[
        "GradientTape",
        "Module",
        "OptionalSpec",
        "RaggedTensor",
        "RaggedTensorSpec",
        "SparseTensor",
        "SparseTensorSpec",
        "TensorArray",
        "TensorSpec",
        "UnconnectedGradients",
        "TypeSpec",
        "DeviceSpec",
        "constant_initializer",
        "ones_initializer",
        "random_normal_initializer",
        "random_uniform_initializer",
        "zeros_initializer",
    ],
    unlisted_modules=["keras"],
    borrowed=["tapeflow.keras.initializers", "tapeflow.keras.losses", "tapeflow.keras.metrics"],
    explain="tapeflow._src.missing.explain",
)
namespace("audio", doc="WAV files.", lazy=True)
namespace("autodiff", doc="Reverse-mode and forward-mode differentiation.", lazy=True)
namespace("bitwise", doc="Ops on the bits of integers.", lazy=True)
namespace(
    "config",
    doc="Settings of the whole process.",
    lazy=True,
    lazy_functions=True,
    lazy_classes=["Cluster"],
)
namespace("config.threading", doc="The threads that ops use.")
namespace("debugging", doc="Assertions on the values of tensors.", lazy=True)
namespace("dtypes", doc="The element types.", lazy_functions=True)
namespace("errors", doc="The exceptions that ops raise.")
namespace("experimental", doc="Names that TensorFlow keeps under `experimental`.", lazy=True)
namespace("experimental.dlpack", doc="Sharing memory with other array libraries.")
namespace(
    "image", doc="Resizing, cropping, colours, boxes and codecs.", lazy=True, lazy_functions=True
)
namespace(
    "linalg",
    doc="Products, solvers and decompositions of stacks of matrices.",
    lazy=True,
    lazy_functions=True,
)
namespace(
    "math",
    doc="Elementwise functions, reductions, scans and segments.",
    lazy=True,
    lazy_functions=True,
)
namespace("nest", doc="Nested lists, tuples and dicts.", lazy=True)
namespace(
    "nn",
    doc="Activations, losses, convolutions, pooling and normalization.",
    lazy=True,
    lazy_functions=True,
)
namespace("nn.experimental", doc="Names that TensorFlow keeps under `experimental`.")
namespace(
    "optimizers",
    doc="Gradient descent, with the arguments and updates of Keras 3.",
    lazy=True,
    borrowed=[
        "tapeflow.keras.optimizers.Adadelta",
        "tapeflow.keras.optimizers.Adafactor",
        "tapeflow.keras.optimizers.Adagrad",
        "tapeflow.keras.optimizers.Adamax",
        "tapeflow.keras.optimizers.Ftrl",
        "tapeflow.keras.optimizers.Lamb",
        "tapeflow.keras.optimizers.Lion",
        "tapeflow.keras.optimizers.LossScaleOptimizer",
        "tapeflow.keras.optimizers.MultiOptimizer",
        "tapeflow.keras.optimizers.Muon",
        "tapeflow.keras.optimizers.Nadam",
        "tapeflow.keras.optimizers.OptimizerMap",
        "tapeflow.keras.optimizers.RMSprop",
        "tapeflow.keras.optimizers.ScheduleFreeAdamW",
        "tapeflow.keras.optimizers.deserialize",
        "tapeflow.keras.optimizers.get",
        "tapeflow.keras.optimizers.legacy",
        "tapeflow.keras.optimizers.schedules",
        "tapeflow.keras.optimizers.serialize",
    ],
)
namespace(
    "random",
    doc="Seeded, stateless and generator-based random numbers.",
    lazy=True,
    lazy_functions=True,
)
namespace("random.experimental", doc="Older names.")
namespace("signal", doc="Fourier transforms, windows and spectral features.", lazy=True)
namespace(
    "test",
    doc="Test cases, and checks of gradients.",
    lazy=True,
    lazy_classes=["TestCase"],
    lazy_functions=True,
)
namespace("version", doc="tapeflow's version.", lazy=True)
namespace("types", doc="The types of values that tapeflow returns, for annotations.", lazy=True)

unsupported("compat.v1", reason="tapeflow follows TensorFlow 2 only")
