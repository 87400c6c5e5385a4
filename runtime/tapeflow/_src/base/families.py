"""The modules that are imported when a stored graph or a dtype first needs what they declare."""

import importlib

# A host primitive is named "family.op". These modules of `_src` declare each family.
HOST_FAMILIES: dict[str, tuple[str, ...]] = {
    "audio": ("ops.wav",),
    "candidates": ("nn.sampling",),
    "clock": ("ops.sequencing",),
    "complex": ("ops.complex_parts", "complex_maths.arithmetic", "complex_maths.matrices"),
    "ctc": ("ctc",),
    "image": ("image.boxes", "image.codecs", "image.drawing", "image.sampling"),
    "linalg": ("linalg.factors", "linalg.functions", "linalg.tridiagonal"),
    "lookup": ("lookup.tables",),
    "parsing": ("parsing.csv", "parsing.encodings", "parsing.examples"),
    "ragged": ("ragged.maths", "sparse.maths"),  # No primitive, but the variants of ops.
    "random": ("random.gamma", "random.binomial"),
    "signal": ("signal.fourier", "signal.windows"),
    "sparse": ("sparse.indices",),
    "special": ("ops.special",),
    "string": ("ops.string_overloads",),
    "strings": (
        "strings.editing",
        "strings.hashing",
        "strings.joining",
        "strings.numbers",
        "strings.patterns",
        "strings.scripts",
        "strings.splitting",
        "strings.unicode",
    ),
    "tensors": ("tensorflow_formats.serialized",),
}


def load_family(family: str) -> None:
    for module in HOST_FAMILIES.get(family, ()):
        importlib.import_module(f"tapeflow._src.{module}")
