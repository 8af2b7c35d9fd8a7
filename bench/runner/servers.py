"""Web servers on loopback."""

import socket
import socketserver
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

_NGINX_CONFIG = """daemon off; master_process off; pid pid; events {{}}
http {{ access_log off; sendfile on; server {{ listen 127.0.0.1:{port}; root "{root}"; }} }}"""


@contextmanager
def start_server(server_type: str, root: Path, temp_directory: Path) -> Iterator[int]:
    """Serves `root` with `nginx` or Python's `http.server`, and yields the port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", str(root), str(port)]
    if server_type == "nginx":
        (temp_directory / "nginx.conf").write_text(_NGINX_CONFIG.format(port=port, root=root))
        command = ["nginx", "-p", str(temp_directory), "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not _is_listening(port):
                time.sleep(0.05)
            yield port
        finally:
            server.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def copyfile(self, source: Any, _: Any) -> None:
        # A probe closes its connection after the headers.
        with suppress(ConnectionError):
            self.connection.sendfile(source)

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def serve_from_thread(directory: Path) -> Iterator[str]:
    """Serves `directory` from this process, and yields its URL."""
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(_Handler, directory=str(directory))
    ) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class CountingProxy(socketserver.ThreadingTCPServer):
    """A TCP proxy for a loopback server that counts requests and response bytes."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), _ProxyHandler)
        self.port = port
        self.latency = 0.0
        self.response_sizes: list[int] = []
        self.request_counts: list[int] = []
        self.url = f"http://127.0.0.1:{self.server_address[1]}/"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def record_request(self, data: bytes) -> None:
        self.request_counts.append(data.count(b"GET "))
        time.sleep(self.latency)

    def reset(self) -> None:
        self.response_sizes.clear()
        self.request_counts.clear()


class _ProxyHandler(socketserver.BaseRequestHandler):
    server: CountingProxy

    def handle(self) -> None:
        proxy = self.server
        with socket.create_connection(("127.0.0.1", proxy.port)) as server:
            # Nagle's algorithm would hold a response's body for 40 ms after its headers.
            for connection in (server, self.request):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            upstream_args = (self.request, server, proxy.record_request)
            threading.Thread(target=_forward_stream, args=upstream_args, daemon=True).start()
            _forward_stream(
                server, self.request, lambda data: proxy.response_sizes.append(len(data))
            )


def _forward_stream(
    source: socket.socket, target: socket.socket, on_data: Callable[[bytes], None]
) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            on_data(data)
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
