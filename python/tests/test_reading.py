"""Reads give what the command line gives, whichever way their arguments are written."""

import json
import pickle
import shlex
from datetime import UTC, date, datetime
from pathlib import Path

import numpy
import pandas
import pyarrow.parquet
import pytest
from support import (
    AIRPORT,
    EXAMPLES,
    VALLEY,
    WET_DAY,
    get_real_data,
    read_column,
    read_files,
    run_command,
)

import daybook

QUERY = "SELECT station, max(max) FROM history_air_temp GROUP BY 1 ORDER BY 1"
READS = {
    "tables": lambda repo: repo.tables(),
    "tables prcp": lambda repo: repo.tables("prcp"),
    "log -n 3 --to 2024-01": lambda repo: repo.log(n=3, to="2024-01"),
    "show air_temp": lambda repo: repo.show("air_temp"),
    "show stations": lambda repo: repo.show("stations"),
    f"show prcp {WET_DAY} --station {VALLEY} --columns value --at as-published": lambda repo: (
        repo.show("prcp", WET_DAY, station=VALLEY, columns="value", at="as-published")
    ),
    f"history air_temp --station {AIRPORT}": lambda repo: repo.history("air_temp", station=AIRPORT),
    "history tmax --from 2024 --to 2024-01-09": lambda repo: repo.history(
        "tmax", from_=2024, to=date(2024, 1, 9)
    ),
    "diff HEAD~1 HEAD air_temp": lambda repo: repo.diff("HEAD~1", "HEAD", "air_temp"),
    "diff HEAD~1 HEAD": lambda repo: repo.diff("HEAD~1", "HEAD"),
    "diff HEAD~1 HEAD --stat": lambda repo: repo.diff("HEAD~1", "HEAD", stat=True),
    "changes": lambda repo: repo.changes(),
    "changes main~1 --stat": lambda repo: repo.changes("main~1", stat=True),
    "changes main~2 main --tables tmin,prcp --to 2023": lambda repo: repo.changes(
        "main~2", "main", tables=["tmin", "prcp"], to=2023
    ),
    "revisions -n 2": lambda repo: repo.revisions(n=2),
    "tag": lambda repo: repo.tags(),
    "corrections prcp": lambda repo: repo.corrections("prcp"),
    f"blame prcp --day {WET_DAY} --station {VALLEY}": lambda repo: repo.blame(
        "prcp", day=WET_DAY, station=VALLEY
    ),
    "top tmin --lowest --per-station -n 3": lambda repo: repo.top(
        "tmin", lowest=True, per_station=True, n=3
    ),
    "top air_temp --column avg": lambda repo: repo.top("air_temp", column="avg"),
    "rainiest -n 4 --country XB": lambda repo: repo.rainiest(n=4, country="XB"),
    f"rainiest -n 4 --scan '{EXAMPLES}/ghcn'": lambda _: daybook.rainiest(EXAMPLES / "ghcn", n=4),
    "stations --name harbour": lambda repo: repo.stations(name="harbour"),
    "stations --near 50,-28 -n 3 --has tmax --from 2024 --min-coverage 20": lambda repo: (
        repo.stations(near=(50, -28), n=3, has="tmax", from_=2024, min_coverage=20)
    ),
    f"stations --source '{EXAMPLES}' --archive ghcn --country XB": lambda _: daybook.stations(
        source=EXAMPLES, archive="ghcn", country="XB"
    ),
    f"sql -q '{QUERY}'": lambda repo: repo.sql(QUERY),
}


@pytest.mark.parametrize("line", READS)
def test_read_matches_command(repo, line):
    repo.correct("prcp", station=VALLEY, day=WET_DAY, scale=0.1, message="Slipped")
    run_command("-C", "weather", *shlex.split(line), "-o", "theirs.parquet")
    theirs = pyarrow.parquet.read_table("theirs.parquet")
    assert theirs.num_rows > 0
    assert READS[line](repo).to_arrow().equals(theirs)


def test_real_data_import_and_rainiest_match_command():
    files = get_real_data("ghcn/by_year/1872.csv.gz")
    run_command("-C", "theirs", "import", "ghcn", files)
    ours = daybook.init("ours")
    assert ours.import_ghcn(files).head_commit == daybook.open("theirs").status().head_commit
    ours.rainiest().write("ours.json")
    theirs = run_command("rainiest", "--scan", files, "-r", "json").stdout
    values = [
        [row["value"] for row in json.loads(x)] for x in (Path("ours.json").read_text(), theirs)
    ]
    assert values[0] == values[1] and len(values[0]) == 500


