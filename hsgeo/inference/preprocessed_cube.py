"""Apply ops to a scene and write the resulting cube."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from hsgeo.core.bands import Bands
from hsgeo.io.raster.cube import CHUNK_BYTES, Cube, to_slice
from hsgeo.io.raster.dataset import SIMULATED_TAG
from hsgeo.io.raster.geotiff import write_band_metadata, write_geotiff
from hsgeo.ops import Chain, Op, simplify_ops
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array, Indices


def write_processed_cube(
    cube: Cube, indices: Indices, ops: Sequence[Op], bands: Bands, path: Path, workers: int | None
) -> None:
    """Apply `ops` to the cube's bands at `indices`, and write the resulting `bands` as float32."""
    required_indices, simplified_ops = simplify_ops(ops)
    read_indices = indices[required_indices]
    chain = Chain(simplified_ops)

    def process_window(window: Window) -> Array:
        values = np.full((len(bands), window.height * window.width), np.nan, np.float32)
        for pixels, batch in cube.read_block(window, read_indices).iter_batches(read_indices):
            values[:, to_slice(pixels)] = chain(batch)
        return values.reshape(-1, window.height, window.width)

    # Chunks are smaller than for a map, since the output is as large as the input. Blocks of the
    # chunks' shape are written complete, and never pass through GDAL's cache twice.
    row_count, column_count = cube.compute_chunk_shape(CHUNK_BYTES // 2)
    tiled = column_count < cube.grid.width and not (row_count % 16 or column_count % 16)
    layout = {"count": len(bands), "interleave": "band", "tiled": tiled, "blockysize": row_count}
    if tiled:
        layout["blockxsize"] = column_count
    with write_geotiff(path, cube.grid, "float32", np.nan, **layout) as dataset:
        write_band_metadata(dataset, bands)
        if cube.simulated:
            dataset.update_tags(**{SIMULATED_TAG: "made from simulated data"})

        def write_window(window: Window, values: Array) -> None:
            dataset.write(values, window=window)

        chunks = cube.grid.split_into_windows(row_count, column_count)
        parallel.stream_results(t"Denoising", process_window, chunks, write_window, workers)
