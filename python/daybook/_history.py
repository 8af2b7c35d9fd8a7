"""The result of `history`, which can also be read in parts."""

from __future__ import annotations

from datetime import date
from typing import TYPE_CHECKING

from daybook import _daybook, cluster
from daybook._calls import Request, call
from daybook._results import Results
from daybook.errors import ClusterError, UsageError, warn

if TYPE_CHECKING:
    import dask.dataframe


class History(Results):
    """A daily table's rows on some days, oldest first."""

    def __init__(self, handle: _daybook.Handle, address: str, request: Request) -> None:
        super().__init__(call("history", {}, handle, **request))
        warn(self._rows.warnings)
        self._handle, self._address, self._request = handle, address, request

    def to_dask(self, partition_rows: int = 500_000) -> dask.dataframe.DataFrame:
        """A lazy frame, indexed by `commit_date`, with whole days in each partition.

        Its divisions are known. Workers open the repository by its directory or address, and read
        the revision that this result has.
        """
        from urllib.parse import urlsplit

        if partition_rows < 1:
            raise UsageError("partition_rows must be at least 1")
        location, parts = self._handle.location, urlsplit(self._address)
        if parts.scheme in ("http", "https") and (parts.username or parts.query):
            cause = "has a password or a query, and tasks carry no credentials to workers"
            raise ClusterError(f"{location} {cause}")
        with cluster.require_extra("dask"):
            from daybook.cluster._frames import create_frame
        pinned = self._handle.at(self.revision) if self.revision else self._handle
        arguments = {"history": self._request, "partition_rows": partition_rows}
        partitions = call("partition_history", arguments, pinned)
        spans = [
            (date.fromisoformat(first), date.fromisoformat(last)) for first, last in partitions
        ]
        table, stations = self._request["table"], self._request.get("stations", [])
        return create_frame(self, location, table, stations, spans)
