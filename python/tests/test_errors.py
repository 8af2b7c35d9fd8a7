"""Each failure has its class and its attributes, and crosses between processes with them."""

import pickle
import subprocess
import sys
from datetime import date
from pathlib import Path

import pyarrow
import pytest
from support import EXAMPLES, TIMEOUT_SECONDS, VALLEY, WET_DAY

import daybook

ROW = {"station": VALLEY, "day": WET_DAY}


def import_bad_line(repo):
    Path("bad.csv").write_text(f"{VALLEY},20240301,PRCP,10,,,7,\n{VALLEY},20240302,PRCP,wet,,,7,\n")
    repo.import_ghcn("bad.csv")


def push_outdated_branch(repo):
    copy = daybook.clone("weather", "copy")
    copy.rewind(WET_DAY)
    copy.push("./mirror")
    repo.push("./mirror")


@pytest.mark.parametrize(
    ("call", "kind", "attributes"),
    [
        (lambda _: daybook.open("nowhere"), daybook.NoRepositoryError, {}),
        (lambda _: daybook.init("weather"), daybook.RepositoryExistsError, {}),
        (lambda _: daybook.open("http://127.0.0.1:9/x"), daybook.StorageError, {}),
        (lambda r: r.show("prpc"), daybook.UnknownNameError, {"kind": "table", "name": "prpc"}),
        (lambda r: r.history("prcp", station="X"), daybook.UnknownNameError, {"kind": "station"}),
        (lambda r: r.top("prcp", column="x"), daybook.UnknownNameError, {"kind": "column"}),
        (lambda r: r.sql("SELECT * FROM prpc"), daybook.UnknownNameError, {"kind": "table"}),
        (
            lambda r: r.show("prcp", "2024-05-01"),
            daybook.NoCommitError,
            {"after": date(2024, 7, 1)},
        ),
        (lambda r: r.history("stations"), daybook.UsageError, {}),
        (lambda r: r.pull(all=True, depth=1), daybook.UsageError, {}),
        (lambda r: r.log(from_="May"), daybook.UsageError, {}),
        (lambda r: r.log(from_=2024, to=2023), daybook.UsageError, {}),
        (lambda r: r.blame("prcp", station=VALLEY), daybook.UsageError, {}),
        (lambda r: r.sql("SELEKT 1"), daybook.QueryError, {}),
        (lambda r: r.sql("DELETE FROM prcp"), daybook.QueryError, {}),
        (lambda _: daybook.clone("weather", "x", depth=0), daybook.UsageError, {}),
        (lambda r: r.import_isd("a.csv", threads=0), daybook.UsageError, {}),
        (lambda r: r.pull(), daybook.NotFoundError, {}),
        (push_outdated_branch, daybook.RemoteAheadError, {}),
        (import_bad_line, daybook.InputError, {"file": "bad.csv", "line": 2}),
        (lambda r: r.import_isd("absent.csv"), daybook.MissingFileError, {}),
        (lambda r: r.import_isd(), daybook.UsageError, {}),
        (lambda r: r.import_isd([]), daybook.UsageError, {}),
        (lambda r: r.import_isd("a.csv", years=2020), daybook.UsageError, {}),
        (lambda r: r.import_isd("a.csv", memory="lots"), daybook.UsageError, {}),
        (
            lambda r: r.import_table("t", pyarrow.table({"k": [[1]]}), key="k"),
            daybook.InputError,
            {},
        ),
        (
            lambda r: r.import_table("t", pyarrow.chunked_array([[1]]), key="k"),
            daybook.UsageError,
            {},
        ),
        (lambda r: r.correct("prcp", **ROW, delete=True), daybook.UsageError, {}),
        (lambda r: r.correct("prcp", **ROW, message="Why"), daybook.UsageError, {}),
        (
            lambda r: r.correct("prcp", **ROW, delete=True, scale=0, message="?"),
            daybook.UsageError,
            {},
        ),
        (lambda r: r.correct("prcp", station=VALLEY, scale=2, message="?"), daybook.UsageError, {}),
        (lambda r: r.correct("prcp", "f.csv", **ROW, message="Why"), daybook.UsageError, {}),
        (lambda r: r.revert("main", prefer="mine"), daybook.UsageError, {}),
        (lambda r: r.tag("as-published", "main~1"), daybook.RefusedError, {}),
        (lambda r: r.log().write("absent/log.csv"), daybook.MissingFileError, {}),
        (lambda _: daybook.split("*.nc"), daybook.UsageError, {}),
        (lambda _: daybook.split(EXAMPLES / "README.md", "out"), daybook.SplitError, {}),
        (lambda _: daybook.rainiest(), daybook.UsageError, {}),
    ],
)
def test_error_has_expected_class_and_leaves_repository_unchanged(repo, call, kind, attributes):
    before = repo.status()
    with pytest.raises(daybook.DaybookError) as caught:
        call(repo)
    error, copy = caught.value, pickle.loads(pickle.dumps(caught.value))
    assert type(error) is type(copy) is kind, error
    assert (str(copy), vars(copy)) == (str(error), vars(error))
    assert attributes.items() <= vars(error).items()
    assert repo.status() == before


def test_wrong_type_or_keyword_raises_type_error(repo):
    for call in (
        lambda: repo.log(from_=1.5),
        lambda: repo.import_isd(EXAMPLES / "isd", dryrun=True),
        lambda: repo.update(station=VALLEY),
        lambda: repo.import_table("t", {"k": [1]}, key="k"),
    ):
        with pytest.raises(TypeError):
            call()


def test_errors_name_python_arguments(repo):
    repo.import_table("t", pyarrow.table({"k": [1]}), key="k")
    for call, expected in [
        (lambda: repo.log(from_=2024, to=2023), "from_ 2024-01-01 is after to 2023-12-31"),
        (lambda: repo.log(from_="May"), 'from_: "May" is not'),
        (lambda: repo.series("prcp", tz="Mars"), "tz: "),
        (lambda: repo.import_table("u", pyarrow.table({"k": [1]})), ", so key must name"),
        (
            lambda: repo.import_table("t", pyarrow.table({"k": [1], "v": [2]})),
            "; alter adds columns",
        ),
        (lambda: repo.sql("DELETE FROM prcp"), "use `correct(delete=...)`"),
    ]:
        with pytest.raises(daybook.DaybookError) as caught:
            call()
        assert expected in str(caught.value)
    with pytest.raises(daybook.InputError) as caught:
        import_bad_line(repo)
    assert "skip_bad_lines=True" in caught.value.__notes__[0]


def test_verify_lists_corrupted_pack(repo):
    pack = max(Path("weather/.daybook").iterdir(), key=lambda file: file.stat().st_size)
    data = bytearray(pack.read_bytes())
    data[len(data) // 3] ^= 1
    pack.write_bytes(data)
    with pytest.raises(daybook.DamageError) as caught:
        repo.verify()
    assert any(pack.name in problem for problem in caught.value.problems)


@pytest.mark.parametrize(("first", "printed"), [("", "98"), ("repo.status()", "RefusedError")])
def test_forked_process_succeeds_or_raises_without_deadlock(repo, first, printed):
    script = f"""
import multiprocessing, daybook
repo = daybook.open("weather")
{first}
def days(repo):
    return repo.log().write("log.csv")
with multiprocessing.get_context("fork").Pool(1) as pool:
    try:
        print(pool.apply(days, [repo]))
    except daybook.DaybookError as error:
        print(type(error).__name__)
"""
    output = subprocess.check_output(
        [sys.executable, "-c", script], text=True, timeout=TIMEOUT_SECONDS
    )
    assert output.strip() == printed
