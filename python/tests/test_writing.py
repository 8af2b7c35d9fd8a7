"""Imports, corrections and sharing make the commits that the command line makes."""

import os
import shlex
import shutil
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas
import polars
import pyarrow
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
from daybook.reports import Counts

ROW = {"station": VALLEY, "day": WET_DAY, "message": "Why"}
CORRECT = f"correct prcp --station {VALLEY} -m Why"
FIXES = pandas.DataFrame({"date": [WET_DAY], "station": [VALLEY], "value": [38.6]})
WRITES = {
    f"{CORRECT} --day {WET_DAY} --scale 0.1": lambda repo: repo.correct("prcp", **ROW, scale=0.1),
    f"{CORRECT} --day {WET_DAY} --delete": lambda repo: repo.correct("prcp", **ROW, delete=True),
    f"{CORRECT} --day {WET_DAY} --set value=0 sflag=": lambda repo: repo.correct(
        "prcp", **ROW, set={"value": 0, "sflag": None}
    ),
    f"{CORRECT} --from 2024 --scale 5/9 --offset 0.00001": lambda repo: repo.correct(
        "prcp", station=VALLEY, from_=2024, scale="5/9", offset=1e-5, message="Why"
    ),
    "correct prcp --file fixes.csv -m Why": lambda repo: repo.correct("prcp", FIXES, message="Why"),
    f"rewind {WET_DAY}": lambda repo: repo.rewind(date(2024, 1, 17)),
    "revert main": lambda repo: repo.revert("main"),
}
SOIL = {
    "day": [date(2024, 5, 1), date(2024, 5, 1), date(2024, 5, 2)],
    "plot": ["007", "008", "007"],
    "moisture": [0.31, None, 0.3],
}


@pytest.mark.parametrize("line", WRITES)
def test_write_produces_same_commits_as_command(repo, line):
    FIXES.to_csv("fixes.csv", index=False)
    twin, before = daybook.clone("weather", "twin"), repo.status()
    run_command("-C", "twin", *shlex.split(line))
    outcome = WRITES[line](repo)
    assert outcome.head_commit == twin.status().head_commit != before.head_commit
    assert outcome.revision == repo.status().revision
    assert read_column(repo.revisions(), "message") == read_column(twin.revisions(), "message")


def test_import_summary_matches_command():
    repo = daybook.init("ours")
    options = {"station": AIRPORT, "from_": "2024-07-02", "threads": 1, "memory": "100M"}
    dry = repo.import_isd([EXAMPLES / "isd"], **options, dry_run=True)
    line = f"-C theirs import isd --station {AIRPORT} --from 2024-07-02 --dry-run"
    assert f"{dry}\n" == run_command(*line.split(), EXAMPLES / "isd").stdout
    assert dry.revision is repo.status().revision is None

    real = repo.import_isd(EXAMPLES / "isd", **options, message="First", tag="v1")
    assert (real.head_commit, real.rows) == (dry.head_commit, dry.rows)
    assert real.days == real.tables["air_temp"] == Counts(added=6, changed=0, removed=0)
    assert real.left_out["flagged"] == 1
    assert read_column(repo.tags(), "message") == ["First"]
    assert repo.import_isd(EXAMPLES / "isd", **options).revision is None


@pytest.mark.parametrize(
    "make",
    [
        pandas.DataFrame,
        lambda soil: pandas.DataFrame(soil, index=[5, 3, 9]),
        lambda soil: pandas.DataFrame(soil).set_index(["day", "plot"]),
        lambda soil: pandas.DataFrame(soil).set_index("plot", drop=False),
        lambda soil: pandas.DataFrame(soil).astype({"day": "datetime64[ns]", "plot": "category"}),
        lambda soil: pandas.DataFrame(soil).assign(
            day=pandas.to_datetime(soil["day"]).tz_localize("Europe/Berlin")
        ),
        polars.DataFrame,
        lambda soil: polars.DataFrame(soil).fill_null(float("nan")),
        pyarrow.table,
        lambda soil: duckdb.from_arrow(pyarrow.table(soil)),
    ],
)
def test_any_data_frame_is_imported(make):
    repo = daybook.init()
    assert repo.import_table("soil", make(SOIL), key="plot", date_column="day").rows.added == 3
    stored = repo.history("soil").to_arrow().to_pydict()
    assert (stored.pop("commit_date"), stored.pop("plot")) == (SOIL["day"], SOIL["plot"])
    assert stored.pop("moisture") == SOIL["moisture"]
    # Only Berlin's midnights are times of day in UTC, which are kept.
    assert stored.keys() <= {"commit_hash", "day"}


