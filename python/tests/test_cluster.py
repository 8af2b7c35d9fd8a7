"""Jobs on a Dask cluster of separate processes, beside the same jobs in one process."""

import os
import signal
import threading
import time
from pathlib import Path

import dask
import pandas
import pytest
from cluster_support import KEY_ID, S3, SECRET, FaultProxy, read_files, write_grids, write_rain
from distributed import Client, LocalCluster
from support import AIRPORT, EXAMPLES, TIMEOUT_SECONDS, run_command

import daybook

YEARS = range(2001, 2006)
SHARED = "s3://private/temp"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """The bucket, which this process and its children reach through `s3.proxy`."""
    server = S3(tmp_path_factory.mktemp("s3"))
    server.proxy = FaultProxy(server.port)
    try:
        server.wait()
        with pytest.MonkeyPatch.context() as patch:
            for name in [name for name in os.environ if name.startswith("AWS_")]:
                patch.delenv(name)
            patch.setenv("AWS_ENDPOINT_URL", server.proxy.url)
            patch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
            patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
            yield server
    finally:
        server.proxy.close()
        server.close()


@pytest.fixture(scope="module")
def cluster(s3):
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "2GiB"}
    with (
        # A killed worker is started again, which on a busy machine takes longer than Dask waits.
        dask.config.set({"distributed.deploy.lost-worker-timeout": TIMEOUT_SECONDS}),
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster):
    """With both workers, also after a test that has killed one."""
    cluster.wait_for_workers(2, timeout=TIMEOUT_SECONDS)
    return cluster


@pytest.fixture
def site(server):
    """A fault proxy in front of the web server."""
    proxy = FaultProxy(int(server.url.rpartition(":")[2]))
    write_rain(server.directory, YEARS)
    yield proxy
    proxy.close()


def assert_killed_and_retried(proxy, client):
    """A worker died in the middle of a request, and the task's next run made it again."""
    [(worker, request)] = proxy.killed_workers
    assert proxy.count(request) >= 2
    assert worker.pid not in client.run(os.getpid).values()


def assert_same_data(ours, theirs, tables=("stations", "station_details")):
    ours.verify()
    assert ours.log().to_arrow().equals(theirs.log().to_arrow())
    for table in tables:
        assert ours.show(table).to_arrow().equals(theirs.show(table).to_arrow()), table
    assert not list(Path(ours.location).glob("daybook-job-*"))


def test_download_survives_worker_killed_during_upload(client, s3, site, server):
    local, clustered = daybook.init("local"), daybook.init("clustered")
    expected = local.import_ghcn(years=YEARS, source=site.url)
    s3.proxy.kill_at(client, "PUT", ".pack")
    imported = clustered.import_ghcn(years=YEARS, source=site.url, client=client, shared=SHARED)
    [(worker, _)] = s3.proxy.killed_workers
    packs = [path for method, path in s3.proxy.requests if method == "PUT" and ".pack" in path]
    assert len(packs) > len(YEARS) and worker.pid not in client.run(os.getpid).values()
    assert (imported.head_commit, imported.rows) == (expected.head_commit, expected.rows)
    assert_same_data(clustered, local, ["stations", "station_details", "sources"])
    assert s3.files("temp") == {}

    # Workers now need what the repository has, and a correction must stay on top.
    write_rain(server.directory, [2003], range(450), seed=1)
    for repository in (local, clustered):
        repository.correct(
            "prcp", station="USC00000007", day="2003-01-02", set={"value": 1.5}, message="Correct"
        )
    # The new file lacks some values of its last day.
    expected = local.update(allow_removals=True)
    imported = clustered.update(allow_removals=True, client=client, shared=SHARED)
    assert (imported.rows, imported.overruled) == (expected.rows, expected.overruled)
    assert imported.rows.removed > 0 and len(imported.overruled) == 1
    assert_same_data(clustered, local)
    assert clustered.update().revision is None
    assert s3.files("temp") == {}


