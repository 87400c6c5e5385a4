"""`python -m tapeflow`, which tests the installation, and shows and runs saved models."""

import argparse
import io
import itertools
import math
import re
import sys
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from tapeflow._src import self_test
from tapeflow._src.base.errors import OpError
from tapeflow._src.functions.concrete import ConcreteFunction
from tapeflow._src.graph.ir import describe_kind
from tapeflow._src.io import gfile
from tapeflow._src.saving.loaded_module import DEFAULT_SIGNATURE
from tapeflow._src.saving.tensorflow.messages import known_dtype
from tapeflow._src.saving.tensorflow.tensor_bundle import TensorBundle
from tapeflow._src.saving.tensorflow.trackables import GRAPH_KEY
from tapeflow._src.tensorflow_formats import loading, table
from tapeflow._src.tensorflow_formats.functions import SignatureFunction
from tapeflow._src.values import nest
from tapeflow._src.values.tensor_spec import TensorSpec

_FAILURES = (OpError, OSError, TypeError, ValueError, ImportError, MemoryError)


def main(arguments: Sequence[str] | None = None) -> int:
    """0 if all went well, 1 if the model lacks ops or cannot run, and 2 for wrong usage."""
    options = _parser().parse_args(arguments)
    if options.command is None:
        return self_test.main()
    try:
        return {"show": _show, "run": _run, "ops": _list_ops}[options.command](options)
    except _FAILURES as failure:
        message = str(failure).partition("\n  at ")[0].removeprefix("main: ")
        print(f"error: {_printable(message or type(failure).__name__)}", file=sys.stderr)
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m tapeflow", description="With no command, describe the installation and test it."
    )
    commands = parser.add_subparsers(dest="command")
    show = commands.add_parser("show", help="print its signatures, sizes and any missing ops")
    run = commands.add_parser("run", help="call a signature on .npy files")
    commands.add_parser("ops", help="list the ops of TensorFlow that a model may use")
    for command in (show, run):
        command.add_argument("model", help="a saved model's directory, or a frozen graph's file")
        command.add_argument("--tags", help="those of a TensorFlow 1 graph, such as serve,gpu")
    run.add_argument("inputs", nargs="*", metavar="[NAME=]FILE", help="a lone one needs no name")
    run.add_argument("-s", "--signature", help=f"by default the only one, or {DEFAULT_SIGNATURE}")
    run.add_argument("-o", "--output", default="outputs", help="the directory for the results")
    return parser


def _tags(options: argparse.Namespace) -> list[str] | None:
    return None if options.tags is None else list(filter(None, options.tags.split(",")))


def _list_ops(options: argparse.Namespace) -> int:
    names = table.names()
    print(
        f"# TensorFlow's ops\n\n`python -m tapeflow ops` writes this page. These {len(names)} ops"
    )
    print("are in `tf.raw_ops`, and may be in [a model that TensorFlow saved](tensorflow.md).")
    for _, alike in itertools.groupby(names, lambda name: name[0]):
        print(f"\n{textwrap.fill(', '.join(alike), 100)}")
    return 0


def _show(options: argparse.Namespace) -> int:
    missing: Mapping[str, set[str]] = {}
    if loading.is_ours(options.model):
        model = loading.load(options.model)
        signatures = model.signatures
        sizes = [(math.prod(x._dims), math.prod(x._dims) * x.dtype.size) for x in model.variables]
    else:
        found = loading.opened(options.model, _tags(options))
        signatures, missing = found.content.signatures, found.missing_ops()
        sizes = _stored_sizes(found.bundle) if found.bundle else []
        print(f"graph: {_in_units(gfile.stat(found.model.path).length)}")
    numbers, size = (sum(each[i] for each in sizes) for i in range(2))
    print(f"variables: {len(sizes):,}, with {numbers:,} elements in {_in_units(size)}")
    for key, signature in signatures.items():
        print(f"signature {_printable(key)}")
        sides = {"input": _inputs_of(signature), "output": _outputs_of(signature)}
        for role, specs in sides.items():
            for name, spec in sorted(specs.items()):
                print(f"  {role:6} {_printable(name)}: {_described(spec)}")
        if missing.get(key):
            print(f"  missing ops: {', '.join(sorted(missing[key]))}")
    if not signatures:
        print("no signatures")
    return int(any(missing.values()))


