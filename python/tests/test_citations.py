"""The reflog, deleting tags, and the upgrade of format 1."""

import shutil
import warnings

import pytest
from support import EXAMPLES, read_column

import daybook


def test_reflog_lists_operations_and_a_deleted_tag(repo):
    assert read_column(repo.reflog(), "operation") == ["import", "import"]
    repo.branch("side")
    repo.switch("side")
    revision = repo.rewind("2024-01-17").revision
    repo.tag("draft")
    repo.switch("main")
    repo.delete_branch("side")
    with pytest.raises(daybook.RefusedError, match="draft"):
        repo.delete_tag("draft")
    assert repo.delete_tag("draft", force=True) == revision
    assert read_column(repo.reflog("draft"), "revision") == [revision]
    assert set(read_column(repo.reflog(all=True), "name")) == {"main", "side", "draft"}
    with pytest.raises(daybook.RefusedError, match="force=True"):
        repo.tag("draft")
    assert repo.tag("draft", force=True) != revision


def test_first_write_to_format_1_warns_once():
    shutil.copytree(EXAMPLES.parent / "tests/format/format-1/whole", "old/.daybook")
    repo = daybook.open("old")
    with pytest.warns(daybook.DaybookWarning, match="upgraded to format 2"):
        repo.tag("one")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        repo.tag("two")
    assert {"one", "two"} <= set(read_column(repo.tags(), "tag"))
