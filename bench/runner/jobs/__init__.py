"""The jobs: importing a module adds its functions to `runner.context.JOBS`."""

from runner.jobs import (
    archive,
    check,
    climate,
    commands,
    downloads,
    histories,
    import_patterns,
    imports,
    indices,
    python,
    reads,
    regressions,
    revisions,
    scaling,
    serve,
    stations,
)

__all__ = [
    "archive",
    "check",
    "climate",
    "commands",
    "downloads",
    "histories",
    "import_patterns",
    "imports",
    "indices",
    "python",
    "reads",
    "regressions",
    "revisions",
    "scaling",
    "serve",
    "stations",
]
