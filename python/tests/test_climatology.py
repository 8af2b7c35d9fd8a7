"""Series, normals and trends give the rows, notes and figures of their commands."""

import gzip
import shlex
from datetime import timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas
import pyarrow.parquet
import pytest
import xarray
from support import AIRPORT, PROJECT, VALLEY, run_command

import daybook

HOURS = f"series air_temp --station {AIRPORT} --by hour --units us --tz"
CLIMATE_CALLS = {
    f"series tmax,prcp --station {VALLEY}": lambda repo, **more: repo.series(
        ["tmax", "prcp"], station=VALLEY, **more
    ),
    f"{HOURS} America/Chicago": lambda repo, **more: repo.series(
        "air_temp", station=AIRPORT, by="hour", units="us", tz=ZoneInfo("America/Chicago"), **more
    ),
    f"{HOURS} -06:00": lambda repo, **more: repo.series(
        "air_temp", station=AIRPORT, by="hour", units="us", tz=timezone(timedelta(hours=-6)), **more
    ),
    "series tmax --by year --min-months 1 --max-gap 2 --include-flagged": lambda repo, **more: (
        repo.series("tmax", by="year", min_months=1, max_gap=2, include_flagged=True, **more)
    ),
    "normals tmax --to 2024 --min-years 1 --stat sum": lambda repo, **more: repo.normals(
        "tmax", to=2024, min_years=1, stat="sum", **more
    ),
    "series tmax --by month --at-least 50F --title Mild": lambda repo, **more: repo.series(
        "tmax", by="month", at_least="50F", title="Mild", **more
    ),
    "series heating_degree_days --by month --base 15.5 --input tmean=tmax": lambda repo, **more: (
        repo.series("heating_degree_days", by="month", base=15.5, input={"tmean": "tmax"}, **more)
    ),
    "series tmean --by month --regional-mean --anomaly 2023-2024 --min-years 1 --stripes": (
        lambda repo, **more: repo.series(
            "tmean",
            by="month",
            regional_mean=True,
            anomaly=(2023, 2024),
            min_years=1,
            stripes=True,
            **more,
        )
    ),
    f"records tmax --station {VALLEY} --day 01-17 --year 2023": lambda repo, **more: repo.records(
        "tmax", station=VALLEY, day="01-17", year=2023, **more
    ),
}


def assert_matches_command(results, line):
    process = run_command(
        "-C", "weather", *shlex.split(line), "-o", "x.parquet", "--plot", "theirs.svg"
    )
    theirs = pyarrow.parquet.read_table("x.parquet")
    assert theirs.num_rows > 0 and results.to_arrow().to_pylist() == theirs.to_pylist()
    assert results.notes == [x for x in process.stderr.splitlines() if not x.startswith("Wrote")]
    assert results.plot().svg() == Path("ours.svg").read_text() == Path("theirs.svg").read_text()


@pytest.mark.parametrize("line", CLIMATE_CALLS)
def test_climate_result_matches_command(repo, line):
    assert_matches_command(CLIMATE_CALLS[line](repo, plot="ours.svg"), line)


def test_trend_and_map_match_command():
    days = pandas.date_range("2000-01-01", "2003-12-31")
    frame = pandas.DataFrame({"day": days, "station": "ROOF", "value": (days.year - 2000) * 0.5})
    repo = daybook.init("weather")
    repo.import_table("warmth", frame, key="station", date_column="day")
    trends = repo.trend("warmth", min_years=3, plot="ours.svg", map="ours.html")
    assert_matches_command(trends, "trend warmth --min-years 3 --map theirs.html")
    assert Path("ours.html").read_text() == Path("theirs.html").read_text()


