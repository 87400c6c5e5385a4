"""One pass over a member's bytes, for all that the rules want to know about its text."""

import hashlib
import mmap
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

Content = bytes | mmap.mmap

HELD_IN_MEMORY = 32 * 2**20
_HEADER_SIZE = 1000  # room for a licence notice first

# Each pattern starts with a literal, which is what makes a regular expression fast.
_SECRETS = {
    "a private key": re.compile(
        rb"PRIVATE KEY(?: BLOCK)?-----"
        rb"(?:[\s\"',+]|\\[rn]|[\w-]{1,20}: [^\n\\]{1,80}[\n\\]n?){0,200}+"
        rb"[A-Za-z0-9+/]{60}"
    ),
    "a PyPI token": re.compile(rb"pypi-Ag[\w-]{60,}"),
    "a GitHub token": re.compile(rb"gh[pousr]_(?<!\w{5})[A-Za-z0-9]{36}\b"),
    "a GitHub access token": re.compile(rb"github_pat_\w{82}"),
    "a GitLab token": re.compile(rb"glpat-[\w-]{20,}"),
    "an AWS access key": re.compile(rb"AKIA(?<![\w+/]AKIA)[A-Z2-7]{16}(?![\w+/])"),
    "a Slack token": re.compile(rb"xox[bpas]-\d{8,}-[\w-]{20,}"),
}
_PLACEHOLDER = re.compile(rb"EXAMPLE|XXXXXX|xxxxxx|0000000000")
_CREDENTIALS_FILE = re.compile(
    r"(?:^|/)(?:\.pypirc|[._]netrc|\.npmrc|\.git-credentials|\.aws/credentials"
    r"|\.env(?!.*(?:example|sample|template|dist))(?:\.[\w.]+)?)$"
)
_CREDENTIAL = re.compile(
    rb"^[^#\n]{0,200}?(?:(?:(?:password|passwd|secret|token|(?:api|access)_?key)\w{0,40}[ \t]*[=:]"
    rb"|password )[ \t]*[\"']?+(?![$<{%]|your|change)[^\s\"']{6}|://[^\s:/]{1,99}:[^\s@$]{1,200}@)",
    re.IGNORECASE | re.MULTILINE,
)
# Written so that this file does not hold the markers itself: PyPI would refuse it.
_OBFUSCATORS = {
    "PyArmor": re.compile(rb"pyarmor_(?:_\(__name__, __file__,|(?:enter|exit|assert|bcc)__)"),
    "SourceDefender": re.compile(rb"BEGIN PYE (?:FILE)---\s"),
}
_LFS_POINTER = re.compile(rb"version https://\S+/spec/v1\s+(?:ext-.*\s+)*oid sha256:[0-9a-f]{64}\s")
_LONGEST_LFS_POINTER = 1024
_DELVEWHEEL_PATCH = re.compile(
    rb'^(?:""+ *)?# start delvewheel patch\n.*?^# end delvewheel patch$', re.MULTILINE | re.DOTALL
)
_GENERATED_HEADER = re.compile(
    rb"(?:auto-?|automatically |@|file (?:is |was )?|# ?)generated|generated (?:by|at|from|during)"
    rb"|do(?: not|n't) (?:edit|change|modify)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True, weakref_slot=True)
class Scan:
    """What a member's text holds. It never keeps a secret itself."""

    source_digest: bytes = b""
    says_generated: bool = False
    secret: str | None = None
    obfuscator: str | None = None
    is_lfs_pointer: bool = False


NOTHING = Scan()


@contextmanager
def content_of(stream: IO[bytes], size: int) -> Iterator[Content]:
    """A member's bytes. A big one is mapped from a temporary file, to bound the memory."""
    if size <= HELD_IN_MEMORY:
        yield stream.read(size + 1)  # bounded, as the stated size may be a lie
        return
    with tempfile.TemporaryFile() as spill:
        shutil.copyfileobj(stream, spill)
        spill.flush()
        with mmap.mmap(spill.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            yield mapped


class Scanner:
    """Scans each distinct text once, as the wheels of a release share most of theirs."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, bytes], Scan] = {}

    def scan(self, name: str, content: Content, digest: bytes) -> Scan:
        if (name, digest) not in self._seen:
            self._seen[name, digest] = _scan(name, content)
        return self._seen[name, digest]


def _scan(name: str, content: Content) -> Scan:
    if len(content) <= _LONGEST_LFS_POINTER and _LFS_POINTER.match(content):
        return Scan(is_lfs_pointer=True)
    secret = _secret(name, content)
    obfuscator = None
    if name.endswith((".py", ".pye")):
        obfuscator = next((key for key, mark in _OBFUSCATORS.items() if mark.search(content)), None)
    if name.endswith(".py") and isinstance(content, bytes):
        says_generated = bool(_GENERATED_HEADER.search(content, 0, _HEADER_SIZE))
        return Scan(source_digest(content), says_generated, secret, obfuscator)
    return Scan(secret=secret, obfuscator=obfuscator) if secret or obfuscator else NOTHING


def _secret(name: str, content: Content) -> str | None:
    for kind, pattern in _SECRETS.items():
        if any(not _PLACEHOLDER.search(match[0]) for match in pattern.finditer(content)):
            return kind
    if _CREDENTIALS_FILE.search(name) and _CREDENTIAL.search(content):
        return "a password or token"
    return None


def source_digest(source: bytes) -> bytes:
    """Of a module, less line endings, empty lines and delvewheel's patch."""
    text = source.replace(b"\r\n", b"\n").replace(b"\r", b"\n").removeprefix(b"\xef\xbb\xbf")
    if b"# end delvewheel patch" in text:
        text = _DELVEWHEEL_PATCH.sub(b"", text, count=1)
    return hashlib.sha256(re.sub(rb"\n\n+", b"\n", text).strip(b"\n")).digest()
