"""Wildcards, code pages, long paths and foreign variables, as Windows computers have them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hsgeo.io.paths import extend_long_path
from hsgeo.recipe.steps.models.networks import Cnn
from tests.support.files import read_raster, write_raster

requires_windows = pytest.mark.skipif(os.name != "nt", reason="only Windows limits path lengths")

# Wine accepts paths of any length, so this enforces the limit on Python's file operations.
PATH_LIMIT_SCRIPT = r"""
import os, sys
from hsgeo.cli.main import main
def enforce_path_limit(event, arguments):
    if event in ("open", "os.mkdir", "os.rename", "os.remove", "os.scandir"):
        for path in (str(item) for item in arguments if isinstance(item, str | os.PathLike)):
            if len(os.path.abspath(path)) > 247 and not path.startswith("\\\\?\\"):
                os.write(2, f"{event}: {path!a} is too long".encode())
                os._exit(3)
sys.addaudithook(enforce_path_limit)
main()
"""


def run_python(*arguments, **variables):
    process = subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def test_wildcard_selects_scenes_in_sorted_order(run_cli, simulated_directory):
    Path("scenes [2025]").mkdir()
    for name in ("b.tif", "a.tif", "c.dat"):
        shutil.copy(simulated_directory / "scene.tif", Path("scenes [2025]", name))
    model = simulated_directory / "model.hsmodel"
    result = run_cli("classify", "scenes [2025]/*.tif", "--model", model, "-o", "maps/")
    assert result["status"] == 0
    assert sorted(path.name for path in Path("maps").glob("*.tif")) == [
        "a_classes.tif",
        "b_classes.tif",
    ]
    assert "*.img does not exist" in run_cli("classify", "*.img")["message"]


@pytest.mark.parametrize(("code_page", "expected"), [("cp1252", "utf-8"), ("cp936", "gbk")])
def test_chinese_name_is_readable_in_redirected_output(code_page, expected, tmp_path):
    path = write_raster(tmp_path / "地图.tif", np.uint8([[1, 2]]))
    arguments = "-m", "hsgeo", "areas", path, "-o", tmp_path / "面积.csv"
    output = run_python(*arguments, PYTHONIOENCODING=code_page, COLUMNS="500").decode(expected)
    assert "面积.csv" in output


@pytest.mark.parametrize("first_import", ["hsgeo", "rasterio"])
def test_variables_of_another_gdal_are_ignored(first_import, simulated_directory, tmp_path):
    (tmp_path / "proj.db").write_text("the database of another PROJ")
    variables = dict.fromkeys(["PROJ_LIB", "PROJ_DATA", "GDAL_DATA"], str(tmp_path))
    variables |= {"GDAL_FILENAME_IS_UTF8": "NO", "GDAL_PAM_ENABLED": "NO", "GDAL_SKIP": "GTiff"}
    scene = shutil.copy(simulated_directory / "scene.tif", tmp_path / "影像.tif")
    script = f"import {first_import}; from hsgeo.cli.main import main; main()"
    output = run_python("-c", script, "info", scene, "--json", **variables)
    assert json.loads(output.splitlines()[-1])["crs"].startswith("EPSG:326")


@requires_windows
def test_long_path_is_extended():
    name = "x" * 120
    assert extend_long_path("C:/data/map.tif") == "C:/data/map.tif"
    assert extend_long_path(f"C:/a/../{name}/") == f"\\\\?\\C:\\{name}\\"
    assert extend_long_path(f"//server/share/{name}") == rf"\\?\UNC\server\share\{name}"


@requires_windows
def test_scene_and_samples_with_long_paths_are_mapped(simulated_directory, tmp_path):
    # The outputs' paths exceed 260 characters. Wine 8 cannot resolve an input path that long.
    directory = tmp_path / "荒漠化".ljust(240 - len(str(tmp_path)), "d")
    extended_directory = Path(shutil.copytree(simulated_directory, extend_long_path(directory)))
    run_python(
        *("-c", PATH_LIMIT_SCRIPT, "classify", directory / "scene.tif", "--target", "cover"),
        *("--samples", directory / "samples.gpkg", "--recipe", "forest", "--folds", "0"),
        *("--set", "forest.trees=2", "--suggest-samples", "20"),
    )
    assert read_raster(extended_directory / "scene_classes.tif").shape == (64, 64)
    assert (extended_directory / "scene_classes.samples.gpkg").exists()


@pytest.mark.parametrize(("device", "expected"), [("auto", True), ("cpu", False)])
def test_unused_gpu_is_reported(device, expected, monkeypatch, caplog):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr("hsgeo.runtime.torch_device._has_nvidia_driver", lambda: True)
    Cnn().check_environment(device)
    assert ("built without CUDA" in caplog.text) == expected
