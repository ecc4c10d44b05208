import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import hsgeo
from hsgeo.io import paths
from hsgeo.io.atomic_output import Output
from tests.support.files import make_soil_table, read_rows, write_raster

requires_posix = pytest.mark.skipif(
    os.name != "posix", reason="Wine and Windows have no file size limit or directory mode to set"
)
requires_windows = pytest.mark.skipif(os.name != "nt", reason="only Windows locks open files")

# Runs the command, and raises a signal just before the given occurrence of an audit event. Signal 9
# exits without any cleanup, also on Windows.
INTERRUPT_SCRIPT = """
import os, signal, sys
from hsgeo.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
event = sys.argv.pop(1)
remaining_count = int(sys.argv.pop(1))
signal_number = int(sys.argv.pop(1))
def handle_audit_event(name, arguments):
    global remaining_count
    if name == event and ".partial" in str(arguments[0]):
        remaining_count -= 1
        if not remaining_count:
            if signal_number == 9:
                os._exit(9)
            signal.raise_signal(signal_number)
sys.addaudithook(handle_audit_event)
main()
"""


def read_visible_files():
    return {file.name: file.read_bytes() for file in Path().glob("[!.]*")}


@pytest.fixture
def existing_output(run_cli, simulated_directory, classification):
    """The files of an existing map by name, and a command that overwrites them."""
    for file in classification.files:
        shutil.copy(file, ".")
    model = "--model", simulated_directory / "model.hsmodel", "--extrapolate"
    return read_visible_files(), [
        "classify",
        simulated_directory / "scene.tif",
        *model,
        "-o",
        "map.tif",
        "--overwrite",
    ]


@pytest.mark.parametrize(
    ("event", "occurrence", "name"),
    [("open", 3, "SIGKILL"), ("open", 3, "SIGINT"), ("os.rename", 2, "SIGINT")],
)
def test_interrupted_run_preserves_existing_map(event, occurrence, name, existing_output, run_cli):
    before, command = existing_output
    script = [
        sys.executable,
        "-c",
        INTERRUPT_SCRIPT,
        event,
        str(occurrence),
        {"SIGKILL": "9", "SIGINT": "2"}[name],
    ]
    process = subprocess.run([*script, *command], capture_output=True, text=True)
    assert process.returncode == {"SIGKILL": 9, "SIGINT": 130}[name]
    assert "Traceback" not in process.stderr
    assert read_visible_files() == before
    assert run_cli(*command)["status"] == 0
    assert not list(Path().glob(".*"))


def test_next_run_completes_interrupted_commit(existing_output, run_cli):
    before, command = existing_output
    subprocess.run([sys.executable, "-c", INTERRUPT_SCRIPT, "os.rename", "2", "9", *command])
    assert read_visible_files()["map.tif"] == before["map.tif"]
    assert "exists" in run_cli(*command[:-1])["message"]
    recovered = read_visible_files()
    run_cli(*command)
    assert recovered == read_visible_files()


KILL_SCRIPT = """
import os, sys
from hsgeo.io.atomic_output import Output
remaining_count = int(sys.argv[1])
def handle_audit_event(name, arguments):
    global remaining_count
    remaining_count -= name in ("os.rename", "os.remove", "os.rmdir")
    if not remaining_count:
        os._exit(9)
with Output("map.tif", ("{stem}.a", "{stem}.b"), overwrite=True).stage_files() as stage:
    stage.path.write_text("new")
    stage.get_sidecar_path("{stem}.a").write_text("new")
    sys.addaudithook(handle_audit_event)
"""


