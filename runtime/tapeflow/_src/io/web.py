"""Files on HTTP servers, for reading.

fsspec's own client needs aiohttp, and reports a server's failure as a missing file.
"""

import errno
import re
import shutil
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPResponse
from typing import BinaryIO, NoReturn, cast

from tapeflow._src.io.blocks import cached_reader
from tapeflow._src.io.storage import FileStatistics, Storage

_TIMEOUT_SECONDS = 60
_ERRNO_OF_STATUS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}


def _only_reads(*arguments: object, **options: object) -> NoReturn:
    raise NotImplementedError("over HTTP, files can only be read, one by one")


class WebStorage(Storage):
    open_writer = entries = make_directories = remove_file = remove_tree = move = _only_reads

    def stat(self, path: str) -> FileStatistics:
        with _get(path, 0, 1) as response:  # A signed address refuses HEAD.
            size = _size(response)
            if size is None:
                size = sum(map(len, iter(lambda: response.read(1 << 20), b"")))
            modified = response.headers["Last-Modified"]
        seconds = int(parsedate_to_datetime(modified).timestamp()) if modified else 0
        return FileStatistics(size, seconds * 10**9, is_directory=False)

    def open_reader(self, path: str) -> BinaryIO:
        with _get(path, 0, 1) as first:
            if first.status == HTTPStatus.OK:
                return _downloaded(first)
            size, version = _size(first), _version(first)
        if size is None:
            raise OSError(errno.EIO, "the server does not tell the file's size")

        def fetch(start: int, end: int) -> bytes:
            with _get(path, start, end) as response:
                if _version(response) != version:
                    raise OSError(errno.ESTALE, "the file has changed since it was opened")
                if not response.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
                    raise OSError(errno.EIO, "the server sent another part of the file")
                return response.read(end - start)

        return cached_reader(size, fetch)


def _get(address: str, start: int, end: int) -> HTTPResponse:
    escaped = urllib.parse.quote(address, safe="%/:?#[]@!$&'()*+,;=")  # Spaces and accents.
    request = urllib.request.Request(escaped, headers={"Range": f"bytes={start}-{end - 1}"})
    try:
        return cast("HTTPResponse", urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS))
    except urllib.error.HTTPError as refusal:
        if refusal.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and start == 0:
            return cast("HTTPResponse", refusal)  # The file is empty.
        refusal.close()
        code = _ERRNO_OF_STATUS.get(refusal.code, errno.EIO)
        raise OSError(code, f"the server answers {refusal.code} {refusal.reason}") from None


def _size(response: HTTPResponse) -> int | None:
    if response.status == HTTPStatus.OK:
        return response.length
    if response.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
        return 0
    total = re.search(r"/(\d+)$", response.headers.get("Content-Range", ""))
    return int(total[1]) if total else None


def _version(response: HTTPResponse) -> tuple[object, ...]:
    return _size(response), response.headers["ETag"], response.headers["Last-Modified"]


def _downloaded(response: HTTPResponse) -> BinaryIO:
    """A server that knows no ranges sends everything, which waits on disk rather than in memory."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        shutil.copyfileobj(response, file)
        if response.length:
            raise OSError(errno.EIO, f"the connection ended {response.length} bytes early")
        file.seek(0)
    except BaseException:
        file.close()
        raise
    return cast("BinaryIO", file)
