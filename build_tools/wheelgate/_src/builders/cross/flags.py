"""Arguments that were written for GCC, Apple's Clang or MSVC, in the form that zig takes.

driver.py runs this with the standard library alone. What is not known here reaches zig as it is,
so a flag that matters is refused, and never lost.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

# They tune or describe the output, which is stripped. With -flto or -g, zig would also compile its
# own libraries once more.
_NEEDLESS = re.compile(
    r"-flto(=.*|-.*)?|-f(no-)?fat-lto-objects|-fuse-linker-plugin|-g(\d|gdb\d?|dwarf.*|codeview)?"
    r"|-mmacosx?-version-min=.*|-stdlib=libc\+\+"
)
_NEEDLESS_TO_LINKER = re.compile(
    r"-Bsymbolic-functions|--(exclude-libs|icf)=.*|--fix-cortex-a53-843419|--no-insert-timestamp"
    r"|-dylib|-no_fixup_chains|-no_compact_unwind|-ld_classic|-O\d"
)
_NEEDLESS_PAIRS_TO_LINKER = ("--exclude-libs", "-exported_symbol", "-unexported_symbols_list")
_LEFT_TO_THE_LOADER = "-Wl,-undefined,dynamic_lookup"
_NEEDLESS_OF_MSVC = re.compile(
    r"/(O[12xity]-?|Ob\d|Gy|Gw|GL-?|GF|GS-?|Z[i7]|FS)"
    r"|[/-](EH\w+|W[0-4X]|w[de]\d+|M[DT]d?|MP\d*|bigobj|utf-8|nologo|permissive-|GR|sdl|Zc:.*"
    r"|fp:(precise|strict)|guard:.*|arch:SSE2?|d2\w+-?|experimental:c11atomics|diagnostics:.*"
    r"|(?i:LTCG|DEBUG|MANIFEST|INCREMENTAL|OPT|IGNORE)(:.*)?)"
)
_SHARED_WITH_GCC = re.compile(r"-M[DTP]")
_FROM_MSVC = {
    r"/([DUI].+)": r"-\1",
    r"/Wall|/Os|/Od": "",
    r"[/-]std:c\+\+latest": "-std=c++23",
    r"[/-]std:(.+)": r"-std=\1",
    r"[/-]arch:AVX": "-mavx",
    r"[/-]arch:AVX2": "-mavx2 -mfma -mbmi -mbmi2",
    r"[/-]fp:fast": "-fno-math-errno",
    r"/openmp.*": "-fopenmp",
    r"/J": "-funsigned-char",
    r"(?i:/DEFAULTLIB:)(\w+)(\.lib)?": r"-l\1",
    r"(\w+)\.(?i:lib)": r"-l\1",
}
_TAKE_A_VALUE = ("-o", "-I", "-L", "-MF", "-MT", "-MQ", "-include", "-isystem", "-idirafter")


def for_zig(arguments: Sequence[str], system: str) -> list[str]:
    words = list(_linker_flags(_expanded(arguments)))
    if system == "Darwin":
        words = list(_from_apple(words))
    elif system == "Windows":
        words = list(_from_microsoft(words))
    return [_named_cpu(each) for each in words if not _NEEDLESS.fullmatch(each)]


def is_there(word: str) -> bool:
    return os.path.exists(word)  # noqa: PTH110 (Path raises for a word that is too long)


def _expanded(arguments: Sequence[str]) -> Iterator[str]:
    for each in arguments:
        is_list = each.startswith("@") and is_there(each[1:])
        yield from shlex.split(Path(each[1:]).read_text("utf-8")) if is_list else [each]


def _linker_flags(arguments: Iterator[str]) -> Iterator[str]:
    """One for each `-Wl,`, less those that zig does not know and can do without."""
    skips_next = False
    for argument in arguments:
        if argument == "-Xlinker":
            argument = f"-Wl,{next(arguments, '')}"
        if not argument.startswith("-Wl,"):
            yield argument
            continue
        for word in argument.split(",")[1:]:
            if skips_next or _NEEDLESS_TO_LINKER.fullmatch(word):
                skips_next = False
            elif word in _NEEDLESS_PAIRS_TO_LINKER:
                skips_next = True
            elif word in ("-U", "-bundle_loader") or re.fullmatch(r"@.*\.sym", word):
                skips_next = word.startswith("-")  # the last is nanobind's list of -U
                yield _LEFT_TO_THE_LOADER
            else:
                yield f"-Wl,{word}"


def _from_apple(arguments: Sequence[str]) -> Iterator[str]:
    words = iter(arguments)
    for word in words:
        if word in ("-arch", "-isysroot"):  # the triple says both
            next(words, "")
        else:
            yield "-shared" if word in ("-bundle", "-Wl,-bundle") else word  # zig crashes on it


def _from_microsoft(arguments: Sequence[str]) -> Iterator[str]:
    """A setup.py on its Windows branch takes the compiler for MSVC."""
    is_c = any(each.endswith(".c") for each in arguments)
    for before, word in zip(["", *arguments], arguments, strict=False):
        if before in _TAKE_A_VALUE or _SHARED_WITH_GCC.fullmatch(word) or is_there(word):
            yield word
        elif not _NEEDLESS_OF_MSVC.fullmatch(word):
            # MSVC passes over a C++ standard when it compiles C.
            yield from (it for it in _translated(word) if not (is_c and it.startswith("-std=c++")))


def _translated(word: str) -> list[str]:
    for pattern, replacement in _FROM_MSVC.items():
        if match := re.fullmatch(pattern, word):
            return [match.expand(each) for each in replacement.split()]
    return [word]


def _named_cpu(word: str) -> str:
    """zig spells x86-64-v3 with underscores, and armv8.2-a as a feature of a generic CPU."""
    if match := re.fullmatch(r"-march=armv(\d)(?:\.(\d))?-a(\+.*)?", word):
        level = "_".join(filter(None, match.group(1, 2)))
        return f"-mcpu=generic+v{level}a{(match[3] or '').replace('+simd', '+neon')}"
    if word.startswith("-march="):
        return f"-march={word.removeprefix('-march=').replace('-', '_')}"
    return word
