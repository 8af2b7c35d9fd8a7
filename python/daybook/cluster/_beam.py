"""The Apache Beam engine.

A pipeline returns nothing to the program that ran it. So the results go to text files, under the
pipeline's `--temp_location` or else in a local directory, and are read back from there.
"""

import tempfile
from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from uuid import uuid4

import apache_beam as beam
from apache_beam.io.filesystem import BeamIOError
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import GoogleCloudOptions, PipelineOptions
from apache_beam.runners.runner import create_runner

from daybook import _daybook
from daybook.cluster._engine import Engine, TaskRequest, TaskResults
from daybook.errors import ClusterError


class Beam(Engine):
    """Runs tasks as a Beam pipeline."""

    def __init__(self, runner: str, options: Sequence[str]) -> None:
        try:
            self.runner = create_runner(runner)
        except (ImportError, ValueError) as error:
            raise ClusterError(str(error)) from error
        self.options = PipelineOptions(["--runner", runner, *options])
        try:
            self.options.get_all_options()
        except SystemExit as error:
            raise ClusterError("Beam cannot use these pipeline options") from error

    def start(self, requests: Sequence[TaskRequest]) -> TaskResults:
        # Constructing the pipeline copies the options, and gives `temp_location` its default there.
        pipeline = beam.Pipeline(self.runner, self.options)
        temp_location = (
            pipeline.options.view_as(GoogleCloudOptions).temp_location or tempfile.gettempdir()
        )
        directory = FileSystems.join(temp_location, f"daybook-{uuid4().hex}", "")
        prefix = FileSystems.join(directory, "results")
        try:
            with pipeline:
                _ = (
                    pipeline
                    | "Plan" >> beam.Create(enumerate(request for _, request in requests))
                    | "Run" >> beam.MapTuple(run_task)
                    | "Write" >> beam.io.WriteToText(prefix)
                )
            results = read_results(prefix)
        finally:
            with suppress(BeamIOError):
                # The first path deletes the contents, and the second a local directory itself.
                FileSystems.delete([directory, directory[:-1]])
        if len(results) < len(requests):
            raise ClusterError(
                f"the pipeline has ended, but its workers' results are not in {temp_location}: "
                "give a --temp_location that all machines can reach"
            )
        for index in range(len(requests)):
            yield results[index]


def run_task(index: int, request: bytes) -> str:
    """Runs one task on a worker, and returns its result as a line."""
    return f"{index} {b64encode(_daybook.run_task(request)).decode()}"


def read_results(prefix: str) -> dict[int, bytes]:
    results = {}
    for match in FileSystems.match([f"{prefix}*"])[0].metadata_list:
        with FileSystems.open(match.path) as file:
            for index, result in map(bytes.split, file.read().splitlines()):
                results[int(index)] = b64decode(result)
    return results
