"""A repository's methods that import."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from daybook import _arguments as convert
from daybook import cluster
from daybook._arguments import Data, Day, Location, Locations, Names, Period, Size, Years
from daybook._calls import RepositoryBase
from daybook.errors import DownloadError
from daybook.reports import Imported

if TYPE_CHECKING:
    from distributed import Client

Archive = Literal["isd", "ghcn", "ghcnh"]


class RunOptions(TypedDict, total=False):
    """The options of every import, and of `update`."""

    message: str | None
    tag: str | None
    dry_run: bool
    variables: Names | None
    allow_removals: bool
    skip_bad_lines: bool
    threads: int | None
    memory: Size | None


class ImportOptions(RunOptions, total=False):
    """The options of every import."""

    station: Names | None
    from_: Period | None
    to: Period | None
    replace: bool
    revision_time: convert.Revision | None


class ArchiveOptions(ImportOptions, total=False):
    """The options of an import of NOAA's data. The first four of these are for downloads."""

    years: Years | None
    source: str | None
    full: bool
    connections: int | None
    client: Client | cluster.Engine | None
    shared: Location | None


class ImportMethods(RepositoryBase):
    def import_isd(
        self, paths: Locations | None = None, **options: Unpack[ArchiveOptions]
    ) -> Imported:
        """Imports hourly reports of the Integrated Surface Database.

        `paths` are files, directories, archives or URLs, and are committed as one revision.
        Or `years` are downloaded from NOAA or a `source`, and committed as one revision each.

        Args:
            station, from_, to: Import only these.
            variables: The hourly tables that this and later imports write: their names, `all`, or
                `core` for the original six. A new repository gets `all`.
            replace: Between each station's first and last report, remove what the input lacks.
            allow_removals: Accept removals that a truncated or partial input would also cause,
                rather than raise `RefusedError`, or in a download `DownloadError`.
            message, tag: For the revision.
            revision_time: When the input became known, if not now. It must be after the branch's
                last revision.
            dry_run: Report what would change, and change nothing.
            skip_bad_lines: Count malformed lines and continue, rather than raise `InputError`.
                Nothing is then removed.
            threads: How many to use, if not one for each core.
            memory: About the most to use (2 GiB). The rest spills to disk.
            full: Download every file whole, also those that seem unchanged.
            connections: How many files to fetch at once (8).
            client: A Dask client, whose workers then read and write a year each. `threads` and
                `memory` are then those of each task.
            shared: A directory or bucket that all workers can write to, if not the repository's.
        """
        return self._import("isd", paths, **options)

    def import_ghcn(
        self,
        paths: Locations | None = None,
        *,
        units: Literal["raw", "metric", "us"] | None = None,
        **options: Unpack[ArchiveOptions],
    ) -> Imported:
        """Imports GHCN-Daily's values and lists, with the arguments of `import_isd`.

        Args:
            units: Those of files that do not show theirs, such as Climate Data Online orders.
        """
        return self._import("ghcn", paths, units=units, **options)

    def import_ghcnh(
        self, paths: Locations | None = None, **options: Unpack[ArchiveOptions]
    ) -> Imported:
        """Imports hourly reports of GHCNh, which continues ISD, with `import_isd`'s arguments."""
        return self._import("ghcnh", paths, **options)

    def import_table(
        self,
        name: str,
        data: Data,
        *,
        key: Names | None = None,
        date: Day | None = None,
        date_column: Names | None = None,
        date_from_filename: bool = False,
        station_from_filename: bool = False,
        header: Names | None = None,
        na: str | float | Iterable[str | float] | None = None,
        trace: Mapping[str, str | float] | None = None,
        unit: Mapping[str, str] | None = None,
        types: Mapping[str, str] | None = None,
        alter: bool = False,
        **options: Unpack[ImportOptions],
    ) -> Imported:
        """Imports a data frame, or CSV, JSON or Parquet files, into a table of your own.

        Args:
            data: Files, directories or archives, or a table of pandas, Polars, pyarrow or DuckDB.
                The named levels of a pandas index count as columns.
            key: The columns that identify a day's rows. The default is the table's key; for a new
                daily table, a station id column, or else the date.
            date, date_column, date_from_filename: The day of all rows; the column with each row's,
                or columns such as year, month and day; or the date in each file's name. With none,
                it is a reference table.
            station_from_filename: Add a column `station` with each file's name.
            header: The column names, for files without a header.
            na: The codes of missing values, each `CODE` or `"COLUMN=CODE"`, or `"none"`.
            trace: For some columns, the code of a trace amount, which is stored as 0.
            unit: For some columns, a unit such as `"mm"`, or `"0.1 mm"` to convert whole numbers.
                The table remembers codes and factors.
            types: For some columns, `text`, `integer`, `decimal(2)`, `float`, `boolean`, `date`
                or `timestamp`.
            alter: Let the table gain columns and wider types. Its days then get new commit ids.
            options: As for `import_isd`.
        """
        convert.check_keywords(options, ImportOptions)
        return _decode_import(self._call("import_table", locals()))

    def update(
        self,
        archive: Archive | None = None,
        *,
        source: str | None = None,
        to: int | None = None,
        full: bool = False,
        connections: int | None = None,
        client: Client | cluster.Engine | None = None,
        shared: Location | None = None,
        **options: Unpack[RunOptions],
    ) -> Imported:
        """Fetches what is new or changed in the archives that were downloaded, or in one of them.

        `source` is the archive's new address, which is remembered, and `to` is the last year to
        fetch. The other arguments are those of `import_isd`.
        """
        convert.check_keywords(options, RunOptions)
        return _decode_import(self._call("update", locals(), to=to))

    def _import(
        self,
        archive: Archive,
        paths: Locations | None,
        *,
        units: str | None = None,
        years: Years | None = None,
        source: str | None = None,
        full: bool = False,
        connections: int | None = None,
        client: Client | cluster.Engine | None = None,
        shared: Location | None = None,
        **options: Unpack[ImportOptions],
    ) -> Imported:
        convert.check_keywords(options, ImportOptions)
        return _decode_import(self._call("import_archive", locals()))


def _decode_import(response: dict[str, Any]) -> Imported:
    """Returns the report, or raises `DownloadError` with it if a year or a station failed."""
    report = Imported._decode(response)
    failures = [(failure["item"], failure["error"]["message"]) for failure in response["failures"]]
    if not failures:
        return report
    message = "{} failed to import: {}".format(*failures[0])
    if len(failures) > 1:
        message += f"; so did {len(failures) - 1} more, which `failures` lists"
    raise DownloadError(message, landed=report, failures=failures)
