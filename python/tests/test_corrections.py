"""The options that guard corrections and merges."""

import pytest
from support import VALLEY, WET_DAY, read_column

import daybook

ROW = {"station": VALLEY, "day": WET_DAY, "message": "Why"}


def read_values(repo):
    return read_column(repo.show("prcp", WET_DAY, station=VALLEY), "value")


def test_repeated_scale_needs_force(repo):
    first = repo.correct("prcp", **ROW, scale=0.5)
    with pytest.raises(daybook.RefusedError, match="already has a correction"):
        repo.correct("prcp", **ROW, scale="1/2")
    with pytest.raises(daybook.UsageError, match="force"):
        repo.correct("prcp", **ROW, delete=True, force=True)
    repo.correct("prcp", **ROW, scale=0.5, force=True)
    assert read_values(repo) == [96.5]
    repo.drop_corrections(first.revision)
    assert read_values(repo) == [193.0]


def test_drop_that_cannot_recompute_needs_prefer(repo):
    literal = repo.correct("prcp", **ROW, set={"value": 0.1})
    repo.correct("prcp", **ROW, scale="1e16")
    with pytest.raises(daybook.ConflictError):
        repo.drop_corrections(literal.revision)
    repo.drop_corrections(literal.revision, prefer="theirs")
    assert read_values(repo) == [386.0]


def test_unrelated_histories_need_permission(repo):
    other = daybook.init("other")
    other.import_table("wettest", repo.top("prcp", n=2), key="rank")
    with pytest.raises(daybook.RefusedError, match="unrelated histories"):
        other.pull("./weather")
    other.branch("before")
    assert other.pull("./weather", allow_unrelated_histories=True).kind == "merge"

    other.switch("before")
    with pytest.raises(daybook.RefusedError, match="unrelated histories"):
        other.merge("as-published")
    assert other.merge("as-published", allow_unrelated_histories=True).kind == "merge"
    assert read_values(other) == [386.0]
