import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.files import make_soil_table, read_raster, read_rows, write_raster

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    """Run a script in an empty directory, and return its global variables."""
    monkeypatch.chdir(tmp_path)

    def run_script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(str(EXAMPLES / name))

    return run_script


def test_district_example_writes_maps_and_areas(
    run_example, simulated_directory, quadrant_paths, make_polygons
):
    make_polygons([(0, 0), (60, 0), (60, 60), (0, 60)], name=["north"]).to_file("zones.gpkg")
    samples = "--samples", simulated_directory / "samples.gpkg", "--target", "cover"
    run_example(
        "map_a_district.py",
        *quadrant_paths,
        *samples,
        "--zones",
        "zones.gpkg",
        "--zone-field",
        "name",
    )
    assert len(list(Path("maps").glob("*_classes.tif"))) == 4
    assert sum(float(row["pixels"]) for row in read_rows("district.areas.csv")) == 60 * 60


def test_laboratory_example_writes_content_map(run_example):
    make_soil_table().to_csv("lab.csv", index=False)
    field_table = make_soil_table(12, seed=1)
    spectra = np.float32(field_table.iloc[:, 3:]).T.reshape(-1, 3, 4)
    write_raster("scene.tif", spectra, field_table.columns[3:])
    run_example("soil_map_from_the_laboratory.py", "lab.csv", "scene.tif", "--target", "iron")
    assert read_raster("content.tif").ravel() == pytest.approx(field_table["iron"], abs=0.4)


def test_xarray_example_maps_subset(run_example, simulated_directory):
    strip = run_example("xarray_and_dask.py", simulated_directory / "scene.tif")["strip"]
    assert read_raster("strip.tif").shape == strip.shape[1:]


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_indian_pines_example_reaches_minimum_accuracy(run_example):
    pytest.importorskip("tensorly")
    assert run_example("indian_pines.py")["scores"].mean() > 0.55
