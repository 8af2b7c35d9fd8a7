"""Runs Daybook's tasks on Dask or Apache Beam.

Rust plans a job, runs each task and merges the results. In Python a task is opaque bytes, which an
`Engine` sends to a worker.
"""

from __future__ import annotations

import atexit
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from daybook import _daybook
from daybook.cluster._engine import Engine
from daybook.errors import ClusterError

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["Engine", "beam", "connect", "engine"]


def engine(client: Client | Engine | None) -> Engine | None:
    """Returns the engine for a `client` argument."""
    if client is None or isinstance(client, Engine):
        return client
    with require_extra("dask"):
        from daybook.cluster._dask import Dask
    return Dask(client)


def connect(address: str) -> Engine:
    """Connects to the Dask scheduler at `address`, until the process exits."""
    _daybook.check_location(address, allow_credentials=False)
    with require_extra("dask"):
        from distributed import Client

        from daybook.cluster._dask import Dask
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    atexit.register(client.close)
    return Dask(client)


def beam(runner: str, options: Sequence[str] = ()) -> Engine:
    """Returns an engine for a Beam `runner`, with `options` such as `["--project", "mine"]`."""
    with require_extra("beam"):
        from daybook.cluster._beam import Beam
    return Beam(runner, options)


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Converts an `ImportError` to a `ClusterError` that names the `extra` to install."""
    try:
        yield
    except ImportError as error:
        hint = f"in Daybook's source directory, run: pip install '.[{extra}]'"
        raise ClusterError(f"{error}; {hint}") from error
