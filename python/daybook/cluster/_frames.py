"""A history as a Dask data frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import dask.dataframe
import pandas
import pyarrow

import daybook

_INDEX = "commit_date"


@dataclass(frozen=True)
class PartitionReader:
    """Reads a date range of one history, on any machine that can reach its repository."""

    location: str
    revision: str | None
    table: str
    stations: list[str]
    column_names: list[str]

    def __call__(
        self, span: tuple[date, date], columns: Sequence[str] | None = None
    ) -> pandas.DataFrame:
        """Dask passes the `columns` that a computation needs, and only those are decoded."""
        selected = self.column_names if columns is None else list(columns)
        history = daybook.open(self.location, at=self.revision).history(
            self.table,
            station=self.stations or None,
            from_=span[0],
            to=span[1],
            columns=[*selected, _INDEX],
        )
        return to_indexed_frame(history.to_arrow().select([*selected, _INDEX]))


def create_frame(
    history: daybook.Results,
    location: str,
    table: str,
    stations: list[str],
    spans: list[tuple[date, date]],
) -> dask.dataframe.DataFrame:
    """Returns `history` as a data frame with one partition for each of `spans`."""
    empty = to_indexed_frame(pyarrow.schema(history).empty_table())
    reader = PartitionReader(location, history.revision, table, stations, list(empty.columns))
    result: dask.dataframe.DataFrame
    if spans:
        divisions = [
            pandas.Timestamp(day) for day in (*(first for first, _ in spans), spans[-1][1])
        ]
        result = dask.dataframe.from_map(
            reader, spans, meta=empty, divisions=tuple(divisions), label=f"daybook-{table}"
        )
    else:
        result = dask.dataframe.from_pandas(empty, npartitions=1)
    return result


def to_indexed_frame(rows: pyarrow.Table) -> pandas.DataFrame:
    # Otherwise a column would have another type in the partitions in which it has a NULL.
    nullable = {pyarrow.int64(): pandas.Int64Dtype(), pyarrow.bool_(): pandas.BooleanDtype()}
    table: pandas.DataFrame = rows.to_pandas(date_as_object=False, types_mapper=nullable.get)
    return table.set_index(_INDEX)
