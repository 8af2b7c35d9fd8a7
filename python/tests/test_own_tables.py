"""The options for other agencies' files, and renaming and dropping tables."""

from decimal import Decimal
from pathlib import Path

import pyarrow
import pytest

import daybook


def test_codes_units_and_date_columns_are_applied():
    Path("260.csv").write_text("2024,1,1,-1\n2024,1,2,-999\n")
    Path("280.csv").write_text("2024,1,1,32\n")
    repo = daybook.init()
    repo.import_table(
        "rain",
        ["260.csv", Path("280.csv")],
        header=["year", "month", "day", "rh"],
        date_column=["year", "month", "day"],
        station_from_filename=True,
        na=-999,
        trace={"rh": -1},
        unit={"rh": "0.1 mm"},
    )
    history = repo.history("rain")
    assert history.units["rh"] == "mm"
    stored = history.to_arrow().to_pydict()
    assert (stored["station"], stored["rh"]) == (["260", "280", "260"], [0.0, 3.2, None])


def test_undeclared_code_in_data_frame_is_rejected():
    frame = pyarrow.table({"k": ["a", "b"], "v": [1.5, -9999.0]})
    with pytest.raises(daybook.InputError, match=r'row 2: in v, -9999 .*na="-9999"'):
        daybook.init().import_table("t", frame, key="k")


def test_long_decimal_is_read_exactly():
    Path("2024-05-01.csv").write_text("k,v\na,1700000000.123456789\n")
    repo = daybook.init()
    repo.import_table("t", "2024-05-01.csv", key="k", date_from_filename=True)
    assert repo.show("t").to_arrow()["v"].to_pylist() == [Decimal("1700000000.123456789")]


def test_table_is_renamed_and_dropped():
    repo = daybook.init()
    repo.import_table("old", pyarrow.table({"k": ["a"]}), key="k")
    assert repo.rename_table("old", "new").revision is not None
    assert repo.drop_table("new", dry_run=True).revision is None
    assert repo.tables().to_arrow()["table"].to_pylist() == ["new"]
    repo.drop_table("new", message="Unused")
    assert repo.tables().to_arrow().num_rows == 0
