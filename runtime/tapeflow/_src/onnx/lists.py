"""Rules for lists, each of which becomes one tensor with the items along its first axis.

Until the first item is written, the items have no elements. Items of different shapes then fail
when the model runs.
"""

from tapeflow._src.base import dtypes
from tapeflow._src.graph.ir import Graph, Kind, Node, Value, all_nodes
from tapeflow._src.onnx.builder import Term, Unsupported, rule


class ItemKinds:
    """What each list holds, as found at any place where it is read or written."""

    def __init__(self, graph: Graph) -> None:
        self._parents: dict[Value, Value] = {}
        seen: list[tuple[Value, Kind]] = []
        for node in all_nodes(graph):
            self._join_around(node)
            seen += _evidence(node)
        self._kinds: dict[Value, Kind] = {}
        for items, kind in seen:
            if kind[1] is not None or self._root(items) not in self._kinds:
                self._kinds[self._root(items)] = kind

    def of(self, items: Value) -> Kind:
        return self._kinds.get(self._root(items), (dtypes.float32, ()))

    def _root(self, value: Value) -> Value:
        way = []
        while value in self._parents:
            way.append(value)
            value = self._parents[value]
        self._parents.update(dict.fromkeys(way, value))
        return value

    def _join_around(self, node: Node) -> None:
        rows = [(node.inputs[:1], node.outputs)] if node.op in ("list_set", "identity") else []
        for graph in () if node.type.passes_through else node.graphs:
            rows.append((node.inputs[node.op == "cond" :], graph.inputs))
        if node.op == "while":
            carried = node.attributes[0]
            rows.append((node.outputs[:carried], node.inputs))
            rows.append((node.outputs[:carried], node.graphs[1].outputs))
        elif node.op in ("call", "cond"):
            rows += [(node.outputs, graph.outputs) for graph in node.graphs]
        for left, right in rows:
            for one, other in zip(left, right, strict=False):
                if one.dtype is dtypes.LIST and self._root(one) is not self._root(other):
                    self._parents[self._root(one)] = self._root(other)


def _evidence(node: Node) -> list[tuple[Value, Kind]]:
    match node.op:
        case "list_set":
            return [(node.outputs[0], node.inputs[2].kind)]
        case "list_get":
            return [(node.inputs[0], node.outputs[0].kind)]
        case "list_stack":
            return [(node.inputs[0], _row_of(node.outputs[0]))]
        case "list_unstack":
            return [(node.outputs[0], _row_of(node.inputs[0]))]
    return []


def _row_of(whole: Value) -> Kind:
    return whole.dtype, None if whole.shape is None else whole.shape[1:]


def new_list(size: Term, kind: Kind) -> Term:
    dtype, shape = kind
    if dtype is dtypes.LIST or shape is None:
        raise Unsupported("for items of unknown rank, or that are lists")
    return size.builder.literal(0, dtype).op("Expand", size.builder.vector(size, [0] * len(shape)))


def _filled_out(items: Term, length: Term, item_sizes: Term) -> Term:
    """Grown to this length, and to items of these sizes if they have no elements yet."""
    present = items.sizes(1)
    is_unwritten = present.op("ReduceProd").equal(0)
    wanted = items.builder.vector(
        length, is_unwritten.where(item_sizes.op("Max", present), present)
    )
    growth = wanted - items.sizes()
    return items.op("Pad", items.builder.vector(growth * 0, growth))


@rule("list_size", widens=False)
def list_size(node: Node, items: Term) -> Term:
    return items.sizes(0, 1).scalar()


@rule("list_set", widens=False)
def list_set(node: Node, items: Term, index: Term, item: Term, grows: int) -> Term:
    if node.inputs[2].dtype is dtypes.LIST:
        raise Unsupported("for items that are lists")
    place, length = items.builder.vector(index), items.sizes(0, 1)
    roomy = _filled_out(items, length.op("Max", place + 1) if grows else length, item.sizes())
    return roomy.op("ScatterND", place.reshape([1, 1]), item.op("Unsqueeze", [0]))


@rule("list_get", widens=False)
def list_get(node: Node, items: Term, index: Term, shape: Term, _: int, checks_range: int) -> Term:
    if not checks_range or node.outputs[0].dtype is dtypes.LIST:
        raise Unsupported("in a gradient")
    row = items.op("Gather", items.builder.vector(index))
    if node.inputs[2].shape:
        row = _filled_out(row, row.alike([1]), items.builder.vector(shape))
    return row.op("Squeeze", [0])


@rule("list_stack", widens=False)
def list_stack(node: Node, items: Term, shape: Term, _: int) -> Term:
    if not node.inputs[1].shape:
        return items
    sizes = items.builder.vector(shape)
    length = sizes.op("Gather", [0])
    item_sizes = sizes.op("Slice", [1], sizes.sizes())
    return _filled_out(items, (length < 0).where(items.sizes(0, 1), length), item_sizes)


@rule("list_unstack", widens=False)
def list_unstack(node: Node, x: Term) -> Term:
    return x
