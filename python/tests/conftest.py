"""Each test runs in its own temporary directory."""

import os
import signal
from pathlib import Path

import pytest
from support import EXAMPLES, Server

import daybook


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    """Child processes import the package under test, and a failed request is not repeated."""
    # A shell starts a background job with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(daybook.__file__).parents[1]), prepend=os.pathsep)
        patch.setenv("DAYBOOK_AUTHOR", "Tests")
        patch.setenv("DAYBOOK_NET_RETRIES", "0")
        patch.setenv("DAYBOOK_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def repo():
    """Both examples, imported into the directory `weather`."""
    repository = daybook.init("weather")
    repository.import_isd(EXAMPLES / "isd")
    repository.import_ghcn(EXAMPLES / "ghcn", tag="as-published")
    return repository


@pytest.fixture
def server(tmp_path):
    """Serves the directory `site`."""
    (tmp_path / "site").mkdir()
    site = Server(tmp_path / "site")
    yield site
    site.close()
