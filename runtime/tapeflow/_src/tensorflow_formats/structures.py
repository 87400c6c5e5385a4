"""The arguments and results of saved functions, and their parameters."""

import inspect
from inspect import Parameter
from typing import Any

from tapeflow._src.base.errors import UnimplementedError, error
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.io.fields import Malformed, require
from tapeflow._src.io.protobuf import Message
from tapeflow._src.saving.structures import named_tuple
from tapeflow._src.saving.tensorflow.messages import dtype_of, partial_shape_of
from tapeflow._src.tensorflow_formats import composites
from tapeflow._src.tensorflow_formats.attributes import tensor_of
from tapeflow._src.tensorflow_formats.limits import MAX_NESTING
from tapeflow._src.values.tensor_spec import TensorSpec

ANY_ARGUMENTS = inspect.signature(lambda *args, **kwargs: None)


def decoded(value: Message, depth: int = 0) -> Any:
    """A StructuredValue. A composite comes with TensorSpecs for its parts."""
    require(depth <= MAX_NESTING, f"a structure is nested more than {MAX_NESTING} deep")
    field = next(iter(value), 1)
    match field:
        case 1:
            return None
        case 11:
            return value.fixed(field, "<d")
        case 12:
            zigzag = value.integer(field) % (1 << 64)
            return (zigzag >> 1) ^ -(zigzag & 1)
        case 13:
            return value.text(field)
        case 14:
            return bool(value.integer(field))
        case 32:
            return dtype_of(value.integer(field))
    return _from_message(field, value.message(field), depth + 1)


def _from_message(field: int, message: Message, depth: int) -> Any:
    match field:
        case 31:
            return TensorShape(partial_shape_of(message))
        case 33 | 35:
            shape, dtype = partial_shape_of(message.message(2)), dtype_of(message.integer(3))
            return TensorSpec(shape, dtype, message.text(1) or None)
        case 34:
            return composite_of(message, depth)
        case 51 | 52:
            items = [decoded(each, depth) for each in message.messages(1)]
            return items if field == 51 else tuple(items)
        case 53:
            return {key: decoded(Message(x), depth) for key, x in _sorted_fields(message).items()}
        case 54:
            held = {key: decoded(Message(x), depth) for key, x in message.mapping(2).items()}
            try:  # It takes nothing but identifiers.
                return named_tuple(message.text(1), list(held), list(held.values()))
            except (TypeError, ValueError, SyntaxError) as mistake:
                raise Malformed(f"a named tuple is wrong: {mistake}") from None
        case 55 | 56:
            return tensor_of(message)
    raise error(UnimplementedError, f"tapeflow lacks the kind of argument numbered {field}")


def _sorted_fields(message: Message) -> dict[str, Any]:
    fields = message.mapping(1)
    return {key: fields[key] for key in sorted(fields)}


def composite_of(type_spec: Message, depth: int = 0) -> Any:
    state = decoded(type_spec.message(2), depth)
    return composites.outline(type_spec.integer(1), type_spec.text(3), state)


def signature_of(function_spec: Message) -> inspect.Signature:
    """From the `inspect.FullArgSpec` of a Python function."""
    stored = function_spec.message(1).message(54).mapping(2)
    try:
        spec = {name: decoded(Message(x)) for name, x in stored.items() if name != "annotations"}
        return _signature(spec, is_method=bool(function_spec.integer(2)))
    except (UnimplementedError, LookupError, TypeError, ValueError):
        return ANY_ARGUMENTS  # Its traces still tell how it can be called.


def _signature(spec: dict[str, Any], is_method: bool) -> inspect.Signature:
    names = list(spec["args"])
    names = names[1:] if is_method or names[:1] == ["self"] else names
    defaults = dict(zip(names[::-1], (spec["defaults"] or ())[::-1], strict=False))
    defaults |= spec.get("kwonlydefaults") or {}
    kinds = [
        (Parameter.POSITIONAL_OR_KEYWORD, names),
        (Parameter.VAR_POSITIONAL, [spec["varargs"]]),
        (Parameter.KEYWORD_ONLY, spec.get("kwonlyargs") or ()),
        (Parameter.VAR_KEYWORD, [spec["varkw"]]),
    ]
    return inspect.Signature(
        [
            Parameter(name, kind, default=defaults.get(name, Parameter.empty))
            for kind, group in kinds
            for name in filter(None, group)
        ]
    )
