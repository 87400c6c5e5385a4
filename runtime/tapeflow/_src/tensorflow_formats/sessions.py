"""One graph that is run in parts: a SavedModel of TensorFlow 1, or a frozen GraphDef."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from inspect import Parameter, Signature
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import error
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.functions.concrete import ConcreteFunction
from tapeflow._src.io.fields import Malformed, damage_in, require
from tapeflow._src.io.protobuf import Message
from tapeflow._src.saving.loaded_module import DEFAULT_SIGNATURE, LoadedModule
from tapeflow._src.saving.tensorflow.messages import dtype_of, partial_shape_of
from tapeflow._src.saving.tensorflow.tensor_bundle import Extents, TensorBundle
from tapeflow._src.tensorflow_formats import composites, files, plans, structures, table
from tapeflow._src.tensorflow_formats.functions import (
    Body,
    LoadedFunction,
    SignatureFunction,
    specs_in,
)
from tapeflow._src.tensorflow_formats.graphs import Node, in_graph, producer
from tapeflow._src.tensorflow_formats.model import Model
from tapeflow._src.tensorflow_formats.running import ASSIGNMENTS, resource_key, run
from tapeflow._src.values import nest
from tapeflow._src.values.tensor_spec import TensorSpec
from tapeflow._src.values.variable import Variable

_PLACEHOLDERS = ("Placeholder", "PlaceholderWithDefault")
_VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
_INIT_SIGNATURE, _PRIVATE = "__saved_model_init_op", "__saved_model_"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op", "table_initializer")
_RESTORE = "(prefix, tensor_names, shape_and_slices; | dtypes) -> tensors*"
_NO_RESULT = ("NoOp", "Const", "Assert", *_PLACEHOLDERS)
_DTYPE_ATTRIBUTES = ("dtype", "DstT", "out_type", "Tparams", "T")
# Up to this version of graphs, a placeholder of unknown rank was given the shape of a scalar.
_LAST_WITHOUT_SCALARS = 21


class LoadedGraph(LoadedModule):
    __slots__ = ("_session",)
    _session: Session

    def prune(self, feeds: Any, fetches: Any) -> ConcreteFunction:
        """A function from the tensors `feeds` to `fetches`, which are names such as "input:0"."""
        return self._session.pruned(feeds, fetches)


class Session:
    def __init__(self, model: Model, meta_graph: Message, directory: str) -> None:
        self._model, self._meta_graph, self._graph = model, meta_graph, model.library.main
        self._collections = {key: Message(x) for key, x in meta_graph.mapping(4).items()}
        self._assets = {}
        listed = self._collection("saved_model_assets").message(5).messages(1)
        for asset in list(meta_graph.messages(6)) or [each.message(2) for each in listed]:
            model.assets.add(path := files.asset_path(directory, asset.text(2)))
            self._assets[in_graph(asset.message(1).text(1))] = to_tensor(path)
        stored = {key: Message(x) for key, x in sorted(meta_graph.mapping(5).items())}
        self._start = self._plan([], [], self._initializers(stored))
        self.signatures = {
            key: self._signature(key, each)
            for key, each in stored.items()
            if not key.startswith(_PRIVATE)
        }

    def add_default_signature(self) -> None:
        """A frozen graph has none: it goes from the placeholders to the nodes that nothing uses."""
        nodes = self._graph.nodes
        used = {producer(source) for node in nodes.values() for source in node.sources}
        ends = [name for name, x in nodes.items() if name not in used and x.op not in _NO_RESULT]
        ends = [
            name for name in ends if (row := self._model.row(nodes[name].op)) is None or row.outputs
        ]
        steps = self._plan(ends, []).steps
        inputs = {x.name: self._spec_of(x.name) for x in steps if x.op == "Placeholder"}
        body = self._body_for(DEFAULT_SIGNATURE, list(inputs), {name: name for name in ends})
        self.signatures[DEFAULT_SIGNATURE] = SignatureFunction(self._model, body, inputs, {})

    def loaded(self, bundle: TensorBundle | None) -> LoadedGraph:
        root = LoadedGraph()
        if restore := self._meta_graph.message(3).text(3):
            if bundle is None:
                raise Malformed(files.NO_VARIABLES)
            self._restore(restore, bundle)
        if not self._model.survey(self._start).missing:
            run(self._model, self._start, dict(self._assets))
        held = [x for x in self._model.resources.values() if isinstance(x, Variable)]
        vars(root)["variables"] = held
        root._signatures, root._session = dict(self.signatures), self
        return root

    def pruned(self, feeds: Any, fetches: Any) -> ConcreteFunction:
        for name in nest.flatten([feeds, fetches]):
            if not isinstance(name, str) or producer(name) not in self._graph.nodes:
                raise error(ValueError, f"the graph has no tensor named {name!r}")
        with self._model.lock, damage_in(self._model.path):
            names = nest.flatten(feeds)
            specs = list(map(self._spec_of, names))
            body = self._body_for("pruned", names, fetches)
            steps = self._plan(nest.flatten(fetches), names).steps
        if unfed := [node.name for node in steps if node.op == "Placeholder"]:
            raise error(ValueError, f"the placeholder {unfed[0]!r} is needed; add it to the feeds")
        bound = Signature([Parameter("inputs", Parameter.VAR_POSITIONAL)]).bind(*specs)
        bound.apply_defaults()
        return LoadedFunction(self._model, body, bound, specs)

    def _collection(self, key: str) -> Message:
        return self._collections.get(key) or Message(b"")

    def _initializers(self, signatures: Mapping[str, Message]) -> list[str]:
        if _INIT_SIGNATURE in signatures:
            return [Message(x).text(1) for x in signatures[_INIT_SIGNATURE].mapping(2).values()]
        named = (self._collection(key).message(1).texts(1) for key in _INIT_COLLECTIONS)
        return next(filter(None, named), [])

    def _plan(self, results: list[str], feeds: list[str], effects: Any = ()) -> plans.Plan:
        fed, done = {*map(in_graph, feeds), *self._assets}, [f"^{producer(x)}" for x in effects]
        return plans.plan(self._graph, list(map(in_graph, results)), fed, done)

    def _body(self, label: str, feeds: list[str], fetches: list[str], outputs: Any) -> Body:
        model, fed = self._model, list(map(in_graph, feeds))
        plan = self._plan(fetches, fed)

        def missing() -> frozenset[str]:
            surveys = [model.survey(plan), model.survey(self._start)]
            return surveys[0].missing | surveys[1].missing

        def called(inputs: list[Tensor]) -> list[Any]:
            results = run(model, plan, self._assets | dict(zip(fed, inputs, strict=True)))
            for each in results:
                model.require_assigned(each)
            return results

        return Body(label, lambda: outputs, missing, called)

    def _body_for(self, label: str, feeds: list[str], fetches: Any) -> Body:
        outputs = nest.map_structure(lambda _: TensorSpec(None), fetches)
        return self._body(label, feeds, nest.flatten(fetches), outputs)._replace(knows_dtypes=False)

    def _signature(self, key: str, stored: Message) -> SignatureFunction:
        (inputs, feeds), (outputs, fetches) = (_described(stored, field) for field in (1, 2))
        if len(inputs) == len(feeds):
            inputs = {
                x: self._as_fed(inputs[x], name) for x, name in zip(inputs, feeds, strict=True)
            }
        body = self._body(key, feeds, fetches, outputs)
        return SignatureFunction(self._model, body, inputs, files.defaults_in(stored))

    def _as_fed(self, stated: TensorSpec, reference: str) -> TensorSpec:
        """A session asks only the placeholder, so a signature that was written by hand may err."""
        node = self._graph.nodes.get(producer(reference))
        if node is None or node.op not in _PLACEHOLDERS or not node.has("dtype"):
            return stated
        own = self._spec_of(reference)
        return TensorSpec(
            stated.shape if own.shape.rank is None else own.shape, own.dtype, stated.name
        )

    def _spec_of(self, reference: str) -> TensorSpec:
        node = self._graph.nodes[producer(reference)]
        dtype = next(filter(None, (node.attribute(x, None) for x in _DTYPE_ATTRIBUTES)), None)
        if not isinstance(dtype, DType):
            require(node.op not in _PLACEHOLDERS, "a placeholder has no dtype")
            raise error(ValueError, f"the dtype of {reference!r} is not stated; feed a placeholder")
        shape = node.attribute("shape", None) if node.op in _PLACEHOLDERS else None
        require(shape is None or type(shape) is TensorShape, "a placeholder has no proper shape")
        is_old = self._model.library.version <= _LAST_WITHOUT_SCALARS
        return TensorSpec(None if is_old and shape == [] else shape, dtype, node.name)

    def _restore(self, name: str, bundle: TensorBundle) -> None:
        """Runs the graph's own restore op, but on this checkpoint, whatever path that names."""
        read = functools.partial(_restored, bundle.taken)
        self._model.own_rows["RestoreV2"] = table.parsed("RestoreV2", _RESTORE, read)
        whole = self._plan([], [], [name])
        self._model.refuse("restoring its variables", self._model.survey(whole).missing)
        nodes = {node.name: node for node in whole.steps}
        firsts = {
            node.name: (target, node.inputs[1])
            for node in whole.steps
            if node.op in ASSIGNMENTS and len(node.inputs) == 2
            if (target := nodes.get(producer(node.inputs[0]))) and target.op in _VARIABLES
        }
        values = run(
            self._model, self._plan([x for _, x in firsts.values()], []), dict(self._assets)
        )
        described = self._collection("trainable_variables").message(2).messages(1)
        trainable = {producer(each.text(1)) for each in described}
        for (node, _), value in zip(firsts.values(), values, strict=True):
            self._add_variable(node, value, node.name in trainable)
        done = {
            f"{name}:0": self._model.resources[resource_key(x)] for name, (x, _) in firsts.items()
        }
        run(self._model, self._plan([], list(done), [name]), self._assets | done)
        self._model.own_rows.clear()

    def _add_variable(self, node: Node, value: object, is_trainable: bool) -> None:
        shape = node.attribute("shape")
        if not isinstance(value, Tensor) or value.dtype is not node.attribute("dtype"):
            raise Malformed(f"the value of {node.name!r:.200} has another dtype")
        # With `validate_shape=False`, old releases wrote a scalar's shape for any.
        is_stated = type(shape) is TensorShape and (shape.rank or not value.ndim)
        self._model.resources[resource_key(node)] = files.variable_holding(
            value, shape if is_stated else TensorShape(None), trainable=is_trainable, name=node.name
        )