@pytest.mark.parametrize(
    "day",
    [
        date(2024, 1, 17),
        datetime(2024, 1, 17, 23, 59),
        pandas.Timestamp(WET_DAY, tz="Asia/Tokyo"),
        numpy.datetime64("2024-01-17T00:00"),
    ],
)
def test_day_accepts_every_date_type(repo, day):
    assert read_column(repo.show("prcp", day, station=VALLEY), "value") == [386.0]
    assert read_column(repo.log(from_=day, to=day), "commit_date") == [date(2024, 1, 17)]


def test_year_period_covers_all_its_days(repo):
    days = read_column(repo.log(from_=2023, to=numpy.int64(2023)), "commit_date")
    assert (days[-1], days[0]) == (date(2023, 12, 1), date(2023, 12, 31))


def test_station_accepts_any_non_empty_collection(repo):
    ids = repo.show("air_temp").to_pandas()["station"][:2]
    assert read_column(repo.show("air_temp", station=ids), "station") == list(ids)
    assert read_column(repo.show("air_temp", station=int(AIRPORT)), "station") == [AIRPORT]
    with pytest.raises(daybook.UsageError, match="station is empty"):
        repo.history("air_temp", station=ids[:0])


def test_status_returns_citable_revision(repo):
    status = repo.status()
    assert (status.first_day, status.head_day) == (date(2023, 12, 1), date(2024, 7, 7))
    assert (status.days, status.tags, status.branch) == (98, ["as-published"], "main")
    printed = run_command("-C", "weather", "status").stdout
    assert status.revision in printed and status.head_commit in printed


def test_pinned_repository_is_fixed_and_read_only(repo):
    then, time = daybook.open("weather", at="main"), datetime.now(UTC)
    repo.correct("prcp", station=VALLEY, day=WET_DAY, set={"value": 1}, message="Why")
    for old in (then, pickle.loads(pickle.dumps(then)), repo.at(time), repo.at("main~1")):
        assert read_column(old.show("prcp", WET_DAY, station=VALLEY), "value") == [386.0]
    assert read_column(
        pickle.loads(pickle.dumps(repo)).show("prcp", WET_DAY, station=VALLEY), "value"
    ) == [1]
    with pytest.raises(daybook.RefusedError, match="only reads"):
        then.rewind(WET_DAY)


def test_pinned_repository_ignores_checkout(repo):
    pinned = repo.at("main")
    latest = read_column(pinned.show("air_temp"), "max")
    repo.checkout("HEAD~2")
    assert (
        read_column(pinned.show("air_temp"), "max")
        == latest
        != read_column(repo.show("air_temp"), "max")
    )


def test_datetime64_revision_keeps_time_of_day(repo):
    time = numpy.datetime64(datetime.now(UTC).replace(tzinfo=None))
    repo.correct("prcp", station=VALLEY, day=WET_DAY, set={"value": 1}, message="Why")
    assert read_column(repo.show("prcp", WET_DAY, station=VALLEY, at=time), "value") == [386.0]


def test_superseded_commit_warning_points_at_caller(repo):
    [commit] = read_column(repo.log(from_=WET_DAY, to=WET_DAY), "commit_hash")
    repo.correct("prcp", station=VALLEY, day=WET_DAY, delete=True, message="Why")
    with pytest.warns(daybook.DaybookWarning, match="superseded") as caught:
        assert read_column(repo.show("prcp", commit, station=VALLEY), "value") == [386.0]
    assert caught[0].filename == __file__


def test_discovered_repository_survives_chdir(repo, monkeypatch):
    Path("weather/notebooks").mkdir()
    relative = daybook.open("weather")
    monkeypatch.chdir("weather/notebooks")
    assert daybook.open().status().revision == relative.status().revision == repo.status().revision


def test_checkout_moves_head(repo):
    assert repo.checkout(WET_DAY) == repo.status().checked_out == date(2024, 1, 17)
    assert read_column(repo.sql("SELECT max(value) AS most FROM prcp"), "most") == [386.0]
    assert repo.checkout("latest") == date(2024, 7, 7)
    assert repo.status().checked_out is None


def test_rainiest_writes_report_and_notes_country(repo):
    rain = repo.rainiest(n=1, country="XA", out="report")
    assert any(note.startswith("Country: ") and "XA" in note for note in rain.notes)
    run_command("-C", "weather", "rainiest", "-n", "1", "--country", "XA", "--out", "theirs")
    ours, theirs = read_files("report"), read_files("theirs")
    assert ours == theirs and len(ours) > 1
