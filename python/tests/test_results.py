"""Results reach other libraries whole, as often as they are read."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import duckdb
import pandas
import polars
import pyarrow
import pytest
from support import AIRPORT, VALLEY, WET_DAY, read_column, run_command

import daybook

ENDLESS = "SELECT a.value FROM history_prcp a, history_tmax b, history_tmin c, history_prcp d"


def test_duckdb_reads_results_repeatedly(repo):
    rain = repo.history("prcp")
    count = rain.to_arrow().num_rows
    for _ in range(2):
        assert duckdb.sql("SELECT count(*), max(value) FROM rain").fetchall() == [(count, 386.0)]
    clustered = "SELECT count(*) FROM rain a JOIN rain b USING (station, commit_date)"
    assert duckdb.sql(clustered).fetchall() == [(count,)]


@pytest.mark.parametrize("to", [2024, 1900])
def test_every_library_reads_same_rows_and_empty_results(repo, to):
    results = repo.history("air_temp", station=AIRPORT, to=to)
    table = results.to_arrow()
    assert table.num_rows == (7 if to == 2024 else 0) and table.column_names == results.columns
    assert pyarrow.table(results).equals(table) and pyarrow.schema(results) == table.schema
    assert pyarrow.Table.from_batches(results.batches(), table.schema).equals(table)
    for frame in (polars.DataFrame(results), results.to_polars()):
        assert frame.columns == results.columns and frame.to_dicts() == table.to_pylist()
    assert list(results.to_pandas()["max"]) == table["max"].to_pylist()


def test_coalescing_preserves_batch_order():
    # A batch holds fewer of one station's days where each is among many other rows.
    repo, days = daybook.init(), pandas.date_range("2000-01-01", periods=3200)
    rows = [(day, id, at) for at, day in enumerate(days) for id in range(1 if at < 2000 else 1024)]
    frame = pandas.DataFrame(rows, columns=["day", "id", "value"])
    repo.import_table("t", frame, key="id", date_column="day")
    # The station index would give large batches.
    [index_file] = Path(".daybook").glob("*.index")
    assert repo.status().index_size == index_file.stat().st_size
    index_file.unlink()
    history = repo.history("t", station="0")
    streamed, gathered = pyarrow.table(history), history.to_arrow()
    assert gathered == streamed and gathered["value"].to_pylist() == list(range(len(days)))
    assert 1 < len(gathered.to_batches()) < len(streamed.to_batches())


def test_conversion_preserves_units_and_revision(repo):
    rain, revision = repo.history("prcp", columns="value"), repo.status().revision
    assert (rain.units, rain.revision) == ({"value": "mm"}, revision)
    assert rain.to_arrow().schema.metadata[b"daybook.revision"] == revision.encode()
    frame = rain.to_pandas()
    assert frame.attrs == {"units": {"value": "mm"}, "revision": revision}
    assert frame["commit_date"].dt.year.min() == 2023


def test_results_keep_their_revision_and_day(repo):
    repo.checkout(WET_DAY)
    reads = [repo.show("prcp", station=VALLEY), repo.history("prcp"), repo.changes()]
    before = [results.to_arrow() for results in reads]
    repo.correct("prcp", station=VALLEY, day=WET_DAY, scale=0.1, message="Slipped")
    repo.checkout("latest")
    repo.gc()
    assert [results.to_arrow() for results in reads] == before


def test_query_restart_fails_after_branch_moves(repo):
    rain = repo.sql(f"SELECT value FROM prcp AS OF '{WET_DAY}@main'")
    assert 386.0 in read_column(rain, "value")
    repo.correct("prcp", station=VALLEY, day=WET_DAY, scale=0.1, message="Slipped")
    with pytest.raises(daybook.RefusedError, match="run it again"):
        rain.to_arrow()


def test_results_are_lazy(repo):
    endless = repo.sql(ENDLESS)  # Some 17,000 million rows.
    assert endless.head(3).to_arrow().num_rows == 3
    assert "more rows follow" in repr(endless)
    assert next(endless.batches()).num_rows > 0
    assert duckdb.sql("SELECT count(*) FROM (FROM endless LIMIT 5)").fetchall() == [(5,)]


def test_previewing_results_consumes_no_rows(repo):
    whole, rain = repo.history("prcp").to_arrow(), repo.history("prcp")
    for n in (0, 5, 10**6):
        assert rain.head(n).to_arrow() == whole.slice(0, n)
    assert rain.to_arrow() == whole


def test_repr_matches_command_table(repo):
    shown = repr(repo.show("prcp", WET_DAY, columns="value"))
    table = run_command("-C", "weather", "show", "prcp", WET_DAY, "--columns", "value").stdout
    assert shown == f"{table}(4 rows, of revision {repo.status().revision[:12]})"


def test_write_matches_command_and_escapes_formulas(repo):
    assert repo.show("prcp", WET_DAY).write("rain.csv") == 4
    theirs = run_command("-C", "weather", "show", "prcp", WET_DAY, "-r", "csv").stdout
    assert Path("rain.csv").read_text() == theirs
    formula = repo.sql("SELECT '=A1' AS text")
    with pytest.warns(daybook.DaybookWarning, match="apostrophe"):
        formula.write("safe", "csv")
    formula.write("raw.csv", verbatim=True)
    assert [Path(f).read_text() for f in ("safe", "raw.csv")] == ["text\n'=A1\n", "text\n=A1\n"]
    with pytest.raises(daybook.UsageError, match="names no format"):
        formula.write("rain.xlsx")


def test_mid_stream_error_is_not_end_of_stream(repo):
    texts = ["1"] * 30_000 + ["x\0y"]
    days = [date(2024, 1, 1)] * (len(texts) - 1) + [date(2024, 1, 2)]
    frame = pandas.DataFrame({"id": range(len(texts)), "text": texts, "day": days})
    repo.import_table("notes", frame, key="id", date_column="day")
    numbers = repo.sql("SELECT CAST(text AS INT) FROM history_notes")
    for read in (numbers.to_arrow, numbers.to_polars, lambda: list(numbers.batches())):
        with pytest.raises(daybook.QueryError, match="Cannot cast"):
            read()
    with pytest.raises(pyarrow.ArrowInvalid, match="Cannot cast"):
        pyarrow.table(numbers)
    with pytest.raises(daybook.QueryError):
        numbers.write("numbers.csv")
    assert not Path("numbers.csv").exists()


def test_threads_share_a_repository_and_its_results(repo):
    rain = repo.history("prcp")
    reads = [rain.to_arrow, lambda: repo.top("prcp").to_arrow()]
    with ThreadPoolExecutor(4) as pool:
        tables = list(pool.map(lambda read: read(), reads * 8))
    assert tables == [read() for read in reads] * 8
    assert read_column(rain, "value")


def test_optional_libraries_are_imported_lazily(repo):
    script = """
import sys
sys.modules["pyarrow"] = None
import daybook
rain = daybook.open("weather").history("prcp")
print(rain)
assert not {"numpy", "pandas", "polars", "dask", "apache_beam"} & sys.modules.keys()
assert rain.to_polars()["value"].max() == 386.0
rain.to_arrow()
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "commit_date" in process.stdout and "pip install pyarrow" in process.stderr, (
        process.stderr
    )
