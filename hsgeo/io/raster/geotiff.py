"""Write GeoTIFFs whose metadata GDAL, QGIS and hsgeo can all read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rasterio
import rasterio.shutil
from rasterio.io import DatasetWriter

from hsgeo.core.bands import Bands
from hsgeo.core.grid import Grid
from hsgeo.errors import HsgeoError
from hsgeo.io.raster.dataset import GDAL_SETTINGS, check_not_truncated, open_raster
from hsgeo.runtime import parallel
from hsgeo.runtime.library_warnings import suppress_library_warnings

_MAX_STRIP_WIDTH = 4096


@contextmanager
def write_geotiff(
    path: Path, grid: Grid, dtype: str, nodata: float | None, **layout: Any
) -> Iterator[DatasetWriter]:
    """Open an uncompressed GeoTIFF for writing."""
    profile = {"driver": "GTiff", "count": 1, "height": grid.height, "width": grid.width} | layout
    if not grid.transform.is_identity:
        profile |= {"transform": grid.transform, "crs": grid.crs}
    with rasterio.Env(**GDAL_SETTINGS):
        with suppress_library_warnings():  # the grid need not be georeferenced
            dataset = rasterio.open(path, "w", dtype=dtype, nodata=nodata, **profile)
        with dataset:
            yield dataset
    # If the disk becomes full while GDAL closes the file, it logs the error and does not raise.
    try:
        with open_raster(str(path)) as written:
            check_not_truncated(written)
    except HsgeoError:
        raise OSError("the written file is truncated") from None


@contextmanager
def write_cog(
    path: Path, grid: Grid, dtype: str, nodata: float, workers: int | None, count: int = 1
) -> Iterator[DatasetWriter]:
    """Open `path` for writing in any order, and convert it to a COG on exit."""
    draft_path = path.with_name(f"draft-{path.name}")
    # Strips match a scene's chunks. A mosaic's strips exceed the cache, and are mostly empty.
    layout = {"tiled": True, "sparse_ok": True} if grid.width > _MAX_STRIP_WIDTH else {}
    with write_geotiff(draft_path, grid, dtype, nodata, count=count, **layout) as dataset:
        yield dataset
    # GDAL would compress its temporary overviews too, which only a mosaic's size justifies.
    settings = GDAL_SETTINGS | ({} if layout else {"COG_TMP_COMPRESSION": "NONE"})
    try:
        with rasterio.Env(**settings), suppress_library_warnings():
            rasterio.shutil.copy(
                draft_path,
                path,
                driver="COG",
                compress="deflate",
                level=1 if dtype == "float32" else 4,  # measurements hardly compress
                resampling="nearest",
                bigtiff="if_safer",
                copy_src_mdd="yes",  # every metadata domain, including that of a boundary
                num_threads=parallel.resolve_worker_count(workers),
            )
    except Exception as error:  # GDAL's errors have no public base class in rasterio
        raise OSError(str(error)) from None
    draft_path.unlink()


def write_band_metadata(dataset: DatasetWriter, bands: Bands) -> None:
    """Write wavelengths, FWHM and bad-band flags to every tag that other programs read."""
    for index, number in enumerate(bands.number):
        description = f"band {number}"
        if bands.wavelength_nm is not None:
            center_nm = bands.wavelength_nm[index]
            description += f" ({center_nm:.4f} Nanometers)"
            tags = {"wavelength": f"{center_nm:.4f}", "wavelength_units": "Nanometers"}
            imagery = {"CENTRAL_WAVELENGTH_UM": f"{center_nm / 1000:.7f}"}
            if bands.fwhm_nm is not None:
                tags["fwhm"] = f"{bands.fwhm_nm[index]:.4f}"
                imagery["FWHM_UM"] = f"{bands.fwhm_nm[index] / 1000:.7f}"
            dataset.update_tags(index + 1, **tags)
            dataset.update_tags(index + 1, "IMAGERY", **imagery)
        dataset.update_tags(index + 1, bbl=int(bands.usable[index]))
        dataset.set_band_description(index + 1, description)
