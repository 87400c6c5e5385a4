"""What a module imports and which Python it needs, read from its text without a parser.

A syntax tree takes 200 times a module's size, and only for syntax that this Python knows.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_STRING_OR_COMMENT = re.compile(
    rb"""\#[^\n]*+
    | "(?: ""(?:[^"\\]++|\\.|"(?!""))*+(?:"{3})? | (?:[^"\\\n]++|\\.)*+"? )
    | '(?: ''(?:[^'\\]++|\\.|'(?!''))*+(?:'{3})? | (?:[^'\\\n]++|\\.)*+'? )""",
    re.VERBOSE | re.DOTALL,
)
_EMPTIED = b"#"  # in place of a string or a comment
_IMPORT = re.compile(
    rb"\n(?:from[ \t]*(?P<dots>\.*)[ \t]*(?P<home>[^\s#()]*?)[ \t]*\b)?import\b[ \t]*"
    rb"(?:\((?P<listed>[^()]*+)\)|(?P<names>[^\n;]*+))"
)
_TRIED = re.compile(rb"try:(?:[^\n]*\n){1,4}?((?: +(?:from|import) [^\n]*\n)+)")
_NAME = re.compile(rb"(?:^|,)[\s#]*+([^\s,#]+)")
_NEW_SYNTAX = {
    ((3, 12), "type parameters"): re.compile(rb"\n *+(?:async def|def|class) +\w+\["),
    ((3, 12), "a type statement"): re.compile(rb"\n *+type +\w+(?:\[[^\n]*\])? *="),
    ((3, 11), "except*"): re.compile(rb"\n *+except *\*"),
    ((3, 10), "a match statement"): re.compile(rb"\n *+match\b[^\n]*:[\s#]*\n +case\b"),
    ((3, 8), "the operator :="): re.compile(rb":="),
}
_NEW_MODULES = {
    "annotationlib": (3, 14),
    "string.templatelib": (3, 14),
    "compression.zstd": (3, 14),
    "tomllib": (3, 11),
    "typing.Self": (3, 11),
    "typing.override": (3, 12),
    "enum.StrEnum": (3, 11),
    "datetime.UTC": (3, 11),
    "typing.TypeAlias": (3, 10),
    "typing.ParamSpec": (3, 10),
    "graphlib": (3, 9),
    "zoneinfo": (3, 9),
}


@dataclass(frozen=True)
class Import:
    """`from ..a import b` has 2 dots, the home a and the name b. `import a.b` has no name."""

    dots: int
    home: str
    name: str = ""


@dataclass(frozen=True)
class Outline:
    imports: tuple[Import, ...]  # those outside any block
    tried: frozenset[str]  # the words of the imports at the start of a try
    oldest_python: tuple[int, int]
    newest_feature: str


def outline(source: bytes) -> Outline:
    text = b"\n" + source.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    code = _without_strings(text).replace(b"\\\n", b" ").replace(b"\t", b" ")
    imports = tuple(dict.fromkeys(_imports(code)))
    tried = re.findall(r"\w+", b" ".join(_TRIED.findall(code)).decode(errors="replace"))
    features = [feature for feature, pattern in _NEW_SYNTAX.items() if pattern.search(code)]
    for each in imports:
        for name in {each.home, f"{each.home}.{each.name}"} & _NEW_MODULES.keys():
            features += [] if each.dots else [(_NEW_MODULES[name], name)]
    return Outline(imports, frozenset(tried), *max(features, default=((3, 0), "")))


def _without_strings(text: bytes) -> bytes:
    """Pattern.sub would keep two objects for each string, which in a table is 30 times its size."""
    code, start = bytearray(), 0
    for match in _STRING_OR_COMMENT.finditer(text):
        code += text[start : match.start()] + _EMPTIED
        start = match.end()
    return bytes(code + text[start:])


def _imports(code: bytes) -> Iterator[Import]:
    for match in _IMPORT.finditer(code):
        for name in _NAME.findall(match["listed"] or match["names"] or b""):
            if match["home"] is None:
                yield Import(0, name.decode(errors="replace"))
            else:
                home = match["home"].decode(errors="replace")
                yield Import(len(match["dots"]), home, name.decode(errors="replace"))
