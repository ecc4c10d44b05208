"""Score maps of real scenes on held-out labels. Unrecognised pixels count as errors."""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import rasterio
from harness import REAL_DATA
from rasterio.warp import reproject

import hsgeo

warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)

WATER_CODE = 6
UNRECOGNIZED_CODE = 254

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--recipe", default="auto")
recipe = parser.parse_args().recipe
temporary_directory = tempfile.TemporaryDirectory()
directory = Path(temporary_directory.name)


def read_labels(path):
    with rasterio.open(path) as dataset:
        return dataset.read(1, masked=True).filled(0)


def classify_with_labels(scene, labels):
    """Train on `labels` (scene grid, 0 for unlabeled), and return the map and its smoothing."""
    with rasterio.open(scene) as source:
        profile = source.meta | {"count": 1, "dtype": "uint8", "nodata": 0}
    with rasterio.open(directory / "labels.tif", "w", **profile) as target:
        target.write(labels, 1)
    options = {"folds": 0, "overwrite": True, "report": False, "recipe": recipe}
    result = hsgeo.classify(
        scene, samples=directory / "labels.tif", output=directory / "map.tif", **options
    )
    return read_labels(result.path), result.model.smoothing


def print_accuracy(name, scene, train_labels, test_labels):
    classes, smoothing_sigma = classify_with_labels(scene, train_labels)
    scored_mask = (test_labels > 0) & (classes > 0)
    accuracy = np.mean(classes[scored_mask] == test_labels[scored_mask])
    unrecognized = np.mean(classes[scored_mask] == UNRECOGNIZED_CODE)
    print(
        f"{name}: accuracy {accuracy:.3f}, unrecognised {unrecognized:.1%}, "
        f"smoothing {smoothing_sigma:g}"
    )


pines = REAL_DATA / "indian_pines"
print_accuracy(
    "Indian Pines",
    pines / "scene.tif",
    read_labels(pines / "train.tif"),
    read_labels(pines / "test.tif"),
)

scene = REAL_DATA / "potsdam" / "scene.tif"
with rasterio.open(scene) as grid, rasterio.open(scene.with_name("labels.tif")) as source:
    labels = np.zeros(grid.shape, np.uint8)
    reproject(rasterio.band(source, 1), labels, dst_transform=grid.transform, dst_crs=grid.crs)
black_mask = np.sum(np.indices(labels.shape) // 32, axis=0) % 2 == 0
print_accuracy("Potsdam, black squares", scene, labels * ~black_mask, labels * black_mask)
print_accuracy("Potsdam, white squares", scene, labels * black_mask, labels * ~black_mask)

cube = hsgeo.open_cube(scene)
green, infrared = (
    cube[abs(cube.wavelength.values - wavelength_nm).argmin()].values
    for wavelength_nm in (560, 860)
)
unrecognized_mask = (
    classify_with_labels(scene, labels * (labels != WATER_CODE))[0] == UNRECOGNIZED_CODE
)
open_water_mask = (green > infrared) & (infrared < 0.05)
open_water_fraction = unrecognized_mask[open_water_mask].mean()
labeled_water_fraction = unrecognized_mask[labels == WATER_CODE].mean()
print(f"Water excluded from training: {open_water_fraction:.1%} of open water is unrecognised,")
print(f"and {labeled_water_fraction:.1%} of the pixels labelled water, shores included")
