"""An S3 server on loopback that keeps one bucket in a directory, and counts its requests."""

import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any


class BucketServer(ThreadingHTTPServer):
    """Has ranges and conditional writes, but no listings and no multipart uploads."""

    def __init__(self, directory: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.directory = directory
        self.requests: list[str] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: BucketServer

    def _get_file(self) -> Path:
        return self.server.directory.joinpath(*self.path.partition("?")[0].split("/")[2:])

    def _get_etag(self) -> str | None:
        file = self._get_file()
        return f'"{hashlib.sha1(file.read_bytes()).hexdigest()}"' if file.is_file() else None

    def _respond(self, status: int, body: bytes = b"", content_range: str | None = None) -> None:
        self.server.requests.append(f"{self.command} {self.path}")
        self.send_response(status)
        self.send_header("ETag", self._get_etag() or '""')
        self.send_header("Last-Modified", self.date_time_string(0))
        self.send_header("Content-Length", str(len(body)))
        if content_range:
            self.send_header("Content-Range", content_range)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        file = self._get_file()
        if "list-type=" in self.path:
            self._respond(200, b"<ListBucketResult></ListBucketResult>")
        elif not file.is_file():
            self._respond(404)
        elif match := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            body = file.read_bytes()[int(match[1]) : int(match[2]) + 1]
            self._respond(206, body, f"bytes {match[1]}-{match[2]}/{file.stat().st_size}")
        else:
            self._respond(200, file.read_bytes())

    def do_PUT(self) -> None:
        body, etag = self.rfile.read(int(self.headers["Content-Length"])), self._get_etag()
        if self.headers.get("If-Match", etag) != etag or (etag and "If-None-Match" in self.headers):
            self._respond(412)
        else:
            self._get_file().write_bytes(body)
            self._respond(200)

    def do_DELETE(self) -> None:
        self._get_file().unlink(missing_ok=True)
        self._respond(204)

    def log_message(self, *_: Any) -> None:
        pass
