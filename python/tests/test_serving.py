"""The server, from `Repository.serve` and from the installed command."""

import io
import signal
import subprocess
from urllib.error import URLError
from urllib.request import urlopen

import pandas as pd
import pyarrow as pa
import pytest
from support import COMMAND, TIMEOUT_SECONDS, VALLEY

import daybook


def read_url(url):
    with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        return response.read()


def test_pandas_and_arrow_read_the_rows_of_the_same_call(repo):
    expected = repo.history("prcp", station=VALLEY).to_arrow()
    with repo.serve(port=0, timeout=TIMEOUT_SECONDS, memory="1G", concurrency=2) as server:
        url = f"{server.url}api/history?table=prcp&station={VALLEY}&format="
        stream = pa.ipc.open_stream(io.BytesIO(read_url(url + "arrow")))
        assert stream.read_all().equals(expected, check_metadata=True)
        values = expected["value"].to_pandas()
        pd.testing.assert_series_equal(pd.read_csv(url + "csv")["value"], values)
        pd.testing.assert_series_equal(pd.read_parquet(url + "parquet")["value"], values)
        assert daybook.clone(server.url, "copy").status().revision == repo.status().revision
    with pytest.raises(URLError, match="refused"):
        read_url(url + "csv")


@pytest.mark.parametrize(
    "arguments",
    [{"bind": "here"}, {"memory": "much"}, {"timeout": 0}, {"allow_host": "example.org/data"}],
)
def test_invalid_arguments_are_named(repo, arguments):
    with pytest.raises(daybook.UsageError, match=f"^{next(iter(arguments))}: expected"):
        repo.serve(port=0, **arguments)


def test_pinned_repository_is_not_served(repo):
    with pytest.raises(daybook.UsageError, match="every revision"):
        repo.at("as-published").serve(port=0)


def test_installed_command_serves_pages_until_interrupted(repo):
    command = [*COMMAND, "-C", "weather", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stderr.readline().split()[-1]
            assert b"assets/app.js" in read_url(url)
            assert read_url(f"{url}api/sql?q=SELECT+7+AS+n&format=csv") == b"n\n7\n"
            process.send_signal(signal.SIGINT)
            assert process.wait(TIMEOUT_SECONDS) == -signal.SIGINT
        finally:
            process.kill()
