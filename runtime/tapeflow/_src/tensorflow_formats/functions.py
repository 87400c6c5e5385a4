"""A function of a loaded model, which is traced when its graph is first needed."""

from __future__ import annotations

import contextlib
import keyword
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from inspect import BoundArguments, Parameter, Signature
from typing import Any, NamedTuple

from tapeflow._native import Tensor, recorders, to_tensor
from tapeflow._src.base import scope
from tapeflow._src.base.arguments import is_operand
from tapeflow._src.base.collector import collector_paused
from tapeflow._src.base.errors import DataLossError, error
from tapeflow._src.base.executors import executing_eagerly, executing_on
from tapeflow._src.control.calls import call_graph
from tapeflow._src.functions import keys
from tapeflow._src.functions.concrete import ConcreteFunction
from tapeflow._src.functions.shortcuts import Shortcuts
from tapeflow._src.graph.ir import Graph, Shape
from tapeflow._src.io.fields import damage_in, require
from tapeflow._src.tensorflow_formats.model import Model
from tapeflow._src.tensorflow_formats.running import skipped_gradients
from tapeflow._src.tracing.layout import Layout
from tapeflow._src.tracing.trace import Trace
from tapeflow._src.values import nest
from tapeflow._src.values.composite import taken_apart
from tapeflow._src.values.tensor_spec import TensorSpec


def specs_in(structure: Any) -> list[TensorSpec]:
    """In the order of a FunctionDef's inputs or outputs."""
    return [x for x in keys.take_apart({"": structure}).tensors if isinstance(x, TensorSpec)]


def filled(structure: Any, values: list[Any]) -> Any:
    """With the values in the places of its TensorSpecs."""
    require(len(values) == len(specs_in(structure)), "a function has the wrong number of results")
    return _filled(structure, iter(values))


def _filled(structure: Any, values: Iterator[Any]) -> Any:
    def leaf(outline: Any) -> Any:
        if pieces := taken_apart(outline):
            return pieces[0].rebuilt(_filled(pieces[1], values))
        return to_tensor(next(values)) if isinstance(outline, TensorSpec) else outline

    return nest.map_structure(leaf, structure)


class Body(NamedTuple):
    name: str
    outputs: Callable[[], Any]  # The structure of the results, with TensorSpecs.
    missing: Callable[[], Collection[str]]  # The ops that it needs and that we lack.
    run: Callable[[list[Tensor]], list[Any]]
    knows_dtypes: bool = True  # Otherwise only the structure of `outputs` is right.