def _stored_sizes(bundle: TensorBundle) -> list[tuple[int, int]]:
    sizes = []
    for name, entry in bundle.entries.items():
        count, dtype = math.prod(entry.shape), known_dtype(entry.dtype_number)
        if name != GRAPH_KEY:
            sizes.append((count, count * dtype.size if entry.slices and dtype else entry.size))
    return sizes


def _inputs_of(signature: ConcreteFunction) -> dict[str, Any]:
    if isinstance(signature, SignatureFunction):
        return {name: signature._arguments[own] for name, own in signature._parameters.items()}
    return signature._arguments


def _outputs_of(signature: ConcreteFunction) -> Any:
    if isinstance(signature, SignatureFunction):
        outputs = signature.stated_outputs()
    else:
        outputs = signature.structured_outputs
    return outputs if isinstance(outputs, dict) else {"output": outputs}


def _described(spec: object) -> str:
    if isinstance(spec, TensorSpec):
        return describe_kind((spec.dtype, spec.shape._dims))
    return "unknown" if spec is None else _printable(repr(spec))


def _in_units(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 100_000 else f"{size:,} bytes"


def _printable(text: str) -> str:
    """A stranger's names must not steer the terminal."""
    encoding = sys.stdout.encoding or "ascii"
    plain = "".join(x if x.isprintable() else ascii(x)[1:-1] for x in text)
    return plain.encode(encoding, "backslashreplace").decode(encoding)


def _run(options: argparse.Namespace) -> int:
    signatures = loading.load(options.model, _tags(options)).signatures
    key = options.signature or (min(signatures) if len(signatures) == 1 else DEFAULT_SIGNATURE)
    if key not in signatures:
        choices = ", ".join(signatures) or "none"
        raise ValueError(f"there is no signature {key!r}; for --signature, the model has {choices}")
    paths = _input_paths(options.inputs, list(_inputs_of(signatures[key])))
    results = signatures[key](**{name: _array_in(path) for name, path in paths.items()})
    arrays = _by_file_name(results, Path(options.output))
    for target in arrays:
        if target.exists() and any(map(target.samefile, paths.values())):
            raise ValueError(f"{target} is an input; choose another --output")
    Path(options.output).mkdir(parents=True, exist_ok=True)
    for target, array in arrays.items():
        np.save(content := io.BytesIO(), array, allow_pickle=False)
        gfile.replace(str(target), [content.getbuffer()])
        print(f"{_printable(str(target))}: {array.dtype}{list(array.shape)}")
    return 0


def _input_paths(given: list[str], names: list[str]) -> dict[str, Path]:
    paths = {}
    for each in given:
        name, _, path = each.partition("=")
        if len(names) == 1 and name != names[0] and (not path or Path(each).exists()):
            name, path = names[0], each
        if not path or name in paths:
            raise ValueError(f"give each input once, as NAME=FILE; they are {', '.join(names)}")
        paths[name] = Path(path)
    return paths


def _array_in(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, SyntaxError, TokenError) as mistake:
            raise ValueError(f"{path} is no .npy file of numbers or text: {mistake}") from None


def _by_file_name(results: Any, directory: Path) -> dict[Path, Any]:
    """A ragged or sparse result gives a file for each of its parts."""
    arrays: dict[Path, Any] = {}
    taken = set()
    for name, result in sorted((results if isinstance(results, dict) else {"": results}).items()):
        for part in filter(lambda x: x is not None, nest.flatten(result, expand_composites=True)):
            first = re.sub(r"[^\w-]", "_", name)[:60] or "output"
            stems = itertools.chain([first], (f"{first}_{n}" for n in itertools.count(1)))
            stem = next(each for each in stems if each.casefold() not in taken)
            taken.add(stem.casefold())
            array = np.asarray(part, np.float32 if part.dtype.name == "bfloat16" else None)
            arrays[directory / f"{stem}.npy"] = (
                array.astype(bytes) if array.dtype == object else array
            )
    return arrays
