"""`tf.train.Example` and its kin, which act as the protobuf library's classes do."""

from __future__ import annotations

import operator
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from tapeflow._native import Operand, Tensor
from tapeflow._src.base.errors import error
from tapeflow._src.export import export
from tapeflow._src.io import protobuf
from tapeflow._src.io.fields import Malformed
from tapeflow._src.io.protobuf import encoded


def _is_bool(value: object) -> bool:
    return isinstance(value, (np.bool_, Tensor)) and value.dtype.name == "bool"


@export("train.Message")
class Message:
    """What `tf.train.Example` and its kin share. Give the fields by name, as messages or dicts."""

    # By name: the number, and the class of the value, which is empty until it is set.
    _schema: ClassVar[dict[str, tuple[int, Any]]] = {}

    def __init__(self, **fields: Any) -> None:
        self._given = {name for name, value in fields.items() if value is not None}
        self._values = {name: kind() for name, (_, kind) in self._schema.items()}
        for name in self._given:
            if name not in self._schema:
                raise error(ValueError, f"{type(self).__name__} has no field `{name}`")
            self._values[name] = _copy_as(self._schema[name][1], fields[name])

    def __getattr__(self, name: str) -> Any:
        if name not in self._schema:
            raise AttributeError(f"{type(self).__name__} has no field `{name}`")
        return self._values[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            object.__setattr__(self, name, value)
        elif isinstance(getattr(self, name), (str, bytes)):
            self._values[name] = _copy_as(self._schema[name][1], value)
        else:
            raise AttributeError(f"`{name}` cannot be assigned; use its CopyFrom or extend")

    @classmethod
    def FromString(cls, serialized: bytes) -> Self:
        """The message that was serialized."""
        message = cls()
        message.MergeFromString(serialized)
        return message

    def SerializeToString(self, deterministic: bool = True) -> bytes:
        """The wire format, with maps in the order of their keys."""
        return b"".join(
            encoded(self._schema[name][0], data)
            for name in filter(self.HasField, self._schema)
            for data in _serialized(self._values[name])
        )

    def ParseFromString(self, serialized: bytes) -> int:
        """Become the message that was serialized. Raises ValueError if it is none."""
        self.Clear()
        return self.MergeFromString(serialized)

    def MergeFromString(self, serialized: bytes) -> int:
        """Take in the fields of a serialized message."""
        try:
            message = protobuf.Message(serialized)
            for name, (number, _) in self._schema.items():
                if number in message:
                    self._given.add(name)
                    self._values[name] = _merged(self._values[name], message, number)
        except Malformed as mistake:
            raise error(ValueError, f"the bytes are no {type(self).__name__}: {mistake}") from None
        return len(serialized)

    def CopyFrom(self, other: Self) -> None:
        """Become equal to another."""
        copy = _copy_as(type(self), other)
        self._given, self._values = copy._given, copy._values

    def MergeFrom(self, other: Self) -> None:
        """Take in the fields of another."""
        self.MergeFromString(_copy_as(type(self), other).SerializeToString())

    def Clear(self) -> None:
        """Become empty."""
        Message.__init__(self)

    def HasField(self, field_name: str) -> bool:
        """Whether the field was given, or holds something."""
        value = getattr(self, field_name)
        if isinstance(value, Message):
            return field_name in self._given or any(map(value.HasField, value._schema))
        return bool(value)

    def ByteSize(self) -> int:
        """The length of the wire format."""
        return len(self.SerializeToString())

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, Message) and type(other) is type(self)
        return is_alike and repr(self) == repr(other)

    def __repr__(self) -> str:
        names = filter(self.HasField, self._schema)
        return "".join(text for name in names for text in _shown(name, self._values[name]))


class _List(list[Any]):
    """A repeated field. What its methods are given is checked when it is serialized."""

    def checked(self) -> list[Any]:
        raise NotImplementedError

    def serialized(self) -> list[bytes]:
        return self.checked()

    def read(self, message: protobuf.Message, field: int) -> Iterable[Any]:
        return map(bytes, message.parts(field))


class _Texts(_List):
    def checked(self) -> list[Any]:
        for each in self:
            if not isinstance(each, bytes):
                raise error(TypeError, f"expected bytes, not {each!r:.60}; encode() any text")
        return list(self)


class _Floats(_List):
    def checked(self) -> list[Any]:
        if any(isinstance(each, (str, bytes)) for each in self):
            raise error(TypeError, "expected numbers, not text")
        with np.errstate(over="ignore"):
            return list(np.array(list(map(float, self)), np.float32).tolist())

    def serialized(self) -> list[bytes]:
        return [np.array(self.checked(), "<f4").tobytes()]

    def read(self, message: protobuf.Message, field: int) -> Iterable[Any]:
        return list(message.floats(field, "<f4").tolist())


class _Integers(_List):
    def checked(self) -> list[Any]:
        numbers = [int(operator.index(int(x) if _is_bool(x) else x)) for x in self]
        if numbers and not -(2**63) <= min(numbers) <= max(numbers) < 2**63:
            raise error(ValueError, "a number is beyond the range of int64")
        return numbers

    def serialized(self) -> list[bytes]:
        return [b"".join(map(protobuf.varint, self.checked()))]

    def read(self, message: protobuf.Message, field: int) -> Iterable[Any]:
        return list(message.integers(field).tolist())


@export("train.BytesList")
class BytesList(Message):
    """`value` is a list of bytes."""

    _schema: ClassVar = {"value": (1, _Texts)}


