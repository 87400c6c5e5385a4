"""A function's changes to the lists, dicts and records that it is given, made on each call."""

from collections.abc import Callable, Iterator, Mapping, MutableMapping, MutableSequence
from typing import Any, NamedTuple, TypeAlias

from tapeflow._native import Tensor
from tapeflow._src.autograph.effects.reach import attributes_of
from tapeflow._src.functions import keys
from tapeflow._src.functions.identity import LITERALS, literal_key

# A parameter, and the position of a child at each level below it.
_Path: TypeAlias = tuple[str, tuple[int, ...]]
# Gives a value of what finds an argument's part by its path, and of the graph's further outputs.
_Recipe: TypeAlias = Callable[[Callable[[_Path], Any], list[Tensor]], Any]


class Update(NamedTuple):
    path: _Path
    keys: list[Any]
    values: list[_Recipe]


def apply(updates: list[Update], arguments: Mapping[str, Any], outputs: list[Tensor]) -> None:
    children: dict[int, Any] = {}

    def part_at(path: _Path) -> Any:
        value = arguments[path[0]]
        for position in path[1]:
            if id(value) not in children:
                children[id(value)] = keys.children_of(value)
            value = children[id(value)][position]
        return value

    planned = [
        (part_at(path), dict(zip(names, [x(part_at, outputs) for x in values], strict=True)))
        for path, names, values in updates
    ]
    for container, contents in planned:
        _fill(container, contents)


class Containers:
    """Those in the arguments that a function is traced on, as they are before that."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._parts = [x for name, each in arguments.items() for x in _walk(each, (name, ()))]
        self._paths = {id(part): path for path, part in self._parts}
        self._before = [
            (path, part, _contents_of(part))
            for path, part in self._parts
            if keys.children_of(part) is not None and not isinstance(part, tuple)
        ]

    def take_changes(self) -> tuple[list[Update], list[Tensor]]:
        """Undoes them. The updates make them again, of outputs that stand for these tensors."""
        tensors: list[Tensor] = []
        changed = [x for x in self._before if not _are_same(x[2], _contents_of(x[1]))]
        updates = []
        for path, part, _ in changed:
            now = _contents_of(part)
            updates.append(Update(path, [*now], [self._recipe(x, tensors) for x in now.values()]))
        for _, part, before in changed:
            _fill(part, before)
        return updates, tensors

    def _recipe(self, value: Any, tensors: list[Tensor]) -> _Recipe:
        if path := self._paths.get(id(value)):
            return lambda part_at, _: part_at(path)
        if isinstance(value, Tensor):
            place = len(tensors)
            tensors.append(value)
            return lambda _, outputs: outputs[place]
        if (children := keys.children_of(value)) is None:
            return lambda *_: value
        build, parts = keys.builder_of(value), [self._recipe(each, tensors) for each in children]
        return lambda *given: build([part(*given) for part in parts])


def _walk(value: Any, path: _Path) -> Iterator[tuple[_Path, Any]]:
    if type(value) not in LITERALS:
        yield path, value
        for position, child in enumerate(keys.children_of(value) or ()):
            yield from _walk(child, (path[0], (*path[1], position)))


def _contents_of(container: Any) -> dict[Any, Any]:
    if isinstance(container, Mapping):
        return dict(container)
    if isinstance(container, MutableSequence):
        return dict(enumerate(container))
    return attributes_of(container)


def _are_same(old: dict[Any, Any], new: dict[Any, Any]) -> bool:
    return list(old) == list(new) and all(
        a is b or (type(a) in LITERALS and type(a) is type(b) and literal_key(a) == literal_key(b))
        for a, b in zip(old.values(), new.values(), strict=True)
    )


def _fill(container: Any, contents: dict[Any, Any]) -> None:
    if isinstance(container, MutableMapping):
        container.clear()
        for key, value in contents.items():
            container[key] = value
    elif isinstance(container, MutableSequence):
        container.clear()
        container.extend(contents.values())
    elif not isinstance(container, Mapping):
        for name in attributes_of(container).keys() - contents.keys():
            object.__delattr__(container, name)
        for name, value in contents.items():
            object.__setattr__(container, name, value)
