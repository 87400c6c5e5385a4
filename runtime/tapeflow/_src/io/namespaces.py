"""Describes the namespaces of files and stored formats. It is parsed, and never imported."""

from tapeflow._src.export import namespace

namespace(
    "io",
    doc="Files, and tensors in files.",
    lazy=True,
    lazy_functions=True,
    lazy_classes=[
        "FixedLenFeature",
        "FixedLenSequenceFeature",
        "RaggedFeature",
        "TFRecordOptions",
        "TFRecordWriter",
        "VarLenFeature",
    ],
)
namespace("io.gfile", doc="One set of file functions for local and remote paths.", lazy=True)
namespace("train", doc="Checkpoints, and the messages that TFRecord files hold.", lazy=True)
namespace(
    "saved_model",
    doc="Storing modules with their traced functions.",
    lazy=True,
    lazy_functions=True,
)
namespace("onnx", doc="Exporting traced functions to ONNX.", lazy=True)