def test_all_null_column_is_imported():
    repo = daybook.init()
    repo.import_table("plots", polars.DataFrame({"plot": ["007"], "depth": [None]}), key="plot")
    assert repo.show("plots").to_polars().rows() == [("007", None)]


def test_data_frame_and_file_produce_same_commits():
    pandas.DataFrame(SOIL).to_csv("soil.csv", index=False)
    layout = {"key": "plot", "date_column": "day", "types": {"moisture": "decimal(2)"}}
    framed = daybook.init("framed").import_table("soil", polars.DataFrame(SOIL), **layout)
    filed = daybook.init("filed").import_table("soil", Path("soil.csv"), **layout)
    assert framed.head_commit == filed.head_commit is not None


def test_results_can_be_imported_with_their_units(repo):
    repo.import_table("wettest", repo.top("prcp", n=2), key="rank")
    assert read_column(repo.show("wettest"), "value") == [386.0, 73.1]
    assert repo.show("wettest").units["value"] == "mm"


def test_correct_dry_run_returns_changes(repo):
    before = repo.status()
    dry = repo.correct("prcp", station=VALLEY, day=WET_DAY, scale=0.1, dry_run=True)
    assert read_column(dry.changes, "to_value") == [38.6]
    assert (dry.rows, dry.revision, repo.status()) == (1, None, before)


def test_correct_accepts_data_frame_dates_and_any_decimal(repo):
    repo.import_table("t", pandas.DataFrame({"since": [date(2024, 1, 1)], "v": [1]}), key="since")
    key = [pandas.Timestamp("2024-01-01")]
    repo.correct("t", key=key, set={"v": Decimal("1E+2")}, message="Why")
    assert read_column(repo.show("t"), "v") == [100]
    repo.import_table("timed", pandas.DataFrame({"seen": key, "v": [1]}), key="seen")
    assert repo.correct("timed", key=key, set={"v": 2}, message="Why").rows == 1


def test_drop_corrections_restores_commits(repo):
    before = repo.status().head_commit
    corrected = repo.correct("prcp", **ROW, delete=True)
    assert repo.drop_corrections(corrected.revision).head_commit == before


def test_update_fetches_changes_and_reports_failed_station(server):
    repo, stations = daybook.init(), ["USW00099901", "USW00099902"]
    for station in stations:
        server.publish(station, days=3)
    assert repo.import_ghcnh(years=range(2024, 2025), source=server.url).days.added == 3
    for station in stations:
        server.publish(station, days=5)
    server.should_fail = lambda path: stations[1] in path
    with pytest.raises(daybook.DownloadError, match=stations[1]) as caught:
        repo.update(full=True)
    assert caught.value.landed.days.added == 2 and len(caught.value.failures) == 1
    server.should_fail = lambda path: False
    reimported = daybook.init("reimported").import_ghcnh(server.directory)
    assert repo.update("ghcnh").head_commit == reimported.head_commit


def test_clone_and_pull_over_http(repo, server):
    assert repo.push(server.directory / "noaa").tags == ["as-published"]
    copy, remote = daybook.clone(f"{server.url}/noaa"), daybook.open(f"{server.url}/noaa")
    assert Path("noaa/.daybook").is_dir() and copy.remotes() == {"origin": f"{server.url}/noaa"}
    corrected = repo.correct("prcp", **ROW, scale=0.1)
    assert read_column(remote.top("prcp", n=1), "value") == [386.0]
    repo.push(server.directory / "noaa")
    pulled = copy.pull()
    assert (pulled.kind, pulled.revision) == ("fast-forward", corrected.revision)
    assert (pulled.changed_days, pulled.new_days) == ([date(2024, 1, 17)], [])
    remote.refresh()
    assert read_column(remote.top("prcp", n=1), "value") == [73.1]