def test_rainiest_survives_worker_killed_during_read(client, site):
    expected = daybook.rainiest(years=YEARS, source=site.url, out="local")
    site.kill_at(client, "GET", "2003.csv.gz")
    ranked = daybook.rainiest(years=YEARS, source=site.url, out="clustered", client=client)
    assert_killed_and_retried(site, client)
    assert ranked.to_arrow().equals(expected.to_arrow()) and ranked.to_arrow().num_rows == 500
    assert read_files("clustered") == read_files("local")


def test_split_survives_worker_killed_during_write(client, s3):
    for name, content in read_files(write_grids(Path("grids"))).items():
        s3.put(f"grids/{name}", content)
    daybook.split("grids/*", "local")
    s3.proxy.kill_at(client, "PUT", "grid2_u.nc")
    report = daybook.split("s3://private/grids/*", "s3://private/splits", force=True, client=client)
    assert_killed_and_retried(s3.proxy, client)
    assert s3.files("splits") == read_files("local") and len(report.written) == 12


def test_shared_storage_defaults_to_repository_directory(client):
    write_rain(Path("in"), YEARS)
    local, clustered = daybook.init("local"), daybook.init("clustered")
    for archive, paths in [("ghcn", "in"), ("isd", EXAMPLES / "isd")]:
        expected = getattr(local, f"import_{archive}")(paths)
        imported = getattr(clustered, f"import_{archive}")(paths, client=client)
        assert (imported.tables, imported.left_out) == (expected.tables, expected.left_out)
    assert_same_data(clustered, local)


def test_command_with_scheduler_matches_local_output(client):
    write_rain(Path("in"), YEARS)
    write_grids(Path("grids"))
    scheduler = ["--scheduler", client.scheduler.address]

    def get_output_lines(*arguments):
        process = run_command(*arguments)
        return [line for line in process.stdout.splitlines() if not line.startswith("Revision")]

    expected = get_output_lines("-C", "local", "import", "ghcn", "in")
    assert (
        get_output_lines(
            "-C", "clustered", "import", "ghcn", "in", *scheduler, "--shared", "shared"
        )
        == expected
    )
    assert os.listdir("shared") == []
    assert get_output_lines("rainiest", "--scan", "in", *scheduler) == get_output_lines(
        "rainiest", "--scan", "in"
    )
    local = run_command("split", "-i", "grids/*", "-o", "a")
    assert run_command("split", "-i", "grids/*", "-o", "b", *scheduler).stderr == local.stderr
    assert read_files("b") == read_files("a")


def test_worker_error_has_file_and_line(client):
    write_rain(Path("in"), YEARS)
    Path("in/2009.csv").write_text("USC00000001,20090101,PRCP,5,,,7,\nUSC00000001,2009\n")
    repo = daybook.init("weather")
    for job in (repo.import_ghcn, daybook.rainiest):
        with pytest.raises(daybook.InputError) as caught:
            job("in", client=client)
        assert (caught.value.file, caught.value.line) == ("in/2009.csv", 2)
    assert repo.revisions().to_arrow().num_rows == 0
    assert sorted(os.listdir("weather/.daybook")) == ["lock", "root"]


def test_worker_with_other_version_is_rejected(client):
    def set_build_id(version):
        from daybook import _daybook

        run = vars(_daybook).setdefault("real_run_task", _daybook.run_task)
        ours = daybook.__version__.encode()
        _daybook.run_task = lambda *arguments: run(*arguments).replace(ours, version, 1)

    client.run(set_build_id, b"9" + daybook.__version__.encode()[1:])
    try:
        with pytest.raises(daybook.ClusterError, match=r"a worker has Daybook 9\."):
            daybook.init("weather").import_ghcn(EXAMPLES / "ghcn", client=client)
    finally:
        client.run(set_build_id, daybook.__version__.encode())


