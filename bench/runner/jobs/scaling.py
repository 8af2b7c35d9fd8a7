"""How time and memory grow with the input, and how leaf size trades size against speed."""

from collections.abc import Iterator
from dataclasses import replace

from runner.context import BenchmarkContext, job
from runner.fingerprints import DAILY_ROWS, HOURLY_ROWS, require_equal
from runner.jobs.revisions import correct_first_day
from runner.measure import (
    Command,
    Measurement,
    get_directory_size,
    measure_program,
    run_command,
    select_median,
)
from runner.report import (
    ReportRow,
    check_import_memory,
    check_time_ratio,
    format_cost,
    format_duration,
    format_size,
)
from runner.workloads import Workload

_MAX_TENFOLD_TIME_RATIO = 12
# The maximum growth, for ten times the input, of a cost that should be constant.
_MAX_CONSTANT_COST_RATIO = 1.5
_ISD_STATIONS = 13_000
_IMPORT_REPEATS = 3


def _label_as_tenth(measurement: Measurement) -> Measurement:
    return replace(measurement, label="a tenth of the input")


def _measure_read(context: BenchmarkContext, workload: Workload, command: Command) -> Measurement:
    full_command: Command = [
        context.daybook.binary,
        "-C",
        context.daybook.get_repository(workload),
        *command,
    ]
    return measure_program("Daybook", full_command, repeats=context.daybook.repeats)


def _measure_import(context: BenchmarkContext, workload: Workload) -> Measurement:
    """Takes a median: one run can vary by 25%, more than the tenfold target's margin."""
    return select_median([context.daybook.measure_import(workload) for _ in range(_IMPORT_REPEATS)])


def _measure_correction(context: BenchmarkContext, workload: Workload) -> Measurement:
    copies = (context.daybook.copy_repository(workload) for _ in range(context.daybook.repeats))
    return select_median([correct_first_day(context, workload, copy) for copy in copies])


@job(on_request=True)
def scaling_hourly(context: BenchmarkContext) -> Iterator[ReportRow]:
    small, large = (
        _measure_import(context, context.get_workload("hourly", scale_factor))
        for scale_factor in (1, 10)
    )
    yield check_time_ratio(large, _label_as_tenth(small), _MAX_TENFOLD_TIME_RATIO, "import")
    yield check_import_memory(large)


