"""Measures the coordinator's serial time in a Dask job, and projects the speedup of 100 workers.

    python3 bench/cluster.py [--tool PATH] [--scale F] [--seed N] [--work DIR] [WORKLOAD...]

Requires a release build of `daybook[dask]`. One worker process runs the tasks, and the coordinator
receives no result until all have finished. There is thus no CPU contention, and the coordinator's
non-waiting time is the serial fraction. Every result is compared with a single-process run.
"""

import argparse
import functools
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from distributed import Client, LocalCluster, wait
from runner.servers import serve_from_thread

import daybook
from daybook.cluster import Engine, _dask
from daybook.cluster._engine import TaskRequest, TaskResults

PROJECTED_WORKER_COUNT = 100
# The archive, its default station count, and enough years that the first does not dominate.
WORKLOADS = {"hourly": ("isd", 240, 4), "wide": ("ghcn", 30_000, 4), "deep": ("ghcn", 200, 125)}

ClusterJob = Callable[[Engine | None], object]


class TimingEngine(Engine):
    """A Dask engine that waits for all tasks of a round, and times the wait and each task."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.wait_seconds = 0.0
        self.task_seconds: list[float] = []

    def start(self, requests: Sequence[TaskRequest]) -> TaskResults:
        futures = self.client.map(run_timed_task, [request for _, request in requests], pure=False)
        start = time.perf_counter()
        wait(futures)
        self.wait_seconds += time.perf_counter() - start
        for (name, _), future in zip(requests, futures, strict=True):
            seconds, result = future.result()
            if not name.endswith("undated"):
                self.task_seconds.append(seconds)
            yield result


def run_timed_task(order: bytes) -> tuple[float, bytes]:
    start = time.perf_counter()
    result = _dask.run_task(order)
    return time.perf_counter() - start, result


def generate_workload(tool: Path, work_directory: Path, name: str, scale: float, seed: int) -> Path:
    """Generates a workload in the directory layout of NOAA's server."""
    archive, stations, years = WORKLOADS[name]
    stations = max(2, round(stations * scale))
    directory = work_directory / f"cluster-{name}-{stations}-seed{seed}"
    if not directory.exists():
        temp_path = directory.with_suffix(".unfinished")
        shutil.rmtree(temp_path, ignore_errors=True)
        options = [f"--stations={stations}", f"--years={years}", f"--seed={seed}"]
        subprocess.run([str(tool), "generate", name, str(temp_path), *options], check=True)
        if archive == "ghcn":
            (temp_path / "by_year").mkdir()
            for path in temp_path.glob("*.gz"):
                path.rename(temp_path / "by_year" / path.name)
        temp_path.rename(directory)
    return directory


def create_jobs(
    archive: str, directory: Path, url: str, temp_directory: Path
) -> dict[str, ClusterJob]:
    years = sorted(path.name[:4] for path in directory.rglob("*.gz"))

    def run_import(client: Engine | None, **inputs: object) -> object:
        repository = daybook.init(tempfile.mkdtemp(dir=temp_directory))
        return getattr(repository, f"import_{archive}")(client=client, **inputs).head_commit

    def run_scan(client: Engine | None) -> object:
        report = tempfile.mkdtemp(dir=temp_directory)
        return daybook.rainiest(directory, out=report, client=client).to_arrow()

    jobs: dict[str, ClusterJob] = {
        "import files": functools.partial(run_import, paths=directory),
        "download": functools.partial(run_import, years=f"{years[0]}-{years[-1]}", source=url),
    }
    return jobs | ({"rain report": run_scan} if archive == "ghcn" else {})


def measure_job(name: str, job: ClusterJob, client: Client) -> str:
    expected, engine = job(None), TimingEngine(client)
    start = time.perf_counter()
    result = job(engine)
    coordinator_seconds = time.perf_counter() - start - engine.wait_seconds
    if result != expected:
        raise SystemExit(f"{name}: the cluster's result differs from the single-process result")

    task_count, worker_seconds = len(engine.task_seconds), sum(engine.task_seconds)
    # Projects one year per worker, with no overlap between coordinator and worker time.
    serial_seconds, mean_task_seconds = (
        PROJECTED_WORKER_COUNT * coordinator_seconds / task_count,
        worker_seconds / task_count,
    )
    speedup = (serial_seconds + PROJECTED_WORKER_COUNT * mean_task_seconds) / (
        serial_seconds + mean_task_seconds
    )
    bottleneck = "the coordinator" if serial_seconds > mean_task_seconds else "one year's task"
    coordinator_fraction = coordinator_seconds / (coordinator_seconds + worker_seconds)
    cells = [
        name,
        task_count,
        f"{worker_seconds:.2f} s",
        f"{coordinator_seconds:.3f} s",
        f"{coordinator_fraction:.1%}",
    ]
    return "| " + " | ".join(map(str, [*cells, f"{speedup:.0f}x", bottleneck])) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--tool", type=Path, default=Path("target/release/daybook-bench"))
    parser.add_argument("--work", type=Path, default=Path("target/bench"))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the stations")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for name in set(arguments.workloads) - WORKLOADS.keys():
        parser.error(f"unknown workload {name}")
    work_directory = arguments.work.resolve()
    work_directory.mkdir(parents=True, exist_ok=True)

    print(
        f"| Job | Years | Tasks | Coordinator | Its share | {PROJECTED_WORKER_COUNT} workers gain"
        " | Limit |"
    )
    print("|---" * 7 + "|")
    cluster = LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        client.run(lambda: daybook.__version__)
        for name in arguments.workloads or WORKLOADS:
            directory = generate_workload(
                arguments.tool, work_directory, name, arguments.scale, arguments.seed
            )
            with (
                serve_from_thread(directory) as url,
                tempfile.TemporaryDirectory(dir=work_directory) as temp_directory,
            ):
                for title, job in create_jobs(
                    WORKLOADS[name][0], directory, url, Path(temp_directory)
                ).items():
                    print(measure_job(f"{name}: {title}", job, client), flush=True)


if __name__ == "__main__":
    main()
