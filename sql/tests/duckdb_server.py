"""Runs SQL in DuckDB: one JSON string per input line, and one JSON result per output line."""

import datetime
import decimal
import json
import sys

import duckdb

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


def encode_cell(value: object) -> object:
    """Returns null, or a type tag and a string. A date is encoded as its midnight."""
    if value is None:
        return None
    if isinstance(value, bool):
        return ["text", str(value).lower()]
    if isinstance(value, int | float | decimal.Decimal):
        return ["number", str(value)]
    if isinstance(value, datetime.date):
        time = datetime.datetime.fromisoformat(value.isoformat()).replace(tzinfo=datetime.UTC)
        return ["time", str((time - EPOCH) // datetime.timedelta(microseconds=1))]
    return ["text", str(value)]


def main() -> None:
    database = duckdb.connect(config={"threads": 1})
    for line in sys.stdin:
        result: dict[str, object]
        try:
            rows = database.execute(json.loads(line)).fetchall()
            result = {"Ok": [[encode_cell(value) for value in row] for row in rows]}
        except duckdb.Error as error:
            result = {"Err": str(error)}
        print(json.dumps(result), flush=True)


main()