@job("wide", "deep")
def scaling(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    workloads = (context.get_workload(workload.name, 0.1), workload)
    small, large = (_measure_import(context, sized_workload) for sized_workload in workloads)
    yield check_time_ratio(large, _label_as_tenth(small), _MAX_TENFOLD_TIME_RATIO, "import")


@job("deep")
def steady(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    workloads = (context.get_workload(workload.name, 0.1), workload)
    commands = {"opening": ["tables"], "one day": ["show", "tmax", f"{workload.years[-1]}-07-01"]}
    for metric, command in commands.items():
        small, large = (
            _measure_read(context, sized_workload, command) for sized_workload in workloads
        )
        yield check_time_ratio(large, _label_as_tenth(small), _MAX_CONSTANT_COST_RATIO, metric)
    small, large = (_measure_correction(context, sized_workload) for sized_workload in workloads)
    yield check_time_ratio(
        large, _label_as_tenth(small), _MAX_CONSTANT_COST_RATIO, "one correction"
    )


@job(on_request=True)
def full_hourly(context: BenchmarkContext) -> Iterator[ReportRow]:
    """The generator limits the stream's rate, so the timed import reads a saved copy."""
    pipeline = """"$0" generate hourly - --level 1 --seed "$1" --stations "$2" | tee "$3" |
        "$4" -C "$5" import isd /dev/stdin"""
    imports = []
    for stations in (round(count * context.scale) for count in (_ISD_STATIONS / 10, _ISD_STATIONS)):
        workload = Workload("full-hourly", "isd", context.daybook.create_empty_directory("archive"))
        repository, archive = (
            context.daybook.create_empty_directory("copy"),
            workload.directory / "2023.tar.gz",
        )
        inputs: Command = [
            str(context.seed),
            str(stations),
            archive,
            context.daybook.binary,
            repository,
        ]
        command: Command = ["bash", "-o", "pipefail", "-c", pipeline, context.daybook.tool, *inputs]
        streamed = replace(
            measure_program("streamed", command), fingerprint=context.daybook.read_head(repository)
        )
        daybook_run = _measure_import(context, workload)
        head = context.daybook.read_head(context.daybook.get_repository(workload))
        require_equal([streamed, replace(daybook_run, fingerprint=head)])
        imports.append(daybook_run)
        name = f"{stations:,} stations"
        yield ReportRow(f"{name}, streamed", format_cost(streamed))
        yield ReportRow(
            f"{name}, size",
            format_size(daybook_run.size),
            f"input {format_size(get_directory_size(workload.directory))}",
        )
        yield check_import_memory(
            replace(daybook_run, peak_memory=max(daybook_run.peak_memory, streamed.peak_memory))
        )
    yield check_time_ratio(
        imports[1], _label_as_tenth(imports[0]), _MAX_TENFOLD_TIME_RATIO, "import"
    )


@job(on_request=True)
def full_wide(context: BenchmarkContext) -> Iterator[ReportRow]:
    workloads = [context.get_workload("wide-years", scale_factor) for scale_factor in (0.1, 1)]
    small, large = (_measure_import(context, sized_workload) for sized_workload in workloads)
    yield check_time_ratio(large, _label_as_tenth(small), _MAX_TENFOLD_TIME_RATIO, "import")
    yield check_import_memory(large)
    yield ReportRow(
        "size",
        format_size(large.size),
        f"input {format_size(get_directory_size(workloads[1].directory))}",
    )
    yield from steady(context, workloads[1])
    mean = "SELECT year(commit_date), avg(value) FROM history_tmax GROUP BY 1"
    reads = {
        "one station's history": [
            "history",
            "tmax",
            "--station",
            workloads[1].station,
            "-r",
            "csv",
        ],
        "top 500": ["top", "prcp", "-n", "500"],
        "SQL mean by year": ["sql", "-q", mean],
        "every station's trend": ["trend", "tmax", "--keep-sparse", "-r", "csv"],
        "verify": ["verify"],
    }
    for metric, command in reads.items():
        small, large = (_measure_read(context, workload, command) for workload in workloads)
        yield check_time_ratio(large, _label_as_tenth(small), _MAX_TENFOLD_TIME_RATIO, metric)


@job("deep")
def streaming(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    repositories = [
        context.daybook.get_repository(w)
        for w in (context.get_workload(workload.name, 0.1), workload)
    ]
    for name in ("history", "log", "clone"):
        peaks = []
        for repository in repositories:
            commands: dict[str, Command] = {
                "history": ["history", "tmax", "-r", "csv"],
                "log": ["log", "-r", "csv"],
                "clone": ["clone", repository, context.daybook.create_empty_directory("clone")],
            }
            peaks.append(context.daybook.measure_command(repository, *commands[name]).peak_memory)
        small, large = peaks
        baseline_text, ratio = (
            f"a tenth of the input {format_size(small)}",
            f"{large / small:.2f}x the memory",
        )
        yield ReportRow(
            name,
            format_size(large),
            baseline_text,
            ratio,
            f"≤ {_MAX_CONSTANT_COST_RATIO}x",
            large <= small * _MAX_CONSTANT_COST_RATIO,
        )


@job("hourly", "wide", "deep", on_request=True)
def leaf_sizes(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    hourly = workload.source == "isd"
    table, shape = ("air_temp", HOURLY_ROWS) if hourly else ("tmax", DAILY_ROWS)
    source = context.daybook.get_repository(workload)
    query = ["history", table, "--station", workload.station]
    expected, _ = context.daybook.measure_in_process(source, query, shape)
    for leaf_size in (32, 64, 128, 256, 512, 1024, 2048, 4096):
        copy = context.daybook.create_empty_directory("copy")
        run_command(
            [context.daybook.tool, "rewrite", source, copy, table, f"--leaf-size={leaf_size}"]
        )
        history, _ = context.daybook.measure_in_process(copy, query, shape)
        require_equal([expected, history])
        size = format_size(get_directory_size(copy))
        result = f"{size}; one station's history {format_duration(history.seconds)}"
        yield ReportRow(f"{table}, {leaf_size} rows a leaf", result)