def test_rankings_variables_and_citation_match_commands(repo):
    for line, results in {
        "variables": repo.variables(),
        f"top air_temp --station {AIRPORT} --tz -6 --units us": repo.top(
            "air_temp", station=AIRPORT, tz="-6", units="us"
        ),
        "rainiest --near 0,0 --radius 20000": repo.rainiest(near=(0, 0), radius=20000),
    }.items():
        run_command("-C", "weather", *shlex.split(line), "-o", "x.parquet")
        assert results.to_arrow().to_pylist() == pyarrow.parquet.read_table("x.parquet").to_pylist()
    assert repo.cite(bibtex=True) + "\n" == run_command("-C", "weather", "cite", "--bibtex").stdout


def test_dataset_has_coordinates_times_units_and_revision(repo):
    results = repo.series(["tmax", "prcp"], by="month")
    dataset, frame = results.to_xarray(), results.to_pandas()
    assert dataset.attrs["revision"] == results.revision
    assert (dataset.tmax.units, dataset.tmax.standard_name) == ("degC", "air_temperature")
    assert dataset.prcp.units == "mm"
    for row in frame.itertuples():
        cell = dataset.sel(station=row.station, time=row.time)
        assert [cell.prcp.item(), cell.tmax_count] == pytest.approx(
            [row.prcp, row.tmax_count], nan_ok=True
        )
    [station] = repo.stations(station=VALLEY).to_arrow().to_pylist()
    cell = dataset.sel(station=VALLEY)
    assert (cell.lat, cell.lon) == (station["latitude"], station["longitude"])
    assert cell.station_name == station["name"]

    results.write("ours.nc")
    run_command("-C", "weather", "series", "tmax,prcp", "--by", "month", "-o", "theirs.nc")
    assert Path("ours.nc").read_bytes() == Path("theirs.nc").read_bytes()
    xarray.testing.assert_identical(xarray.load_dataset("theirs.nc"), dataset)

    hours = repo.series("air_temp", station=AIRPORT, by="hour", tz="America/Chicago")
    times = hours.to_pandas().time.dt.tz_convert(None)
    assert list(hours.to_xarray().indexes["time"]) == list(times)


def test_invalid_options_are_rejected(repo):
    for options in ({"by": "week"}, {"tz": "Mars"}, {"min_hours": 25}, {"plot": "x.gif"}):
        with pytest.raises(daybook.UsageError):
            repo.series("air_temp", station=AIRPORT, **options)
    with pytest.raises(TypeError, match="stations"):
        repo.series("air_temp", stations=AIRPORT)


def test_manual_leads_from_a_city_to_a_plot_in_three_commands(server, monkeypatch, tmp_path):
    monkeypatch.setenv("DAYBOOK_CACHE_DIR", str(tmp_path / "cache"))
    station = "USC00044997"
    server.put("ghcnd-stations.txt", f"{station}  37.0000 -121.0000  100.0 CA {'LIVERMORE':44}\n")
    server.put("ghcnd-inventory.txt", f"{station}  37.0000 -121.0000 TMAX 1903 2025\n")
    server.put("ghcnd-countries.txt", "US United States\n")
    rows = (
        f"{station},{day:%Y%m%d},{element},{base + 2 * (day.year - 2000)},,,C,\n"
        for day in pandas.date_range("2000-01-01", "2009-12-31")
        for element, base in (("TMAX", 200), ("TMIN", 100))
    )
    (server.directory / "by_station").mkdir()
    (server.directory / f"by_station/{station}.csv.gz").write_bytes(
        gzip.compress("".join(rows).encode())
    )

    section = (PROJECT / "README.md").read_text().split("## How much has a city warmed?")[1]
    block = section.split("```")[1]
    search, download, plot = (shlex.split(line)[1:] for line in block.splitlines()[1:])
    assert station in run_command(*search, "--source", server.url).stdout
    run_command(*download, "--source", server.url)
    run_command(*(argument.replace(".png", ".svg") for argument in plot))
    svg = Path("warming.svg").read_text()
    assert "LIVERMORE" in svg and "+2.000 ± 0.000 °C per decade" in svg