def test_partial_clone_warns_until_complete(repo):
    part = daybook.clone("weather", "part", tables="prcp", from_=2024)
    with pytest.warns(daybook.DaybookWarning, match="partial clone"):
        assert min(read_column(part.history("prcp"), "commit_date")) == date(2024, 1, 1)
    with pytest.raises(daybook.NotHeldError):
        part.history("tmax").to_arrow()
    part.pull(all=True)
    assert part.history("tmax").to_arrow() == repo.history("tmax").to_arrow()


def test_branches_merge_and_conflicts_are_listed(repo):
    repo.branch("other")
    Path("a.csv").write_text(f"{VALLEY},20240117,PRCP,10,,,7,0700\n")
    Path("b.csv").write_text(f"{VALLEY},20240117,PRCP,20,,,7,0700\n")
    repo.import_ghcn("a.csv")
    repo.switch("other")
    repo.import_ghcn("b.csv")
    with pytest.raises(daybook.ConflictError) as caught:
        repo.merge("main")
    assert [row[:3] for row in caught.value.rows] == [("prcp", date(2024, 1, 17), VALLEY)]
    assert repo.merge("main", prefer="theirs").kind == "merge"
    assert read_column(repo.show("prcp", WET_DAY, station=VALLEY), "value") == [1.0]
    repo.delete_branch("main")
    assert list(repo.branches()) == ["other"]


def test_tags_and_remotes_are_added_and_removed(repo):
    assert repo.tag("first", "main~1") == repo.at("first").status().revision
    repo.delete_tag("as-published")
    assert read_column(repo.tags(), "tag") == ["first"]
    assert repo.add_remote("up", "http://ann:secret@127.0.0.1:9/x") == "http://127.0.0.1:9/x"
    repo.remove_remote("up")
    assert repo.remotes() == {}


def test_each_report_has_the_fields_that_its_class_declares(repo):
    repo.branch("other")
    copy = daybook.clone("weather", "copy")
    reports = [repo.status(), repo.import_isd(EXAMPLES / "isd"), repo.rewind(WET_DAY), copy.pull()]
    reports += [repo.push("./mirror"), repo.merge("other"), repo.verify(), repo.gc()]
    reports += [repo.import_table("soil", pyarrow.table(SOIL), key="plot", date_column="day")]
    reports += daybook.split(EXAMPLES / "ghcn/2023.csv", "out", dry_run=True).inputs
    for report in reports:
        classes = type(report).__mro__[:-2]
        assert vars(report).keys() == {name for item in classes for name in item.__annotations__}


def test_split_matches_command_and_continues_after_invalid_input():
    Path("in").mkdir()
    for name in ("era5-levels-members.grib", "tuv_pl.nc"):
        Path("in", name).symlink_to(get_real_data(f"grids/{name}"))
    run_command("split", "-i", "in/*", "-o", "theirs")
    report = daybook.split("in/*", Path("ours"))
    ours, theirs = read_files("ours"), read_files("theirs")
    assert ours == theirs and len(ours) == len(report.written) > 2

    Path("in/bad.grib").write_text("no grid")
    with pytest.raises(daybook.SplitError, match="bad.grib") as caught:
        daybook.split("in/*", "ours")
    assert caught.value.report.kept == report.written


def test_paths_need_not_be_utf8(repo):
    name = os.fsdecode(b"ghcn-\xff")
    shutil.copytree(EXAMPLES / "ghcn", name)
    assert daybook.init("other").import_ghcn(name).days.added > 0
    assert daybook.clone("weather", f"{name}/copy").status().days == repo.status().days
