"""The added hourly tables, and one site across its ids."""

import pytest
from support import EXAMPLES, read_column

import daybook

AIRPORT, SUCCESSOR = "99000299999", "XAI0000XAAP"


def test_variables_select_tables_and_report_names_the_rest(tmp_path):
    repo = daybook.init(tmp_path / "repo")
    imported = repo.import_isd(EXAMPLES / "isd", variables="core")
    assert "wind_direction" in imported.unstored_variables
    assert "wind_direction" not in imported.tables
    imported = repo.import_isd(EXAMPLES / "isd", variables=["core", "wind_direction"])
    assert imported.tables["wind_direction"].added == 28
    with pytest.raises(daybook.UsageError, match="variables"):
        repo.import_ghcn(EXAMPLES / "ghcn", variables="all")


def test_relative_humidity_is_read_like_a_stored_table(repo):
    rows = repo.show("relative_humidity", "2024-07-01", station=AIRPORT)
    assert read_column(rows, "hour1") == [84.0]


def test_stations_are_found_by_code_and_state(repo):
    assert read_column(repo.stations(code="XAAP"), "station") == [AIRPORT]
    assert read_column(repo.stations(near="XAAP", n=1), "station") == [AIRPORT]
    assert read_column(repo.stations(state="IL"), "station") == []


def test_splice_continues_isd_station_with_its_successor(repo):
    repo.import_ghcnh(EXAMPLES / "ghcnh")
    series = repo.series("air_temp", station=AIRPORT, splice=True, by="month")
    sources = read_column(series, "source_station")
    assert (sources[0], sources[1], sources[-1]) == (AIRPORT, None, SUCCESSOR)
