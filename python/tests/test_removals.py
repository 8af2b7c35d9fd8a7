"""`allow_removals` reaches every kind of import."""

import gzip
from pathlib import Path

import pyarrow
import pytest

import daybook

RAIN = "XAC00000001,20240101,PRCP,5,,,7,\n"
HEAT = "XAC00000001,20240101,TMAX,31,,,7,\n"


def test_replace_without_an_element_needs_allow_removals():
    repository = daybook.init("weather")
    Path("input.csv").write_text(RAIN + HEAT)
    repository.import_ghcn("input.csv")
    Path("input.csv").write_text(RAIN)
    with pytest.raises(daybook.RefusedError, match="tmax of XAC00000001"):
        repository.import_ghcn("input.csv", replace=True)
    imported = repository.import_ghcn("input.csv", replace=True, allow_removals=True)
    assert imported.rows.removed == 1


def test_table_that_lost_its_last_row_needs_allow_removals():
    repository = daybook.init("weather")
    plots = pyarrow.table({"plot": ["A", "B"], "area": [1, 2]})
    repository.import_table("plots", plots, key="plot")
    with pytest.raises(daybook.RefusedError, match="key B"):
        repository.import_table("plots", plots[:1], replace=True)
    imported = repository.import_table("plots", plots[:1], replace=True, allow_removals=True)
    assert imported.rows.removed == 1


def test_update_from_a_truncated_file_needs_allow_removals(server):
    repository = daybook.init("weather")
    year_file = Path("site/by_year/2024.csv.gz")
    year_file.parent.mkdir()
    year_file.write_bytes(gzip.compress((RAIN + HEAT).encode()))
    repository.import_ghcn(years=2024, source=server.url)
    year_file.write_bytes(gzip.compress(RAIN.encode()))
    with pytest.raises(daybook.DownloadError, match="tmax of XAC00000001"):
        repository.update(source=server.url, full=True)
    assert repository.update(source=server.url, full=True, allow_removals=True).rows.removed == 1
