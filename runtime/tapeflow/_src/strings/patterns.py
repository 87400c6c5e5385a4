"""Regular expressions, by RE2: TensorFlow's syntax, and no search takes more than linear time."""

import functools
import re
from collections.abc import Callable
from typing import Any

from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.export import export
from tapeflow._src.graph.shapes.algebra import require
from tapeflow._src.ragged.tensor import MaybeRagged
from tapeflow._src.strings.editing import CONTINUATIONS
from tapeflow._src.strings.kernels import each_gives, library, mapped, on_each
from tapeflow._src.tracing.host import host_primitive
from tapeflow._src.values.arrays import Array

# One of some ASCII characters, written so that Python and RE2 read it alike. Keras strips
# punctuation with such a pattern, which Python does ten times as fast, and with no extra.
_PLAIN_SET = re.compile(rb"\[(?!\^)(?:(?![][\\]|--|&&|~~|\|\|)[ -~]|\\[!-/:-@[-`{-~])+\]")
_ESCAPE = re.compile(rb"\\(.?)", re.DOTALL)


@functools.lru_cache(64)
def _compiled(pattern: bytes) -> Any:
    re2 = library("re2")
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as mistake:
        raise ValueError(f"the pattern {pattern!r:.80} is not valid for RE2: {mistake}") from None


@host_primitive("strings.full_match", each_gives(dtypes.bool))
def _full_match(x: Array, pattern: Array) -> Array:
    match = _compiled(pattern.item()).fullmatch
    return mapped(lambda text: match(text) is not None, x)


@export("strings.regex_full_match")
def regex_full_match(
    input: MaybeRagged, pattern: TensorLike, name: str | None = None
) -> MaybeRagged:
    """Whether the whole of each string matches a pattern in RE2's syntax."""
    return on_each(_full_match, input, pattern)


@host_primitive("strings.replace", each_gives(dtypes.string))
def _replace(x: Array, pattern: Array, rewrite: Array, *, is_global: bool) -> Array:
    return mapped(_replacer(pattern.item(), rewrite.item(), is_global), x)


@functools.lru_cache(64)
def _replacer(pattern: bytes, rewrite: bytes, is_global: bool) -> Callable[[bytes], bytes]:
    if b"\\" not in rewrite and _PLAIN_SET.fullmatch(pattern):
        try:
            return functools.partial(re.compile(pattern).sub, rewrite, count=int(not is_global))
        except re.error as mistake:
            raise ValueError(f"the pattern {pattern!r:.80} is not valid: {mistake}") from None
    regex, pieces = _compiled(pattern), _ESCAPE.split(rewrite)
    for escape in pieces[1::2]:
        is_valid = escape == b"\\" or (escape.isdigit() and int(escape) <= regex.groups)
        require(is_valid, f"in {rewrite!r:.80}, a backslash needs another, or a group's number")
    template = [int(x) if at % 2 and x.isdigit() else x for at, x in enumerate(pieces)]
    return functools.partial(_replaced, regex, template, is_global)


def _replaced(regex: Any, template: list[bytes | int], is_global: bool, text: bytes) -> bytes:
    """Unlike `regex.sub`, RE2 itself takes no empty match that touches the last one."""
    pieces, copied, at, last_end = [], 0, 0, -1
    while at <= len(text) and (match := regex.search(text, at)):
        start, at = match.span()
        if start == at == last_end:
            at += 1
            while at < len(text) and text[at] in CONTINUATIONS:
                at += 1
            continue
        pieces.append(text[copied:start])
        pieces += [x if isinstance(x, bytes) else match[x] or b"" for x in template]
        copied = last_end = at
        if not is_global:
            break
    return b"".join(pieces) + text[copied:]


@export("strings.regex_replace")
def regex_replace(
    input: MaybeRagged,
    pattern: TensorLike,
    rewrite: TensorLike,
    replace_global: bool = True,
    name: str | None = None,
) -> MaybeRagged:
    r"""Replace each match of an RE2 pattern, or the first. In `rewrite`, `\1` is a group."""
    return on_each(_replace, input, pattern, rewrite, is_global=bool(replace_global))
