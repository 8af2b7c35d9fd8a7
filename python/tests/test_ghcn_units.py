"""`import_ghcn(units=...)`."""

from pathlib import Path

import pytest

import daybook


def test_converted_file_needs_units():
    Path("order.csv").write_text(
        'STATION,NAME,DATE,TMAX,TMAX_ATTRIBUTES\nUSW00000001,FIELD,2024-07-15,96,",,W"\n'
    )
    repo = daybook.init("repo")
    with pytest.raises(daybook.InputError, match="units"):
        repo.import_ghcn("order.csv")
    repo.import_ghcn("order.csv", units="us")
    assert repo.history("tmax").to_pandas()["value"].tolist() == [35.6]