class LoadedFunction(ConcreteFunction):
    _inference_graph: Graph | None = None

    def __init__(
        self, model: Model, body: Body, bound: BoundArguments, inputs: list[TensorSpec]
    ) -> None:
        """`inputs` has the very specs that are among the arguments, in the body's order."""
        self._model, self._body, self._specs = model, body, inputs
        self._signature, self._arguments = bound.signature, dict(bound.arguments)
        self._call, self._captures = keys.take_apart(self._arguments), []
        self._shortcuts = Shortcuts()
        self._by_ranks: dict[tuple[Shape, ...], tuple[Layout, Graph]] = {}

    @property
    def name(self) -> str:
        return self._body.name

    def __getattr__(self, name: str) -> Any:
        if name not in ("_graph", "_layout"):
            raise AttributeError(f"a concrete function has no attribute {name!r}")
        with self._model.lock, executing_on(None, []), damage_in(self._model.path):
            if name not in vars(self):
                self._model.refuse(f"{self.name}()", self._body.missing())
                self._layout, self._graph = self._traced(self._call.shapes)
        return vars(self)[name]

    @property
    def _graph_to_run(self) -> Graph:
        """Custom gradients may take longer to trace than all the rest, so they wait for a need."""
        if recorders() or not executing_eagerly():
            return self._graph
        if self._inference_graph is None:
            with self._model.lock, executing_on(None, []), damage_in(self._model.path):
                self._inference_graph = vars(self).get("_graph") or self._traced_for_inference()
        return self._inference_graph

    def _traced_for_inference(self) -> Graph:
        self._model.refuse(f"{self.name}()", self._body.missing())
        skipped: list[str] = []
        token = skipped_gradients.set(skipped)
        try:
            self._layout, graph = self._traced(self._call.shapes)
        finally:
            skipped_gradients.reset(token)
        if not skipped:
            self._graph = graph
        return graph

    def _traced(self, shapes: Sequence[Shape]) -> tuple[Layout, Graph]:
        trace, outputs = Trace(self.name), list[Tensor]()
        inputs = {
            id(spec): trace.add_input((spec.dtype, shape), _name_of(spec, owner))
            for spec, shape, owner in zip(
                self._call.tensors, shapes, self._call.owners, strict=True
            )
        }
        try:
            with trace.active(), collector_paused():
                results = self._body.run([inputs[id(spec)] for spec in self._specs])
                require(all(map(is_operand, results)), "a result is no tensor")
                layout, outputs = Layout.of(filled(self._body.outputs(), results))
        finally:
            graph, _ = trace.finish(outputs)
        return layout, graph

    @property
    def _can_have_shortcut(self) -> bool:
        return self._has_one_graph()

    def _has_one_graph(self) -> bool:
        """Some of our ops must know a rank that TensorFlow's need not. Then the inputs tell it."""
        if None not in self._call.shapes:
            return True
        if not self._by_ranks:
            with contextlib.suppress(DataLossError):
                return bool(self._graph)
        return False

    def _call_flat(self, inputs: list[Tensor]) -> Any:
        if self._has_one_graph():
            return super()._call_flat(inputs)
        shapes = tuple(
            (None,) * x.ndim if stated is None and x.ndim is not None else stated
            for x, stated in zip(inputs, self._call.shapes, strict=True)
        )
        with self._model.lock, executing_on(None, []), damage_in(self._model.path):
            if shapes not in self._by_ranks:
                self._by_ranks[shapes] = self._traced(shapes)
        layout, graph = self._by_ranks[shapes]
        return layout.rebuild(call_graph(scope.adapted_to_replicas(graph), inputs))

    def stated_outputs(self) -> Any:
        """Without tracing, if the file tells them."""
        body = self._body
        with damage_in(self._model.path):
            if body.knows_dtypes:
                return body.outputs()
            if body.missing():
                return nest.map_structure(lambda _: None, body.outputs())
        return self.structured_outputs

    def __repr__(self) -> str:
        parameters = ", ".join(f"{name}={each!r}" for name, each in self._arguments.items())
        return f"<ConcreteFunction {self.name}({parameters}) -> {self.stated_outputs()!r}>"


def _name_of(spec: Any, parameter: str) -> str:
    return (isinstance(spec, TensorSpec) and spec.name) or parameter


class SignatureFunction(LoadedFunction):
    """It takes tensors by name, or by position in the order of their names.

    As in TensorFlow, an input called "a/b" is the parameter `a_b`, and answers to both.
    """

    def __init__(
        self, model: Model, body: Body, inputs: dict[str, Any], defaults: dict[str, Tensor]
    ) -> None:
        self._parameters: dict[str, str] = {}
        taken = set(inputs)
        for name in sorted(inputs):
            parameter = re.sub(r"^(?=\d|$)", "arg_", re.sub(r"\W", "_", name, flags=re.ASCII))
            while keyword.iskeyword(parameter) or (parameter != name and parameter in taken):
                parameter += "_"
            self._parameters[name] = parameter
            taken.add(parameter)
        self._defaults = self._renamed(defaults)
        signature = Signature(
            [Parameter(name, Parameter.KEYWORD_ONLY) for name in self._parameters.values()]
        )
        bound = signature.bind(**self._renamed(inputs))
        super().__init__(model, body, bound, specs_in(list(inputs.values())))

    def _renamed(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return {self._parameters.get(name, name): value for name, value in inputs.items()}

    def _bound(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> BoundArguments:
        named, wanted = self._renamed(kwargs), self._signature.parameters.keys()
        unnamed = [name for name in wanted if name not in named]
        given = self._defaults | named | dict(zip(unnamed, args, strict=False))
        if len(args) > len(unnamed) or len(named) < len(kwargs) or given.keys() != wanted:
            found = ", ".join([*map(repr, kwargs), *["one by position"] * len(args)]) or "none"
            expected = ", ".join(map(repr, self._parameters)) or "none"
            raise error(TypeError, f"the inputs of {self.name}() are {expected}; it got {found}")
        return self._signature.bind(**given)
