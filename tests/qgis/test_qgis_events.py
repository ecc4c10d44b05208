"""The plugin's event handler, against real output of ``hsgeo --json``. QGIS is not required."""

import json

import numpy as np
import pandas as pd
import pytest

from hsgeo.cli.main import run_command_line
from hsgeo.core.sensors import GF5B
from qgis_plugin.events import EventHandler


class RecordingFeedback:
    """Records the calls that QgsProcessingFeedback would show in the dialog."""

    def __init__(self):
        self.log = []
        self.percentages = []
        self.pushInfo = self.pushWarning = self.pushConsoleInfo = self.log.append
        self.setProgressText = self.log.append
        self.setProgress = self.percentages.append


@pytest.fixture
def feedback():
    return RecordingFeedback()


@pytest.fixture
def handler(feedback):
    return EventHandler(feedback, {"overwrite": "Replace existing files"}, {})


def forward_events(handler, capsys, *arguments):
    """Run a command, pass its output to `handler`, and return its last event."""
    run_command_line([*map(str, arguments), "--json"])
    lines = capsys.readouterr().out.splitlines()
    for line in lines:
        handler.handle_line(line)
    return json.loads(lines[-1])


def test_ingest_result_logs_leave_one_out_error(handler, feedback, capsys, tmp_path):
    from tests.support.level1_products import (
        SUMMER,
        SURFACE_SPECTRA,
        create_rpcs,
        geolocate_pixels,
        write_striped_product,
    )

    product = write_striped_product(tmp_path / "product")
    stripe_indices = np.array([3, 4, 1])
    rpcs = create_rpcs((30, 36), view_zenith=SUMMER["view_zenith"])
    lon, lat = geolocate_pixels(rpcs, [15, 15, 15], 3 + 6 * stripe_indices)
    wavelength_nm = np.arange(350, 2501)
    order = np.argsort(GF5B.axis)
    spectra = [
        np.interp(wavelength_nm, GF5B.axis[order], SURFACE_SPECTRA[index, order])
        for index in stripe_indices
    ]
    targets = tmp_path / "targets.csv"
    table = pd.DataFrame(spectra, columns=wavelength_nm)
    table.assign(lon=lon, lat=lat).to_csv(targets, index=False)

    arguments = ["ingest", product, "--empirical-line", targets, "-o", tmp_path / "scene.tif"]
    error = forward_events(handler, capsys, *arguments)["left_out_error"]

    assert feedback.log[-2:] == [
        "The scene contains surface reflectance.",
        f"The leave-one-out reflectance error of the ground targets is {error}.",
    ]


def test_train_result_logs_validation_scores(
    handler, feedback, capsys, simulated_directory, tmp_path
):
    inputs = [
        simulated_directory / "samples.gpkg",
        "--scene",
        simulated_directory / "scene.tif",
        "--target",
        "cover",
    ]
    options = ["--recipe", "forest", "--set", "forest.trees=3", "--folds", 2, "--no-report"]
    model = tmp_path / "model.hsmodel"

    result = forward_events(handler, capsys, "train", *inputs, *options, "-o", model)

    accuracy = result["validation"]["overall_accuracy"]
    assert f"Overall accuracy {accuracy:.3f}" in "\n".join(feedback.log)
    assert f"All {result['samples_used']} samples were used." in feedback.log
    assert feedback.percentages[-1] == 100
    suffixes = "", ".validation.csv", ".validation.gpkg"
    assert handler.result["files"] == [f"{model}{suffix}" for suffix in suffixes]


def test_error_names_parameter_label_instead_of_flag(
    handler, capsys, simulated_directory, tmp_path
):
    output = tmp_path / "map.tif"
    output.touch()
    inputs = [simulated_directory / "scene.tif", "--model", simulated_directory / "model.hsmodel"]

    forward_events(handler, capsys, "classify", *inputs, "-o", output)

    assert '"Replace existing files"' in handler.error
    assert "--overwrite" not in handler.error


@pytest.mark.parametrize("line", ["Warning 1: from GDAL", "42", '{"key": 1}'])
def test_non_event_line_is_logged_verbatim(handler, feedback, line):
    handler.handle_line(line)
    assert feedback.log == [line]
