import json
import os
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely
from rasterio import Affine

import hsgeo
from hsgeo.cli.main import run_command_line
from hsgeo.core.bands import Bands
from hsgeo.core.sensors import GF5B
from hsgeo.recipe.steps import TrainingData
from hsgeo.simulation import Landscape
from tests.support.files import read_raster, write_raster


@pytest.fixture(scope="session")
def real_data():
    """The directory of real scenes and spectra, which the project cannot redistribute."""
    if not os.environ.get("HSGEO_TEST_DATA"):
        pytest.skip("set HSGEO_TEST_DATA to run the tests on real data")
    return Path(os.environ["HSGEO_TEST_DATA"])


@pytest.fixture(scope="session")
def simulated_directory(tmp_path_factory):
    """A directory with a small simulated scene.tif, samples.gpkg and model.hsmodel. Read only."""
    directory = tmp_path_factory.mktemp("simulated")
    landscape = Landscape(64)
    landscape.write_scene(directory / "scene.tif")
    landscape.sample_points(280).to_file(directory / "samples.gpkg")
    hsgeo.train(
        directory / "samples.gpkg",
        target="cover",
        scene=directory / "scene.tif",
        recipe="forest",
        settings={"forest.trees": 10},
        folds=2,
        output=directory / "model.hsmodel",
    )
    return directory


@pytest.fixture(scope="session")
def scene_values(simulated_directory):
    """The simulated scene's stored values, as ``(band, y, x)``. Read only."""
    return read_raster(simulated_directory / "scene.tif", None)


@pytest.fixture(scope="session")
def classification(simulated_directory, tmp_path_factory):
    """The simulated scene's classification result. Read only."""
    return hsgeo.classify(
        simulated_directory / "scene.tif",
        model=simulated_directory / "model.hsmodel",
        output=tmp_path_factory.mktemp("mapped") / "map.tif",
        confidence=True,
    )


@pytest.fixture(scope="session")
def smoothing_model(simulated_directory):
    """A classifier that smooths its scores spatially."""
    scene = simulated_directory / "scene.tif"
    settings = {"auto.smoothing": 1.5}
    return hsgeo.train(
        simulated_directory / "samples.gpkg",
        target="cover",
        scene=scene,
        settings=settings,
        folds=0,
    )


@pytest.fixture
def run_cli(capsys, tmp_path, monkeypatch):
    """Run a command in an empty directory. Return its last JSON event, status and warnings."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        status = run_command_line([*map(str, arguments), "--json"])
        *earlier_events, last_event = map(json.loads, capsys.readouterr().out.splitlines())
        warnings = [event["message"] for event in earlier_events if event["event"] == "warning"]
        return last_event | {"status": status, "warnings": warnings}

    return run_command


@pytest.fixture(scope="session")
def quadrant_paths(scene_values, tmp_path_factory):
    """The simulated scene as four overlapping scenes."""
    directory = tmp_path_factory.mktemp("quadrants")
    paths = []
    for top, left in ((0, 0), (0, 24), (24, 0), (24, 24)):
        transform = Affine(30, 0, 690_000 + 30 * left, 0, -30, 4_780_000 - 30 * top)
        subset = scene_values[:, top : top + 40, left : left + 40]
        path = directory / f"景{top}_{left}.tif"
        paths.append(write_raster(path, subset, GF5B.axis, transform=transform))
    return paths


@pytest.fixture
def make_polygons():
    """Make features on the simulated scene from lists of ``(column, row)`` vertices."""

    def make_features(*vertices, **columns):
        shapes = gpd.GeoSeries(map(shapely.Polygon, vertices), crs=32650)
        geometry = shapes.affine_transform([30, 0, 0, -30, 690_000, 4_780_000])
        return gpd.GeoDataFrame(columns, geometry=geometry)

    return make_features


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def make_training_data():
    """Make a step's training data from spectra, and optional labels and wavelengths."""

    def make_data(spectra, y=None, wavelength_nm=None):
        spectra = np.asarray(spectra, np.float32)
        bands = Bands.from_wavelengths(
            400 + 10 * np.arange(spectra.shape[1]) if wavelength_nm is None else wavelength_nm
        )
        if y is None:
            return TrainingData.from_unlabeled(spectra, bands)
        names = ("content",) if y.dtype.kind == "f" else tuple(map(str, range(y.max() + 1)))
        task = "regression" if y.dtype.kind == "f" else "classification"
        return TrainingData(spectra, bands, y, np.arange(len(y)), names, task=task, workers=1)

    return make_data


@pytest.fixture
def apply_step(make_training_data, rng):
    """Fit a step to spectra, and return the transformed spectra."""

    def fit_and_transform(step, spectra, y=None, wavelength_nm=None):
        data = make_training_data(spectra, y, wavelength_nm)
        return data.apply_step(step.fit(data, rng)).spectra

    return fit_and_transform
