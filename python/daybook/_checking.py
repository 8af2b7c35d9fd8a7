"""A repository's method for quality control."""

from __future__ import annotations

from daybook._arguments import Names, Period, Revision, Size
from daybook._calls import RepositoryBase
from daybook._results import Results, create_results


class CheckMethods(RepositoryBase):
    def check(
        self,
        tables: Names | None = None,
        *,
        station: Names | None = None,
        from_: Period | None = None,
        to: Period | None = None,
        memory: Size | None = None,
        at: Revision | None = None,
    ) -> Results:
        """The values that are probably wrong: `table, date, station, column, value, check, detail`.

        It changes nothing. `correct(fixes=...)` takes the result, or some of its rows: it sets each
        `value` that you have edited, and clears the others. About `memory` (1 GiB) of values are
        loaded at once.
        """
        return create_results(self._call("check", locals()))
