"""Benchmarks Daybook against DuckDB and DoltLite, compares results, and prints a Markdown table."""

import argparse
import os
import sys
from fnmatch import fnmatch
from pathlib import Path

import runner.jobs  # noqa: F401 - fills JOBS
from runner.context import JOBS, BenchmarkContext, Job, JobSkippedError
from runner.daybook import Daybook
from runner.measure import JobError
from runner.peers import Peers
from runner.report import HEADER, ReportRow

TARGET_DIRECTORY = Path(__file__).resolve().parent.parent / "target"


def build_argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("jobs", nargs="*", metavar="JOB", help="names or patterns, such as 'history-*'")
    add("--list", action="store_true", help="list the jobs")
    add(
        "--daybook",
        type=Path,
        default=TARGET_DIRECTORY / "release/daybook",
        help="the binary to measure",
    )
    add("--baseline", type=Path, help="another daybook binary, for the 'baseline-*' jobs")
    add("--tool", type=Path, help="daybook-bench (default: beside daybook)")
    add(
        "--work",
        type=Path,
        default=TARGET_DIRECTORY / "bench",
        help="directory for inputs and databases",
    )
    add("--seed", type=int, default=1)
    add("--scale", type=float, default=1.0, help="the workloads' size; 0.05 makes a quick run")
    add("--repeats", type=int, default=7, help="timed runs of each query")
    add("--daybook-only", action="store_true", help="reuse the peers' cached measurements")
    add("--real", type=Path, default=os.environ.get("DAYBOOK_TEST_DATA"), help="NOAA's real files")
    return parser


def create_context(options: argparse.Namespace) -> BenchmarkContext:
    work_directory = options.work.resolve() / f"seed{options.seed}-scale{options.scale:g}"
    binary, tool = options.daybook.resolve(), options.tool.resolve()
    daybook = Daybook(binary, tool, work_directory / "daybook", options.repeats)
    baseline = options.baseline and Daybook(
        options.baseline.resolve(), tool, work_directory / "baseline", options.repeats
    )
    peers = Peers(work_directory / "peers", options.repeats, reuse=options.daybook_only)
    return BenchmarkContext(
        daybook,
        peers,
        work_directory / "workloads",
        options.real,
        options.seed,
        options.scale,
        baseline,
    )


def run_job(job: Job, context: BenchmarkContext) -> bool:
    """Prints each row as the job yields it, and returns False if the job failed."""
    try:
        for row in job.run(context):
            print(row.format(job.name), flush=True)
    except JobSkippedError as reason:
        print(ReportRow("skipped", str(reason)).format(job.name), flush=True)
    except JobError as error:
        print(ReportRow("**failed**", "").format(job.name), flush=True)
        print(f"{job.name}: {error}", file=sys.stderr)
        return False
    return True


def main() -> int:
    parser = build_argument_parser()
    options = parser.parse_args()
    if options.list:
        print("\n".join(job.name + " (on request)" * job.on_request for job in JOBS))
        return 0
    for pattern in options.jobs:
        if not any(fnmatch(job.name, pattern) for job in JOBS):
            parser.error(f"no job matches {pattern!r}; see --list")
    if options.repeats < 1 or options.scale <= 0:
        parser.error("--repeats and --scale must be positive")
    options.tool = options.tool or options.daybook.with_name("daybook-bench")
    for binary in (options.daybook, options.tool):
        if not binary.is_file():
            parser.error(f"no {binary}; run: cargo build --release --workspace")

    selected = [job for job in JOBS if any(fnmatch(job.name, pattern) for pattern in options.jobs)]
    # Otherwise a remote read would be timed with what an earlier one has cached.
    os.environ["DAYBOOK_CACHE_MB"] = "0"
    context = create_context(options)
    print(HEADER, flush=True)
    successes = [
        run_job(job, context) for job in selected or JOBS if selected or not job.on_request
    ]
    return 0 if all(successes) else 1


if __name__ == "__main__":
    sys.exit(main())
