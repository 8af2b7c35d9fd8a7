"""A repository's methods that rename and drop tables."""

from __future__ import annotations

from daybook._calls import RepositoryBase
from daybook.reports import Revised


class TableMethods(RepositoryBase):
    def rename_table(
        self, name: str, new_name: str, *, message: str | None = None, dry_run: bool = False
    ) -> Revised:
        """Renames a table of your own, with its corrections. Its days get new commit ids."""
        return Revised._decode(self._call("rename_table", locals()))

    def drop_table(
        self, name: str, *, message: str | None = None, dry_run: bool = False
    ) -> Revised:
        """Makes a new revision without a table and its corrections. Earlier revisions keep them."""
        return Revised._decode(self._call("drop_table", locals()))
