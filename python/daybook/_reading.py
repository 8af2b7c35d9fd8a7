"""A repository's methods that read rows, days and revisions."""

from __future__ import annotations

from datetime import timedelta

from daybook import _arguments as convert
from daybook._arguments import Day, Names, Period, Revision, Size
from daybook._calls import RepositoryBase, create_request
from daybook._history import History
from daybook._results import Results, create_results
from daybook.reports import Status


class ReadMethods(RepositoryBase):
    def status(self, *, at: Revision | None = None) -> Status:
        """What the repository holds, and the revision by which to cite this state of it."""
        return Status._decode(self._call("status", locals()))

    def tables(self, table: str | None = None, *, at: Revision | None = None) -> Results:
        """The tables with their spans and row counts, or one table's columns, types and units."""
        return create_results(self._call("tables", locals()))

    def log(
        self,
        *,
        n: int | None = None,
        from_: Period | None = None,
        to: Period | None = None,
        at: Revision | None = None,
    ) -> Results:
        """The commits, one for each day, newest first: `commit_hash`, `commit_date`, `rows`."""
        return create_results(self._call("log", locals()))

    def show(
        self,
        table: str,
        day: Day | None = None,
        *,
        station: Names | None = None,
        columns: Names | None = None,
        at: Revision | None = None,
    ) -> Results:
        """A table's rows on one day, by default the one checked out."""
        return create_results(self._call("show", locals()))

    def history(
        self,
        table: str,
        *,
        station: Names | None = None,
        from_: Period | None = None,
        to: Period | None = None,
        columns: Names | None = None,
        versions: bool = False,
        known_after: str | timedelta | None = None,
        at: Revision | None = None,
    ) -> History:
        """A daily table's rows, oldest first, each with its `commit_hash` and `commit_date`.

        `versions` gives every version of each row, with `known_from`, `known_to` and `revision`.
        `known_after`, such as "2d" or "36h", gives each day's rows as they were known that long
        after its end, with `revision`. Neither has `commit_hash`.
        """
        return History(self._get_handle(at), self._address, create_request(locals()))

    def diff(
        self,
        old: Day,
        new: Day,
        tables: Names | None = None,
        *,
        stat: bool = False,
        station: Names | None = None,
        columns: Names | None = None,
        at: Revision | None = None,
    ) -> Results:
        """Compares two days.

        Of one table, it returns each row that differs: `diff_type`, the key, then `from_C` and
        `to_C` for each column. Of several or all, it returns each cell that differs. With `stat`,
        it only counts each table's rows.
        """
        return create_results(self._call("diff", locals()))

    def changes(
        self,
        revision: Revision | None = None,
        other: Revision | None = None,
        *,
        tables: Names | None = None,
        stat: bool = False,
        station: Names | None = None,
        from_: Period | None = None,
        to: Period | None = None,
        columns: Names | None = None,
        at: Revision | None = None,
    ) -> Results:
        """What a revision did, by default the latest; or what turns it into an `other`.

        "A...B" is what B has changed since its merge base with A.

        It returns `table` and `date`, then the columns of `diff`. With `stat`, it only counts the
        rows appended, backfilled and removed, and the changed cells of each column.
        """
        return create_results(self._call("changes", locals()))

    def revisions(self, *, n: int | None = None, at: Revision | None = None) -> Results:
        """Who changed the dataset, when and why, newest first."""
        return create_results(self._call("revisions", locals()))

    def reflog(self, branch: str | None = None, *, all: bool = False) -> Results:
        """When a branch moved, to which revision and by which operation, newest first.

        `all` lists every branch, and every deleted branch and tag, with a column `name`.
        """
        return create_results(self._call("reflog", locals()))

    def tags(self) -> Results:
        """Each tag, with the revision that it names."""
        return create_results(self._call("tags", locals()))

    def corrections(
        self,
        tables: Names | None = None,
        *,
        station: Names | None = None,
        from_: Period | None = None,
        to: Period | None = None,
        columns: Names | None = None,
        at: Revision | None = None,
    ) -> Results:
        """Each corrected value beside the source's, with who made the correction, when and why."""
        return create_results(self._call("corrections", locals()))

    def blame(
        self,
        table: str,
        *,
        station: Names,
        day: Day | None = None,
        columns: Names | None = None,
        at: Revision | None = None,
    ) -> Results:
        """Every value that one row has had, and the revision that set it, newest first.

        For a key of several columns, `station` has a value for each.
        """
        return create_results(
            self._call(
                "blame", locals() | {"station": None}, key=convert.to_names("station", station)
            )
        )

    def sql(self, query: str, *, memory: Size | None = None, at: Revision | None = None) -> Results:
        """Runs one statement as far as its first rows. The rest are computed as they are read.

        A table's name means the day checked out, `TABLE AS OF 'DAY'` another, and `history_TABLE`
        all days. Beyond `memory` (1 GiB), sorts, groups and joins spill to disk.
        """
        return create_results(self._call("sql", locals()))
