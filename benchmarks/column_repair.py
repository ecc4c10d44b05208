"""Measure the detection of dead and striped columns on real scenes, and its cost on a clean one.

Run with HSGEO_TEST_DATA set. The defects are simulated, in one band and column each.
"""

import logging
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio

from hsgeo.io.raster.calibration import Calibration
from hsgeo.io.raster.column_repair import ColumnSource, repair_columns
from hsgeo.io.raster.cube import open_file
from hsgeo.options.scenes import SceneOptions

DATA = Path(os.environ["HSGEO_TEST_DATA"])
SCENES = ("potsdam/scene.tif", "indian_pines/scene.tif", "drylands/cuprite.tif")
GAINS = (1, 0, 0.8, 0.9, 1.05, 1.03)
DEFECT_COUNT = 20


def list_repairs(path):
    reader = open_file(path, SceneOptions(scale=1e-4)).reader
    if not hasattr(reader, "columns"):
        return set()
    return set(zip(reader.bands.tolist(), reader.columns.tolist(), strict=True))


def measure_detection(name, path):
    with rasterio.open(DATA / name) as dataset:
        clean, profile = dataset.read(masked=True), dataset.profile | {"compress": None}
    rng = np.random.default_rng(0)
    bands = rng.choice(np.flatnonzero(clean.mean(axis=(1, 2)).filled(0) > 300), DEFECT_COUNT)
    columns = rng.choice(np.flatnonzero(clean[0].count(axis=0) > 40), DEFECT_COUNT, replace=False)
    for gain in GAINS:
        values = clean.copy()
        values[bands, :, columns] = values[bands, :, columns] * gain
        with rasterio.open(path, "w", **profile) as dataset:
            dataset.write(values)
        expected = set() if gain == 1 else set(zip(bands.tolist(), columns.tolist(), strict=True))
        repairs = list_repairs(path)
        print(
            f"{name}, gain {gain}: {len(repairs & expected)} of {len(expected)} repaired, "
            f"{len(repairs - expected)} false"
        )


def measure_screening_seconds():
    """Return the CPU time of screening a clean image with 330 bands and 2,000 columns."""
    rng = np.random.default_rng(0)
    lines = rng.uniform(1500, 3000, (12, 1, 2000)) + rng.normal(0, 20, (12, 330, 2000))
    arguments = Calibration(np.ones(330), np.zeros(330), -32768), np.ones(330, bool)
    screened = [lines.astype("i2")]
    start = time.process_time()
    assert not repair_columns(ColumnSource("", None, (2000, 2000), 1), *arguments, screened)
    return time.process_time() - start


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as directory:
        for name in SCENES:
            measure_detection(name, Path(directory) / "scene.tif")
    print(f"screening a full-size clean scene: {1000 * measure_screening_seconds():.0f} ms")
