"""A versioned store for daily observations, such as NOAA's weather archives.

    repo = daybook.init("weather")
    repo.import_isd("examples/isd")
    repo.history("air_temp", station="99000299999").to_pandas()

`open`, `init` and `clone` give a `Repository`, whose methods are named as the commands are. Reads
give `Results`, writes give one of the `reports`, and failures raise one of the `errors`. Every
call releases the GIL, and stops on Ctrl-C.
"""

from daybook import cluster, errors, reports
from daybook._climatology import Plot, PlottableResults, SeriesResults
from daybook._daybook import VERSION
from daybook._files import rainiest, split
from daybook._history import History
from daybook._repository import Repository, clone, init, open, repair
from daybook._results import Results
from daybook._serving import Server
from daybook._stations import stations
from daybook.errors import (
    ClusterError,
    ConflictError,
    DamageError,
    DaybookError,
    DaybookWarning,
    DownloadError,
    InputError,
    MissingFileError,
    NoCommitError,
    NoRepositoryError,
    NotFoundError,
    NotHeldError,
    QueryError,
    RefusedError,
    RemoteAheadError,
    RepositoryExistsError,
    SplitError,
    StorageError,
    UnknownNameError,
    UsageError,
)

__version__: str = VERSION

__all__ = [
    "ClusterError",
    "ConflictError",
    "DamageError",
    "DaybookError",
    "DaybookWarning",
    "DownloadError",
    "History",
    "InputError",
    "MissingFileError",
    "NoCommitError",
    "NoRepositoryError",
    "NotFoundError",
    "NotHeldError",
    "Plot",
    "PlottableResults",
    "SeriesResults",
    "QueryError",
    "RefusedError",
    "RemoteAheadError",
    "Repository",
    "RepositoryExistsError",
    "Results",
    "Server",
    "SplitError",
    "StorageError",
    "UnknownNameError",
    "UsageError",
    "clone",
    "cluster",
    "errors",
    "init",
    "open",
    "rainiest",
    "repair",
    "reports",
    "split",
    "stations",
]
