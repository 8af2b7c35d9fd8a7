"""Recovering from corruption."""

from pathlib import Path

import pytest

import daybook


def create_repository(directory: Path) -> daybook.Repository:
    source = directory / "rows.csv"
    source.write_text("k,date,v\n" + "".join(f"s{n},2020-01-01,{n * n}\n" for n in range(400)))
    repository = daybook.init(directory / "origin")
    repository.import_table("t", source, key="k", date_column="date")
    return repository


def corrupt_pack(repository: daybook.Repository) -> None:
    (pack,) = Path(repository.location).glob("*.pack")
    content = pack.read_bytes()
    pack.write_bytes(content[:20] + b"XXXX" + content[24:])


def test_repair_rebuilds_root_of_repository_that_cannot_be_opened(tmp_path: Path) -> None:
    expected = create_repository(tmp_path).branches()
    (tmp_path / "origin/.daybook/root").unlink()
    for call in (daybook.open, daybook.init):
        with pytest.raises(daybook.DamageError, match=r"daybook\.repair"):
            call(tmp_path / "origin")
    assert daybook.repair(tmp_path / "origin").actions == ["Rebuilt the root file"]
    assert daybook.open(tmp_path / "origin").branches() == expected


def test_repair_fetches_corrupted_objects_from_origin(tmp_path: Path) -> None:
    clone = daybook.clone(create_repository(tmp_path).location, tmp_path / "clone")
    corrupt_pack(clone)
    with pytest.raises(daybook.DamageError, match=r"daybook\.repair"):
        clone.verify()
    assert daybook.repair(clone.location).fetched_object_count > 0
    assert daybook.open(clone.location).verify().revisions == 1


def test_repair_without_remote_raises_with_lost_days(tmp_path: Path) -> None:
    repository = create_repository(tmp_path)
    corrupt_pack(repository)
    with pytest.raises(daybook.DamageError) as raised:
        daybook.repair(repository.location)
    assert raised.value.problems == ["t, 2020-01-01 (in main)"]
    actions = daybook.repair(repository.location, accept_loss=True).actions
    assert "Dropped t, 2020-01-01 (in main)" in actions


def test_repair_without_backup_takes_head(tmp_path: Path) -> None:
    repository = create_repository(tmp_path)
    head = repository.branches()["main"]
    repository.import_table("u", tmp_path / "rows.csv", key="k", date_column="date")
    for name in ("root", "root.backup"):
        (tmp_path / "origin/.daybook" / name).unlink()
    daybook.repair(tmp_path / "origin", head=head)
    assert daybook.open(tmp_path / "origin").branches()["main"] == head
