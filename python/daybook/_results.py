"""The result of a read."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

from daybook import _arguments as convert
from daybook import _daybook
from daybook._arguments import Location
from daybook.errors import warn

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

_PREVIEW_ROWS = 10


class Results:
    """Rows of one revision, in real units, computed lazily.

    They can be read any number of times, and later writes do not change them. DuckDB, Polars and
    pyarrow take them as they are, through Arrow's C stream interface:

        rain = repo.history("prcp")
        duckdb.sql("SELECT station, max(value) FROM rain GROUP BY station")
    """

    def __init__(self, rows: _daybook.Rows) -> None:
        self._rows = rows

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return self._rows.columns

    @property
    def units(self) -> dict[str, str]:
        """The unit of each column that has one."""
        return self._rows.units

    @property
    def revision(self) -> str | None:
        """The id of the revision that was read, unless the rows are from files or from several."""
        return self._rows.revision

    @property
    def notes(self) -> list[str]:
        """The notes that the command prints with the rows, such as which country a name matched."""
        return self._rows.notes + self._rows.warnings

    def head(self, n: int = _PREVIEW_ROWS) -> Results:
        """The first `n` rows."""
        return Results(self._rows.head(n))

    def to_arrow(self) -> pyarrow.Table:
        """All rows, with the units and the revision as metadata."""
        return import_library("pyarrow").table(Results(self._rows.collect()))

    def to_pandas(self) -> pandas.DataFrame:
        """All rows, with dates as `datetime64`, and `units` and `revision` in its `attrs`."""
        import_library("pandas")
        frame: pandas.DataFrame = self.to_arrow().to_pandas(date_as_object=False)
        frame.attrs.update(units=self.units, revision=self.revision)
        return frame

    def to_polars(self) -> polars.DataFrame:
        """All rows. This does not need pyarrow."""
        frame: polars.DataFrame = import_library("polars").DataFrame(Results(self._rows.collect()))
        return frame

    def batches(self) -> Iterator[pyarrow.RecordBatch]:
        """The rows in batches, for a result that need not fit in memory."""
        arrow, cursor = import_library("pyarrow"), self._rows.create_cursor()
        while (batch := cursor.next()) is not None:
            yield from arrow.RecordBatchReader.from_stream(Results(batch))

    def write(
        self,
        path: Location,
        format: Literal["table", "csv", "json", "parquet"] | None = None,
        *,
        verbatim: bool = False,
    ) -> int:
        """Streams the rows to a file, which is written atomically, and counts them.

        `format` defaults to that of the file's extension. Unless `verbatim`, CSV gets an
        apostrophe before text that a spreadsheet would run as a formula.
        """
        row_count, formula_count = self._rows.write(convert.to_location(path), format, verbatim)
        if formula_count:
            cells = "cells that a spreadsheet would run as formulas"
            warn([f"{cells} got an apostrophe: {formula_count}"])
        return row_count

    def __arrow_c_schema__(self) -> object:
        """The columns, for Arrow's PyCapsule interface."""
        return self._rows.export_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """A new stream of all rows. As the interface allows, the reader does any casting."""
        return self._rows.export_stream()

    def __repr__(self) -> str:
        from shutil import get_terminal_size

        first = self._rows.head(_PREVIEW_ROWS + 1)
        count = first.row_count if (first.row_count or 0) <= _PREVIEW_ROWS else self._rows.row_count
        table = first.head(_PREVIEW_ROWS).format_table(get_terminal_size((120, 0)).columns)
        total = "more rows follow" if count is None else f"{count:,} row{'s' * (count != 1)}"
        source = f", of revision {self.revision[:12]}" if self.revision else ""
        return "\n".join([f"{table}({total}{source})", *self.notes])


def create_results(rows: _daybook.Rows) -> Results:
    """Wraps `rows`, and issues their warnings."""
    warn(rows.warnings)
    return Results(rows)


def import_library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        error.add_note(f"Daybook needs it only for this call: pip install {name}")
        raise
