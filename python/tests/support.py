"""What the tests share beside their fixtures."""

import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
EXAMPLES = PROJECT / "examples"
COMMAND = [sys.executable, "-m", "daybook"]

AIRPORT = "99000299999"
VALLEY = "XAC00000002"
WET_DAY = "2024-01-17"

# How long to wait for what must happen. It only keeps a failing test from hanging.
TIMEOUT_SECONDS = 120


def require(found, what):
    """Passes `found` on. Without it the test is skipped, or in CI fails."""
    if not found:
        report_missing = pytest.fail if "DAYBOOK_TEST_REQUIRE_ALL" in os.environ else pytest.skip
        report_missing(f"needs {what}")
    return found


def get_real_data(relative):
    """A file or directory among the real files that `DAYBOOK_TEST_DATA` points at."""
    path = Path(os.environ.get("DAYBOOK_TEST_DATA", os.devnull), relative)
    return require(path.exists() and path, f"$DAYBOOK_TEST_DATA/{relative}")


def run_command(*arguments, check=True):
    """Runs `daybook` in the current directory."""
    process = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)
    assert process.returncode == 0 or not check, process.stderr
    return process


def read_column(results, name):
    return results.to_arrow()[name].to_pylist()


def read_files(directory):
    """The bytes of each file in or below a directory."""
    files = (path for path in Path(directory).rglob("*") if path.is_file())
    return {path.relative_to(directory): path.read_bytes() for path in files}


def format_hourly_file(station, days):
    """A GHCNh station's reports of the first `days` of March 2024."""
    qualities = [f"temperature_{x}" for x in ("Quality_Code", "Report_Type", "Source_Code")]
    header = "|".join(["STATION", "DATE", "temperature", *qualities]) + "\n"
    reports = (f"{station}|2024-03-{d:02}T06:00:00|{d}.5|5|FM15|343\n" for d in range(1, days + 1))
    return header + "".join(reports)


class Server:
    """Serves a directory on loopback. It can keep requests waiting, or fail them."""

    def __init__(self, directory):
        self.directory = directory
        self.should_stall = self.should_fail = lambda path: False
        self.has_stalled, self.resumed = threading.Event(), threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, self))
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=[0.01]).start()

    def put(self, relative, text):
        path = self.directory / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def publish(self, station, days):
        self.put(
            f"access/by-year/2024/psv/GHCNh_{station}_2024.psv", format_hourly_file(station, days)
        )

    def close(self):
        self.resumed.set()
        self._http.shutdown()
        self._http.server_close()


class _Handler(SimpleHTTPRequestHandler):
    def __init__(self, site, *connection):
        self.site = site
        super().__init__(*connection, directory=site.directory)

    def send_head(self):
        if self.site.should_stall(self.path):
            self.site.has_stalled.set()
            self.site.resumed.wait()
        return self.send_error(500) if self.site.should_fail(self.path) else super().send_head()

    def log_message(self, *_):
        pass
