"""Implement reference_recipe.toml with only rasterio, Dask, PyWavelets and scikit-learn.

Like a typical script, it filters across the gaps in the spectrum, which is faster than hsgeo's
segment-by-segment method would be here.

python library_baseline.py train SCENE SAMPLES FOREST
python library_baseline.py map SCENE FOREST MAP
"""

import pickle
import sys
from pathlib import Path

import dask
import numpy as np
import pywt
import rasterio
from rasterio.windows import Window

BAND_NUMBERS = np.setdiff1d(np.arange(1, 331), np.r_[151:155, 192:204, 246:268, 314:317, 325:331])
FEATURE_INDICES = np.linspace(0, len(BAND_NUMBERS) - 2, 45).round().astype(int)
WAVELET = pywt.Wavelet("sym2")
LEVEL = 4
THRESHOLD = np.float32(5)
BATCH_SIZE = 1024
SLAB_ROWS = 32
THREAD_COUNT = 2


def denoise_node(values, depth=0, is_detail=False):
    """Soft-threshold the detail leaves of a full wavelet packet tree."""
    if depth == LEVEL:
        return values - values.clip(-THRESHOLD, THRESHOLD) if is_detail else values
    approximation, detail = pywt.dwt(values, WAVELET)
    children = (
        denoise_node(approximation, depth + 1, is_detail),
        denoise_node(detail, depth + 1, True),
    )
    return pywt.idwt(*children, WAVELET)[:, : values.shape[1]]


def compute_features(counts):
    """Convert (pixel, 283) stored counts to (pixel, 45) features."""
    derivative = np.diff(counts.astype(np.float32, order="C"))
    return denoise_node(derivative)[:, FEATURE_INDICES]


def train_forest(scene, samples, forest_file):
    import geopandas as gpd
    from sklearn.ensemble import RandomForestClassifier

    points = gpd.read_file(samples)
    with rasterio.open(scene) as dataset:
        counts = np.array(list(dataset.sample(points.get_coordinates().to_numpy())))[
            :, BAND_NUMBERS - 1
        ]
    forest = RandomForestClassifier(28, max_depth=10, random_state=0)
    forest.fit(compute_features(counts), points["cover"].factorize(sort=True)[0] + 1)
    Path(forest_file).write_bytes(pickle.dumps(forest))


def map_slab(scene, forest, window):
    with rasterio.Env(GDAL_CACHEMAX=64 * 2**20), rasterio.open(scene) as dataset:
        counts = dataset.read(BAND_NUMBERS.tolist(), window=window).reshape(len(BAND_NUMBERS), -1).T
        valid_mask = counts[:, 0] != dataset.nodata
    codes = np.full(len(counts), 255, np.uint8)
    pixels = np.flatnonzero(valid_mask)
    batches = np.split(pixels, range(BATCH_SIZE, len(pixels), BATCH_SIZE))
    if len(pixels):
        codes[pixels] = forest.predict(
            np.vstack([compute_features(counts[batch]) for batch in batches])
        )
    return codes.reshape(window.height, window.width)


def map_scene(scene, forest_file, output):
    forest = pickle.loads(Path(forest_file).read_bytes())
    with rasterio.open(scene) as dataset:
        height, width = dataset.shape
        grid = {"crs": dataset.crs, "transform": dataset.transform}
    slabs = [Window(0, y, width, min(SLAB_ROWS, height - y)) for y in range(0, height, SLAB_ROWS)]
    delayed_map_slab = dask.delayed(lambda window: map_slab(scene, forest, window))
    codes = np.vstack(
        dask.compute(*map(delayed_map_slab, slabs), scheduler="threads", num_workers=THREAD_COUNT)
    )
    with rasterio.open(
        output, "w", "COG", width, height, 1, dtype="uint8", nodata=255, **grid
    ) as dataset:
        dataset.write(codes, 1)


if __name__ == "__main__":
    {"train": train_forest, "map": map_scene}[sys.argv[1]](*sys.argv[2:])
