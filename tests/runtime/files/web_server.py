"""An HTTP server on loopback that serves a directory, and can misbehave."""

import contextlib
import http.server
import re
import threading
import urllib.parse
import zlib


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        path = server.directory / urllib.parse.unquote(self.path.partition("?")[0][1:])
        fault = server.faults.pop(0) if server.faults else None
        if isinstance(fault, int) or not path.is_file():
            return self.send_error(fault or 404)
        whole = body = path.read_bytes()
        start, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        server.starts.append(start)
        if not server.knows_ranges:
            self.send_response(200)
        elif start >= len(whole):
            return self.send_error(416)
        else:
            start = 0 if fault == "other part" else start
            body = whole[start : last + 1]
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {start}-{last}/{len(whole)}")
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", f'"{zlib.crc32(whole)}"')
        self.send_header("Last-Modified", "Thu, 01 Jan 1970 00:00:05 GMT")
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)
        return None

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(directory):
    """`faults` holds, for each coming request, None, a status, "cut" or "other part"."""
    with http.server.HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.directory, server.faults, server.starts = directory, [], []
        server.knows_ranges = True
        server.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
