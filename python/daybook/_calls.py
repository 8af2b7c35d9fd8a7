"""Converts a function's arguments to a request, and passes it to the native module.

A function passes its `locals()`, so its signature is the only declaration of an option. An argument
that has no entry in the tables here keeps its name and its value.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import partial
from typing import Any

from daybook import _arguments as convert
from daybook import _daybook, cluster

Request = dict[str, Any]

# These select the repository or the output, or are passed beside the request.
_EXCLUDED = frozenset({"self", "at", "plot", "client", "data", "fixes"})
_FIELD_NAMES = {
    "from_": "from",
    "n": "limit",
    "out": "output_directory",
    "start": "revision",
    "station": "stations",
    "where": "filter",
}


def create_request(arguments: Mapping[str, Any]) -> Request:
    """Omits each argument that is None, so that its default applies."""
    return {
        _FIELD_NAMES.get(name, name): _CONVERTERS[name](value) if name in _CONVERTERS else value
        for name, value in arguments.items()
        if value is not None and name not in _EXCLUDED
    }


def call(
    operation: str,
    arguments: Mapping[str, Any],
    handle: _daybook.Handle | None = None,
    **fields: object,
) -> Any:
    """Runs `operation`. `fields` are already converted, and replace arguments of the same name."""
    request = create_request({k: v for k, v in arguments.items() if k not in fields}) | fields
    data = arguments.get("data", arguments.get("fixes"))
    data = None if data is None else convert.to_table_data(data)
    return _daybook.call(operation, request, handle, cluster.engine(arguments.get("client")), data)


class RepositoryBase:
    """The state that each group of `Repository` methods uses."""

    _handle: _daybook.Handle
    _address: str

    def _get_handle(self, at: convert.Revision | None) -> _daybook.Handle:
        return self._handle if at is None else self._handle.at(convert.format_revision(at))

    def _call(self, operation: str, arguments: Mapping[str, Any], **fields: object) -> Any:
        return call(operation, arguments, self._get_handle(arguments.get("at")), **fields)


_CONVERTERS: dict[str, Callable[[Any], object]] = {
    **{name: partial(convert.to_names, name) for name in ("station", "columns", "tables", "key")},
    **dict.fromkeys(("day", "date", "old", "new", "from_", "to", "keep_since"), convert.format_day),
    **dict.fromkeys(("revision", "other", "start", "revision_time"), convert.format_revision),
    **dict.fromkeys(("scale", "offset"), convert.format_value),
    **dict.fromkeys(("input_pattern", "output_dir", "output_template"), convert.to_location),
    **dict.fromkeys(("out", "map", "path"), lambda path: os.fsencode(convert.to_location(path))),
    **dict.fromkeys(("options", "sampling", "conditions"), create_request),
    "known_after": lambda delay: (
        f"{delay / timedelta(hours=1)}h" if isinstance(delay, timedelta) else delay
    ),
    **{name: partial(convert.to_names, name) for name in ("header", "na")},
    "date_column": lambda names: ",".join(convert.to_names("date_column", names)),
    "memory": convert.format_size,
    "near": lambda near: near if isinstance(near, str) else ",".join(map(str, near)),
    "paths": convert.to_paths,
    "remote": convert.to_remote,
    "scan": partial(convert.to_paths, allow_credentials=True),
    "set": lambda values: [(name, convert.format_value(value)) for name, value in values.items()],
    "shared": convert.to_location,
    "trace": lambda codes: [(name, convert.format_value(code)) for name, code in codes.items()],
    "unit": lambda units: list(units.items()),
    "types": lambda types: list(types.items()),
    "tz": convert.format_time_zone,
    "url": partial(convert.to_location, allow_credentials=True),
    "variables": partial(convert.to_names, "variables"),
    "years": convert.format_years,
}