@pytest.mark.parametrize(
    ("old_names", "operation_number"),
    [([], 2), *((["map.tif", "map.a", "map.b"], number) for number in (2, 4, 5))],
)
def test_next_run_finds_consistent_files_after_kill(
    old_names, operation_number, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name in old_names:
        Path(name).write_text("old")
    process = subprocess.run([sys.executable, "-B", "-c", KILL_SCRIPT, str(operation_number)])
    assert process.returncode == 9
    Output.create_validated("map.tif", ("{stem}.a", "{stem}.b"), (), overwrite=bool(old_names))
    assert read_visible_files() == ({"map.tif": b"new", "map.a": b"new"} if old_names else {})
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(("operation_number", "expected"), [(4, b"old"), (5, b"new")])
def test_large_file_is_recovered_after_kill(operation_number, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("map.tif", "map.a"):
        Path(name).write_text("old")
    setup = "import hsgeo.io.atomic_output as module; module._MAX_DIRECT_REPLACEMENT_BYTES = 0"
    subprocess.run([sys.executable, "-B", "-c", setup + KILL_SCRIPT, str(operation_number)])
    assert Path("map.tif").exists() == (expected == b"new")
    Output("map.tif", ("{stem}.a", "{stem}.b")).recover_files()
    assert read_visible_files() == {"map.tif": expected, "map.a": expected}


def test_sidecars_of_another_output_are_kept(run_cli):
    write_raster("a.tif", np.uint8([[1, 2]]))
    run_cli("change", "a.tif", "a.tif", "-o", "change.tif")
    before = read_visible_files()
    for flags in ([], ["--overwrite"]):
        result = run_cli("areas", "change.tif", "-o", "change.csv", *flags)
        assert result["files"] == ["change.csv", "change.groups.csv"]
    result = run_cli("change", "a.tif", "a.tif", "-o", "change.tiff", "--overwrite")
    assert "belongs to change.tif" in result["message"]
    assert read_visible_files().items() >= before.items()


@requires_posix
@pytest.mark.parametrize("max_file_bytes", [2000, 30_000])
def test_full_disk_reports_error_and_preserves_existing_map(max_file_bytes, existing_output):
    import resource

    before, command = existing_output
    process = subprocess.run(
        [sys.executable, "-B", "-m", "hsgeo", *command, "--json"],
        preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes)
        ),
        capture_output=True,
    )
    assert "map.tif cannot be written" in json.loads(process.stdout.splitlines()[-1])["message"]
    assert read_visible_files() == before


def test_output_below_regular_file_is_rejected(existing_output, run_cli):
    command = existing_output[1][:-2]
    assert "cannot be written" in run_cli(*command, "map.qml/map.tif")["message"]


@requires_posix
def test_read_only_output_directory_is_rejected(existing_output):
    command = [sys.executable, "-m", "hsgeo", *existing_output[1][:-2], "locked/map.tif", "--json"]
    if os.geteuid() == 0:  # root ignores directory permissions unless it drops this capability
        if not shutil.which("setpriv"):
            pytest.skip("needs setpriv when run as root")
        command = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override", *command]
    Path("locked").mkdir(0o500)
    process = subprocess.run(command, capture_output=True)
    assert process.returncode == 1
    assert "cannot be written" in json.loads(process.stdout.splitlines()[-1])["message"]
    assert not list(Path("locked").iterdir())


def test_failed_commit_restores_previous_files_and_saves_result(existing_output, run_cli):
    before, command = existing_output
    Path("map.areas.csv").unlink()
    Path("map.areas.csv", "in use").mkdir(parents=True)
    for directory in ("map.result-1", "map.result-2"):
        assert f"has been saved in {directory}." in run_cli(*command)["message"]
    saved_files = {file.name: file.read_bytes() for file in Path("map.result-1").iterdir()}
    for directory in ("map.areas.csv", "map.result-1", "map.result-2"):
        shutil.rmtree(directory)
    assert read_visible_files() == {
        name: data for name, data in before.items() if name != "map.areas.csv"
    }
    run_cli(*command)
    assert saved_files == read_visible_files()


@requires_windows
@pytest.mark.parametrize("name", ["map.tif", "map.areas.csv"])
def test_open_output_is_rejected_before_mapping(name, existing_output, run_cli):
    before, command = existing_output
    with Path(name).open("rb"):
        assert run_cli(*command)["message"].startswith(f"{name} is open in another program")
    assert read_visible_files() == before


@requires_windows
def test_result_is_saved_if_output_is_opened_during_run(tmp_path):
    path = tmp_path / "map.tif"
    path.write_text("old")
    output = Output.create_validated(path, (), (), overwrite=True)
    with (
        path.open(),
        pytest.raises(hsgeo.HsgeoError, match="has been saved"),
        output.stage_files() as stage,
    ):
        stage.path.write_text("new")
    assert (path.read_text(), (tmp_path / "map.result-1/map.tif").read_text()) == ("old", "new")


