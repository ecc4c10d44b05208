"""Read the paper's 283 bands of a GF-5B scene with rasterio on two threads, and do nothing else."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import rasterio
from rasterio.windows import Window

EXCLUDED_BANDS = np.r_[151:155, 192:204, 246:268, 314:317, 325:331]


def read_window(window):
    with rasterio.Env(GDAL_CACHEMAX=64 * 2**20), rasterio.open(sys.argv[1]) as dataset:
        dataset.read(bands, window=window)


with rasterio.open(sys.argv[1]) as scene:
    bands = np.setdiff1d(scene.indexes, EXCLUDED_BANDS if scene.count == 330 else []).tolist()
    slabs = [
        Window(0, top, scene.width, min(32, scene.height - top))
        for top in range(0, scene.height, 32)
    ]
    is_tiled = scene.block_shapes[0][1] < scene.width
    windows = [window for _, window in scene.block_windows(1)] if is_tiled else slabs
with ThreadPoolExecutor(2) as pool:
    list(pool.map(read_window, windows))
