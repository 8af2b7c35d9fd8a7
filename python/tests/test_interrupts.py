"""Calls release the GIL and stop on Ctrl-C, also while they are blocked.

The signal is sent by a Python thread, which could not run if the call held the GIL.
"""

import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pyarrow
import pytest
from support import COMMAND, TIMEOUT_SECONDS, VALLEY, WET_DAY, run_command

import daybook

JOIN = "FROM history_prcp a, history_tmax b, history_tmin c, history_prcp d, history_tmax e"
ENDLESS_SUM = f"SELECT sum(a.value * b.value * c.value * d.value * e.value) {JOIN}"


@pytest.fixture(autouse=True)
def default_handler():
    """A test run in the background inherits an ignored SIGINT."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@contextmanager
def expect_interrupt(wait=lambda: time.sleep(0.2), raising=KeyboardInterrupt):
    """Sends SIGINT when `wait` returns, and expects the block to raise."""

    def send_sigint():
        wait()
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=send_sigint, daemon=True).start()
    with pytest.raises(raising) as caught:
        yield caught


def wait_until_idle():
    """Waits until the process uses no CPU, so that cancelled operations have ended."""
    deadline, busy = time.monotonic() + TIMEOUT_SECONDS, 1
    while busy > 0.002:
        assert time.monotonic() < deadline, "the call was not cancelled"
        before = time.process_time()
        time.sleep(0.2)
        busy = time.process_time() - before


def test_cancelled_import_commits_nothing_and_releases_lock(repo):
    before, pipe = repo.status(), []
    os.mkfifo("slow.csv")

    def write_to_pipe():
        pipe.append(os.open("slow.csv", os.O_WRONLY))
        os.write(pipe[0], f"{VALLEY},20240301,PRCP,10,,,7,\n".encode())

    with expect_interrupt(write_to_pipe):
        repo.import_ghcn("slow.csv")
    repo.delete_tag("as-published")
    os.close(pipe[0])
    wait_until_idle()
    assert repo.status().revision == before.revision
    assert not list(Path(repo.location).glob("draft-*"))


def test_write_cancelled_while_waiting_for_lock_never_commits(repo):
    before = repo.status()
    with Path(repo.location, "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with expect_interrupt():
            repo.rewind(WET_DAY)
    wait_until_idle()
    assert repo.status() == before


def test_stalled_download_can_be_cancelled_and_retried(server):
    repo = daybook.init()
    server.publish("USW00099901", days=3)
    server.should_stall = lambda path: path.endswith(".psv")
    with expect_interrupt(server.has_stalled.wait):
        repo.import_ghcnh(years=2024, source=server.url)
    server.resumed.set()
    wait_until_idle()
    assert repo.status().revision is None
    assert repo.import_ghcnh(years=2024, source=server.url).days.added == 3


@pytest.mark.parametrize("call", ["clone", "pull", "top"])
def test_call_to_stalled_remote_can_be_cancelled_and_retried(repo, server, call):
    repo.push(server.directory)
    empty, remote = daybook.init("empty"), daybook.open(server.url)
    remote.status()
    run = {
        "clone": lambda: daybook.clone(server.url, "copy").status(),
        "pull": lambda: empty.pull(server.url),
        "top": lambda: remote.top("air_temp"),
    }[call]
    server.should_stall = lambda path: path.endswith(".pack")
    with expect_interrupt(server.has_stalled.wait):
        run()
    server.resumed.set()
    wait_until_idle()
    assert empty.status().revision is None and not Path("copy/.daybook/root").exists()
    assert run().revision == repo.status().revision


def test_sigint_cancels_query(repo):
    with expect_interrupt():
        repo.sql(ENDLESS_SUM)
    wait_until_idle()


def test_cancelled_stream_can_be_read_again(repo):
    endless = repo.sql(f"SELECT a.value {JOIN}")
    for read in (endless.to_arrow, endless.to_polars, lambda: endless.write("endless.parquet")):
        with expect_interrupt():
            read()
        wait_until_idle()
    assert os.listdir() == ["weather"]
    assert endless.head(1).to_arrow().num_rows == 1


def test_sigint_fails_c_stream_with_arrow_error(repo):
    endless = repo.sql(f"SELECT a.value {JOIN}")
    with expect_interrupt(raising=pyarrow.ArrowInvalid) as caught:
        pyarrow.table(endless)
    assert "KeyboardInterrupt" in str(caught.value)
    wait_until_idle()


def test_sigint_terminates_command_without_commit(repo):
    before = repo.status().revision
    os.mkfifo("slow.csv")
    line = [*COMMAND, "-C", "weather", "import", "ghcn", "slow.csv"]
    with subprocess.Popen(line, stderr=subprocess.PIPE) as process, open("slow.csv", "w"):
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT_SECONDS) == -signal.SIGINT
        assert process.stderr.read() == b""
    assert repo.status().revision == before


def test_command_exits_successfully_on_closed_pipe(repo):
    line = [*COMMAND, "-C", "weather", "sql", "-r", "csv", "-q", f"SELECT a.value {JOIN}"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"value\n"
        process.stdout.close()
        assert (process.wait(TIMEOUT_SECONDS), process.stderr.read()) == (0, b"")


def test_command_has_exit_codes_and_version_of_binary():
    assert run_command("--version").stdout == f"daybook {daybook.__version__}\n"
    assert [run_command(word, check=False).returncode for word in ("status", "nonsense")] == [1, 2]


def test_python_can_exit_while_a_query_runs(repo):
    script = f"""
import threading, time, daybook
repo = daybook.open("weather")
unread = repo.sql("SELECT a.value {JOIN}")
threading.Thread(target=repo.sql, args=["{ENDLESS_SUM}"], daemon=True).start()
time.sleep(0.2)
"""
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, timeout=TIMEOUT_SECONDS
    )
    assert (process.returncode, process.stderr) == (0, b"")