def test_concurrent_runs_cannot_write_same_output(existing_output, run_cli):
    with Output("map.tif", overwrite=True).stage_files() as first:
        assert "Another run of hsgeo is writing" in run_cli(*existing_output[1])["message"]
        first.path.write_text("first run")
    pending_output = Output.create_validated("new.tif", (), (), overwrite=False)
    Path("new.tif").write_text("second run")
    with pytest.raises(hsgeo.HsgeoError, match="exists"), pending_output.stage_files():
        pass
    assert (Path("map.tif").read_text(), Path("new.tif").read_text()) == (
        "first run",
        "second run",
    )


def test_overwrite_removes_stale_sidecars(existing_output, run_cli):
    Path("map.tif.ovr").write_bytes(b"old pyramids")
    run_cli(*existing_output[1], "--no-report")
    assert set(existing_output[0]) - set(read_visible_files()) == {
        "map.confidence.tif",
        "map.report.html",
    }
    assert not Path("map.tif.ovr").exists()


def test_output_cannot_replace_input(run_cli, simulated_directory):
    import rasterio.shutil

    shutil.copy(simulated_directory / "scene.tif", ".")
    rasterio.shutil.copy("scene.tif", "view.vrt", driver="VRT")
    make_soil_table().to_csv("lab.csv", index=False)
    before = read_visible_files()
    for command in (
        ["classify", "scene.tif", "-o", f"../{Path.cwd().name}/scene.tif"],
        ["classify", "view.vrt", "-o", "scene.tif"],
        ["classify", simulated_directory / "scene.tif", "--mask", "scene.tif", "-o", "scene.tif"],
        ["denoise", "view.vrt", "-o", "scene.tif"],
        ["extract", "lab.csv", "-o", "lab.csv"],
    ):
        assert "is an input" in run_cli(*command, "--overwrite")["message"], command
    assert read_visible_files() == before


def test_labels_and_file_names_are_escaped_in_all_outputs(run_cli, simulated_directory):
    points = gpd.read_file(simulated_directory / "samples.gpkg")
    labels = ['=HYPERLINK("x")', "<script>alert(1)</script>", "a & b ]]> [red]\x01"]
    points.assign(cover=np.array(labels)[points.index % 3]).to_file("s.gpkg")
    scene = shutil.copy(simulated_directory / "scene.tif", "a&b'{c}.tif")
    training_arguments = (
        "--samples",
        "s.gpkg",
        "--target",
        "cover",
        "--recipe",
        "forest",
        "--folds",
        2,
    )
    run_cli("classify", scene, *training_arguments, "-o", "{map}.tif")
    assert "<script>" not in Path("{map}.report.html").read_text("utf-8")
    palette_labels = {
        entry.get("label") for entry in ElementTree.parse("{map}.qml").iter("paletteEntry")
    }
    assert palette_labels >= {label.strip("\x01") for label in labels}
    assert labels[1] in [element.text for element in ElementTree.parse("{map}.tif.aux.xml").iter()]
    assert f"'{labels[0]}" in [row["class"] for row in read_rows("{map}.areas.csv")]


def test_input_exceeding_limit_is_rejected(run_cli, monkeypatch):
    write_raster("bands.tif", np.ones((5001, 1, 1), "u1"))
    assert "1 to 5000" in run_cli("info", "bands.tif")["message"]
    make_soil_table(260).to_csv("lab.csv", index=False)
    assert (
        "at most 250 classes" in run_cli("train", "lab.csv", "--target", "id", "-o", "m")["message"]
    )
    with pytest.raises(hsgeo.HsgeoError, match="maximum of 2,000,000"):
        hsgeo.extract(pd.DataFrame({"x": np.zeros(2_000_001)}))
    monkeypatch.setattr(paths, "MAX_FILE_BYTES", 100_000)
    with zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.shp", bytes(200_000))
    for name in ("lab.csv", "bomb.zip"):
        assert "Subset the input" in run_cli("info", name)["message"]