def _described(signature: Message, field: int) -> tuple[dict[str, Any], list[str]]:
    """The inputs or the outputs by key, and the names of their tensors."""
    outlines, names = {}, []
    for key, data in sorted(signature.mapping(field).items()):
        info = Message(data)
        shape = partial_shape_of(info.message(3)) if 3 in info else None
        if 5 in info:
            outlines[key] = structures.composite_of(info.message(5).message(1))
            names += [each.text(1) for each in info.message(5).messages(2)]
        elif 4 in info:
            outlines[key] = composites.sparse(TensorShape(shape), dtype_of(info.integer(2)))
            names += map(info.message(4).text, (2, 1, 3))
        else:
            outlines[key] = TensorSpec(shape, dtype_of(info.integer(2)), key)
            names.append(info.text(1))
    require(len(names) == len(specs_in(outlines)), "a signature has the wrong number of tensors")
    return outlines, names


def _restored(read: Any, prefix: Tensor, names: Tensor, slices: Tensor) -> list[Tensor]:
    pairs = zip(names.numpy().tolist(), slices.numpy().tolist(), strict=True)
    return [read(name.decode(), _extents(text.decode())) for name, text in pairs]


def _extents(text: str) -> Extents | None:
    """From the whole shape and a slice of it, as in "10 4 0,5:-"."""
    if not text:
        return None
    parts = (each.replace("-", "0,-1").split(",") for each in text.split()[-1].split(":"))
    return tuple((int(start), int(length)) for start, length in parts)
