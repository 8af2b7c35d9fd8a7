"""Serving a repository to browsers and HTTP clients."""

from __future__ import annotations

from typing import Self

from daybook import _arguments as convert
from daybook import _daybook
from daybook._arguments import Names, Size
from daybook._calls import RepositoryBase
from daybook.errors import UsageError, warn

# A server runs until `close`, even if the caller keeps no reference to it.
_running_servers: set[_daybook.Server] = set()


class Server:
    """A running server. It stops on `close`, at the end of a `with` block, or with the process."""

    def __init__(self, server: _daybook.Server) -> None:
        self._server = server
        _running_servers.add(server)

    @property
    def url(self) -> str:
        """Its address, such as `http://127.0.0.1:8420/`."""
        return self._server.url

    def close(self) -> None:
        """Cancels the running requests, and closes the port."""
        _running_servers.discard(self._server)
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<daybook.Server at {self.url}>"


class ServerMethods(RepositoryBase):
    def serve(
        self,
        *,
        bind: str = "127.0.0.1",
        port: int = 8420,
        allow_host: Names = (),
        timeout: float = 60,
        memory: Size | None = None,
        concurrency: int = 8,
    ) -> Server:
        """Serves pages, the HTTP API and `clone` from background threads, and returns at once.

        Args:
            bind, port: Where to listen. Port 0 picks a free one.
            allow_host: Host names to accept, besides `localhost` and IP addresses.
            timeout, memory: The seconds and the memory that one request may use.
            concurrency: The number of requests that run at once.
        """
        if self._handle.pinned_revision is not None:
            raise UsageError("a server publishes every revision: open the repository without at")
        arguments = {
            "bind": bind,
            "port": port,
            "allow_host": convert.to_names("allow_host", allow_host) if allow_host else [],
            "timeout": timeout,
            "memory": None if memory is None else convert.format_size(memory),
            "concurrency": concurrency,
        }
        server = _daybook.serve(self._handle, arguments)
        warn([server.exposure_warning] if server.exposure_warning else [])
        return Server(server)