def test_tasks_carry_no_credentials(client, s3):
    payloads = []

    class RecordingEngine(daybook.cluster.Engine):
        def start(self, requests):
            payloads.extend(payload for _, payload in requests)
            return daybook.cluster.engine(client).start(requests)

    write_rain(Path("in"), [2001])
    daybook.init("weather").import_ghcn("in", client=RecordingEngine(), shared=SHARED)
    write_grids(Path("grids"), 1)
    daybook.split("grids/*", "s3://private/output", client=RecordingEngine())
    assert len(payloads) == 3 and all(b"s3://private/" in payload for payload in payloads)
    assert not any(
        secret.encode() in payload for payload in payloads for secret in (KEY_ID, SECRET)
    )


def test_sigint_cancels_tasks_and_removes_temporary_files(client, server):
    write_rain(server.directory, YEARS)
    server.should_stall = lambda path: path.endswith(".gz")

    def interrupt():
        if server.has_stalled.wait(TIMEOUT_SECONDS):
            signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    repo = daybook.init("weather")
    with pytest.raises(KeyboardInterrupt):
        repo.import_ghcn(years=YEARS, source=server.url, client=client, shared="shared")
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while os.listdir("shared") and time.monotonic() < deadline:
        time.sleep(0.05)
    server.resumed.set()
    # Each worker has one thread, so this runs after whatever it was doing.
    for worker in client.nthreads():
        client.submit(os.getpid, workers=worker, pure=False).result()
    assert os.listdir("shared") == [] and repo.revisions().to_arrow().num_rows == 0
    assert not any(client.processing().values())


def test_to_dask_has_known_divisions_and_pinned_revision(client):
    repo = daybook.init("weather")
    repo.import_ghcn(write_rain(Path("in"), YEARS))
    history = repo.history("prcp", from_="2001-01-03")
    frame, expected = history.to_dask(partition_rows=2000), history.to_pandas()
    repo.rewind("2002-01-01")

    assert frame.known_divisions and frame.npartitions == 10
    assert frame.divisions[0] == pandas.Timestamp("2001-01-03")
    assert frame.divisions[-1] == pandas.Timestamp("2005-01-10")
    whole = frame.compute(scheduler=client)
    assert whole.dtypes.to_dict() == frame.dtypes.to_dict()
    pandas.testing.assert_frame_equal(whole, expected.set_index("commit_date"), check_dtype=False)

    one_year = frame.loc["2004-01-01":"2004-12-31"]
    assert one_year.npartitions <= 3
    assert len(one_year.compute(scheduler=client)) == (expected.commit_date.dt.year == 2004).sum()
    assert frame.value.max().compute(scheduler=client) == expected.value.max()
    assert frame.index.size.compute(scheduler=client) == len(expected)


def test_to_dask_with_station_filter_empty_history_and_credentials(repo, server):
    history = repo.history("air_temp", station=AIRPORT, columns=["max", "data_points"])
    frame = history.to_dask(partition_rows=2)
    days = history.to_arrow().num_rows
    assert frame.npartitions == (days + 1) // 2
    assert list(frame.columns) == ["station", "max", "data_points", "commit_hash"]
    assert frame.data_points.sum().compute() == history.to_pandas().data_points.sum()
    assert len(repo.history("air_temp", to=1900).to_dask()) == 0

    repo.push(server.directory)
    private = daybook.open(server.url.replace("://", "://me:hunter2@"))
    with pytest.raises(daybook.ClusterError, match="carry no credentials"):
        private.history("prcp").to_dask()


def test_invalid_cluster_arguments_are_rejected(repo):
    with pytest.raises(TypeError, match="distributed.Client"):
        repo.import_ghcn(EXAMPLES / "ghcn", client="tcp://127.0.0.1:1")
    with pytest.raises(daybook.UsageError, match="shared"):
        repo.import_ghcn(EXAMPLES / "ghcn", shared="shared")
    with pytest.raises(daybook.UsageError, match="partition_rows"):
        repo.history("prcp").to_dask(partition_rows=0)
