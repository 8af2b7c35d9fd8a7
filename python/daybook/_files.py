"""The calls that work on files, and need no repository."""

from __future__ import annotations

from typing import TYPE_CHECKING

from daybook import cluster
from daybook._arguments import Location, Locations, Period, Years
from daybook._calls import call, create_request
from daybook._results import Results, create_results
from daybook.errors import SplitError, warn
from daybook.reports import SplitReport

if TYPE_CHECKING:
    from distributed import Client


def rainiest(
    scan: Locations | None = None,
    *,
    years: Years | None = None,
    source: str | None = None,
    n: int = 500,
    from_: Period | None = None,
    to: Period | None = None,
    country: str | None = None,
    out: Location | None = None,
    skip_bad_lines: bool = False,
    client: Client | cluster.Engine | None = None,
) -> Results:
    """The rainiest days, straight from GHCN-Daily's files. `Repository.rainiest` is far quicker.

    Args:
        scan: Files, directories or addresses. Add `ghcnd-stations.txt` for names and positions.
        years, source: Years to download as they are read, from NOAA or this address.
        country: A name, or NOAA's FIPS code.
        out: A directory for the list, each station's best day, statistics by decade, and a map.
        skip_bad_lines: Warn of malformed lines and continue, rather than raise `InputError`.
        client: A Dask client, whose workers then read a year each.
    """
    ranking = dict(locals())
    inputs = ("scan", "years", "source", "skip_bad_lines", "client")
    arguments = {name: ranking.pop(name) for name in inputs}
    return create_results(call("scan_rainiest", arguments, ranking=create_request(ranking)))


def split(
    input_pattern: Location,
    output_dir: Location | None = None,
    *,
    output_template: Location | None = None,
    formatting: str | None = None,
    where: str | None = None,
    force: bool = False,
    dry_run: bool = False,
    client: Client | cluster.Engine | None = None,
) -> SplitReport:
    """Splits GRIB and NetCDF files by variable, without decoding them.

    If some inputs fail, the rest are still split, and `SplitError` is raised.

    Args:
        input_pattern: A path, s3:// or gs:// address with `**`, `*`, `?` and `[a-z]`.
        output_dir: Write below this directory, as STEM_VARIABLE.nc or STEM_LEVELTYPE_VARIABLE.grib.
        output_template: Or name outputs so: `{0}` is the input's stem, `{1}` its directory, and
            `{KEY}` a key or dimension to split by.
        formatting: What follows the stem in each name, such as `_{shortName}_{level}`.
        where: Keep only these fields, such as `shortName=u/v,level!=1000`.
        force: Make outputs again even if they are up to date.
        dry_run: Give the form of each input's outputs' names, and open no file.
        client: A Dask client, whose workers then split a file each.
    """
    report = SplitReport._decode({"inputs": call("split", locals())})
    if failures := [item for item in report.inputs if item.error is not None]:
        inputs = f"{len(failures):,} input{'s' * (len(failures) != 1)}"
        example = f"{failures[0].input}: {failures[0].error}"
        raise SplitError(f"{inputs} could not be split, such as {example}", report=report)
    warn(f"{item.input}: {warning}" for item in report.inputs for warning in item.warnings)
    return report
