"""Checks, corrections by condition, reviews of a branch, and reads at a point in time."""

from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest
from support import read_column

import daybook

WRONG_ROW = {"station": "XAC00000002", "day": "2024-01-17"}


def test_findings_feed_correct_edited_or_not(repo):
    findings = repo.check("prcp", station="XAC00000002", from_="2024", memory="1M")
    assert read_column(findings, "value") == [386.0]
    preview = repo.correct(fixes=findings, dry_run=True)
    assert read_column(preview.changes, "to_value") == [None]
    repo.correct("prcp", findings.to_pandas().assign(value=38.6), message="Checked")
    assert read_column(repo.show("prcp", **WRONG_ROW), "value") == [38.6]
    assert repo.correct(fixes=repo.check("prcp"), message="Nothing is left").rows == 0


def test_where_selects_the_rows_to_correct(repo):
    assert repo.correct("prcp", where="value > 300", scale=0.1, message="Tenths").rows == 1
    assert read_column(repo.show("prcp", **WRONG_ROW), "value") == [38.6]
    with pytest.raises(daybook.UsageError, match="table"):
        repo.correct(where="true", delete=True, message="No table")


def test_a_branch_is_fetched_reviewed_and_pulled(repo):
    repo.push("./hub")
    clone = daybook.clone("./hub", "clone")
    repo.branch("checked")
    repo.switch("checked")
    revision = repo.correct("prcp", **WRONG_ROW, scale=0.1, message="Tenths").revision
    repo.switch("main")
    repo.push("./hub", "checked")
    assert clone.fetch().branches == {"origin/checked": revision}
    assert read_column(clone.changes("main...origin/checked"), "to_value") == [38.6]
    preview = clone.merge("origin/checked", dry_run=True)
    assert (preview.dry_run, preview.changed_days) == (True, [date(2024, 1, 17)])
    assert clone.status().revision != revision
    assert clone.pull("origin", branch="checked").revision == revision


def test_vintages_are_read_as_they_were_known():
    repo = daybook.init("vintages")
    for value, time in [(1, date(2020, 1, 2)), (2, datetime(2020, 1, 5, tzinfo=UTC))]:
        rows = pd.DataFrame({"k": ["a"], "v": [value]})
        repo.import_table("t", rows, key="k", date="2020-01-01", revision_time=time)
    versions = repo.history("t", versions=True)
    assert read_column(versions, "known_to") == [datetime(2020, 1, 5, tzinfo=UTC), None]
    assert read_column(repo.history("t", known_after="2d"), "v") == [1]
    assert read_column(repo.history("t", known_after=timedelta(days=3)), "v") == [2]
    assert read_column(repo.sql("SELECT v FROM versions_t"), "v") == [1, 2]
