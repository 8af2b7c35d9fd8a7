"""`split --runner`, on Beam's local runner."""

import os
from pathlib import Path

from apache_beam.options.pipeline_options import GoogleCloudOptions
from apache_beam.options.pipeline_options_validator import PipelineOptionsValidator
from cluster_support import read_files, write_grids
from support import get_real_data, run_command

import daybook


def test_beam_split_matches_local_split_and_receives_pipeline_options():
    write_grids(Path("in"))
    Path("in/fields.grib").symlink_to(get_real_data("grids/era5-levels-members.grib"))
    Path("in/bad.grib").write_text("no grid")
    local = run_command("split", "-i", "in/*", "-o", "alone", check=False)

    Path("temporary").mkdir()
    os.utime("temporary", (0, 0))
    beam = "--runner FnApiRunner --temp_location temporary -o joined --direct_num_workers=2"
    beam += " --direct_running_mode multi_threading -i in/*"
    clustered = run_command("split", *beam.split(), check=False)
    assert clustered.returncode == local.returncode == 1
    assert clustered.stderr.endswith(local.stderr) and "in/bad.grib" in local.stderr
    assert read_files("joined") == read_files("alone") and len(read_files("alone")) > 12
    assert os.stat("temporary").st_mtime > 0 and os.listdir("temporary") == []


def test_unknown_runner_error_lists_valid_runners():
    failed = run_command("split", "-i", "in/*", "-o", "out", "--runner", "Sprinter", check=False)
    assert failed.returncode == 1 and "FnApiRunner" in failed.stderr
    assert "Traceback" not in failed.stderr


def test_results_go_to_temp_location_that_validation_fills_in(monkeypatch):
    def set_default_location(validator):
        validator.options.view_as(GoogleCloudOptions).temp_location = "default"
        return []

    monkeypatch.setattr(PipelineOptionsValidator, "validate", set_default_location)
    write_grids(Path("in"))
    Path("default").mkdir()
    os.utime("default", (0, 0))
    daybook.split("in/*", output_dir="out", client=daybook.cluster.beam("FnApiRunner"))
    assert read_files("out") and os.stat("default").st_mtime > 0