@export("train.FloatList")
class FloatList(Message):
    """`value` is a list of float32s."""

    _schema: ClassVar = {"value": (1, _Floats)}


@export("train.Int64List")
class Int64List(Message):
    """`value` is a list of integers."""

    _schema: ClassVar = {"value": (1, _Integers)}


@export("train.Feature")
class Feature(Message):
    """One of `bytes_list`, `float_list` and `int64_list`."""

    _schema: ClassVar = {
        "bytes_list": (1, BytesList),
        "float_list": (2, FloatList),
        "int64_list": (3, Int64List),
    }

    def WhichOneof(self, oneof_group: str) -> str | None:
        """For "kind", the name of the list that it has."""
        names = list(filter(self.HasField, self._schema))
        if oneof_group != "kind" or len(names) > 1:
            raise error(ValueError, f'a Feature has one "kind" of list, unlike {names}')
        return names[0] if names else None

    def SerializeToString(self, deterministic: bool = True) -> bytes:
        """The wire format."""
        self.WhichOneof("kind")
        return super().SerializeToString()


class _FeatureList(_List):
    def add(self, **fields: Any) -> Feature:
        self.append(feature := Feature(**fields))
        return feature

    def checked(self) -> list[Any]:
        return [_copy_as(Feature, each) for each in self]

    def serialized(self) -> list[bytes]:
        return [each.SerializeToString() for each in self.checked()]

    def read(self, message: protobuf.Message, field: int) -> Iterable[Any]:
        return [Feature.FromString(bytes(each)) for each in message.parts(field)]


@export("train.FeatureList")
class FeatureList(Message):
    """`feature` is a list of Features."""

    _schema: ClassVar = {"feature": (1, _FeatureList)}


class _FeatureMap(dict[str, Any]):
    """Reading a key makes its entry."""

    kind: ClassVar[type[Message]] = Feature

    def __missing__(self, key: str) -> Any:
        return self.setdefault(key, self.kind())


class _FeatureListMap(_FeatureMap):
    kind = FeatureList


@export("train.Features")
class Features(Message):
    """`feature` is a dict of Features, by name."""

    _schema: ClassVar = {"feature": (1, _FeatureMap)}


@export("train.FeatureLists")
class FeatureLists(Message):
    """`feature_list` is a dict of FeatureLists, by name."""

    _schema: ClassVar = {"feature_list": (1, _FeatureListMap)}


@export("train.Example")
class Example(Message):
    """A record of `features`, which tf.io.parse_example reads."""

    _schema: ClassVar = {"features": (1, Features)}


@export("train.SequenceExample")
class SequenceExample(Message):
    """A record of a `context`, which is Features, and of `feature_lists`."""

    _schema: ClassVar = {"context": (1, Features), "feature_lists": (2, FeatureLists)}


def _copy_as(kind: Any, value: Any) -> Any:
    if issubclass(kind, _List):
        if isinstance(value, (str, bytes)):
            raise error(TypeError, f"expected a list, such as [{value!r:.40}]")
        return kind(kind(value.numpy() if isinstance(value, Operand) else value).checked())
    if issubclass(kind, _FeatureMap):
        return kind({key: _copy_as(kind.kind, each) for key, each in value.items()})
    if issubclass(kind, Message) and isinstance(value, Mapping):
        return kind(**value)
    if not isinstance(value, kind):
        raise error(TypeError, f"expected a {kind.__name__}, not a {type(value).__name__}")
    if not isinstance(value, Message):
        return value
    return kind(**{name: value._values[name] for name in filter(value.HasField, value._schema)})


def _serialized(value: Any) -> list[bytes]:
    if isinstance(value, _FeatureMap):
        return [
            encoded(1, key) + encoded(2, value[key].SerializeToString()) for key in sorted(value)
        ]
    if isinstance(value, _List):
        return value.serialized()
    return [value.SerializeToString() if isinstance(value, Message) else value]


def _merged(value: Any, message: protobuf.Message, field: int) -> Any:
    if isinstance(value, (str, bytes)):
        return message.text(field) if isinstance(value, str) else bytes(message.part(field))
    if isinstance(value, _FeatureMap):
        entries = message.mapping(field).items()
        value.update({key: value.kind.FromString(bytes(data)) for key, data in entries})
    elif isinstance(value, _List):
        value += value.read(message, field)
    else:
        value.MergeFromString(b"".join(message.parts(field)))
    return value


_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), *range(127, 256))}
_ESCAPES |= {ord(x): f"\\{y}" for x, y in zip("\n\r\t\"'\\", "nrt\"'\\", strict=True)}


def _shown(name: str, value: Any) -> Iterator[str]:
    """In protobuf's text format."""
    if isinstance(value, _FeatureMap):
        for key in sorted(value):
            yield _block(name, "".join([*_shown("key", key), *_shown("value", value[key])]))
    elif isinstance(value, _List):
        for each in value.checked():
            yield from _shown(name, each)
    elif isinstance(value, Message):
        yield _block(name, repr(value))
    elif isinstance(value, (str, bytes)):
        data = value.encode() if isinstance(value, str) else value
        yield f'{name}: "{data.decode("latin-1").translate(_ESCAPES)}"\n'
    else:
        yield f"{name}: {np.float32(value) if isinstance(value, float) else value!s}\n"


def _block(name: str, text: str) -> str:
    return f"{name} {{\n{textwrap.indent(text, '  ')}}}\n"
