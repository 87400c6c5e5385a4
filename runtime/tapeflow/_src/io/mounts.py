"""The storage for a path that fsspec serves."""

import errno

import fsspec
from fsspec import AbstractFileSystem
from fsspec.implementations.dirfs import DirFileSystem
from fsspec.implementations.local import LocalFileSystem

from tapeflow._src.base.errors import UnimplementedError
from tapeflow._src.base.signatures import signature_of
from tapeflow._src.io.failures import file_error
from tapeflow._src.io.local import LOCAL
from tapeflow._src.io.remote import FsspecStorage, RamFileSystem, protocols_of
from tapeflow._src.io.storage import Storage
from tapeflow._src.io.stores import STORE_PROTOCOLS, ObjectStore


def mounted(scheme: str, rest: str, registered: AbstractFileSystem | None) -> tuple[Storage, str]:
    """The storage of `scheme://rest`, and its own name for that."""
    if registered is not None:
        is_own = scheme in protocols_of(registered)
        filesystem = registered
        path = filesystem._strip_protocol(f"{scheme}://{rest}" if is_own else rest)
    elif scheme in ("ram", "memory"):
        filesystem, path = RamFileSystem(), "/" + rest.lstrip("/")
    else:
        filesystem, path = _installed(scheme, f"{scheme}://{rest}")
    while type(filesystem) is DirFileSystem:  # It hides what kind of filesystem it is on.
        filesystem, path = filesystem.fs, filesystem._join(path)
    if type(filesystem) is LocalFileSystem and not filesystem.auto_mkdir:
        return LOCAL, path
    if not protocols_of(filesystem) & STORE_PROTOCOLS:
        return FsspecStorage(filesystem), path.rstrip("/")
    # adlfs reads a name as a URL, and so takes "a?" for "a".
    if not filesystem._strip_protocol(path).rstrip("/").endswith(_key_in(rest)):
        raise OSError(errno.EINVAL, "this filesystem would take the name for another; rename it")
    return ObjectStore(filesystem), path.strip("/")


def _key_in(rest: str) -> str:
    return rest.strip("/").partition("/")[2]


def _installed(scheme: str, url: str) -> tuple[AbstractFileSystem, str]:
    try:
        kind = fsspec.get_filesystem_class(scheme)
    except ImportError as missing:
        raise file_error(UnimplementedError, url, str(missing)) from missing
    except ValueError:
        reason = f"no filesystem has the scheme {scheme!r}; see tf.io.gfile.register_filesystem"
        raise file_error(UnimplementedError, url, reason) from None
    # Only in a filesystem that lies on another, as an archive does, is "::" no part of a name.
    if {"fo", "target_protocol"} & signature_of(kind.__init__).parameters.keys():
        filesystem, path = fsspec.url_to_fs(url)
        return filesystem, path
    return kind(**kind._get_kwargs_from_urls(url)), kind._strip_protocol(url)
