"""A Level-1 product as a cube, whose windows are calibrated and orthorectified on demand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from hsgeo.core.bands import Bands
from hsgeo.core.quantity import Quantity
from hsgeo.errors import MissingFileError
from hsgeo.io.raster import packing
from hsgeo.io.raster.calibration import Calibration
from hsgeo.io.raster.column_repair import RepairingReader
from hsgeo.io.raster.cube import Cube, infer_calibration
from hsgeo.io.raster.geolocation import SwathReader
from hsgeo.messages import Message, get_logger
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.types import PathLike
from hsgeo.readers.ahsi.product import Detector, Level1Product, open_product
from hsgeo.readers.ahsi.radiometry import (
    Radiometry,
    calibrate_radiance,
    calibrate_surface_reflectance,
    calibrate_toa_reflectance,
)
from hsgeo.readers.correction.acquisition import Acquisition, read_acquisition
from hsgeo.readers.correction.atmosphere import Site
from hsgeo.readers.correction.orthorectification import (
    BLOCK_SHAPE,
    Camera,
    Geolocation,
    geolocate_images,
)
from hsgeo.runtime.array_types import Array, Indices

log = get_logger(__name__)

_METERS_PER_DEGREE = 111_195
_CORNER_TOLERANCE_M = 500


@dataclass(frozen=True, eq=False)
class _ProductReader:
    """Each detector has one of `count_readers`, and its first band's index in `band_offsets`."""

    count_readers: tuple[SwathReader, ...]
    band_offsets: tuple[int, ...]
    radiometry: Radiometry
    dtype: str
    nodata: float

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        unique_bands, inverse_indices = np.unique(bands, return_inverse=True)
        values = np.empty((len(unique_bands), window.height * window.width), self.dtype)
        usable_mask = self.radiometry.usable_mask[unique_bands]
        values[~usable_mask] = self.nodata
        detector_indices = np.searchsorted(self.band_offsets, unique_bands, "right") - 1
        for detector_index in np.unique(detector_indices[usable_mask]):
            reader = self.count_readers[detector_index]
            rows = np.flatnonzero(usable_mask & (detector_indices == detector_index))
            counts, _ = reader(window, unique_bands[rows] - self.band_offsets[detector_index])
            valid_mask = reader.swath.compute_coverage_mask(window)
            for row, band_counts in zip(rows, counts, strict=True):
                self.radiometry.convert_band(
                    unique_bands[row], band_counts, valid_mask, out=values[row]
                )
        return values, inverse_indices


def open_scene(path: PathLike, options: SceneOptions) -> Cube:
    """Open a Level-1 product as surface reflectance."""
    return open_level1(path, options)


def open_level1(
    path: PathLike, options: SceneOptions, quantity: Quantity = Quantity.SURFACE_REFLECTANCE
) -> Cube:
    """Open a directory or an archive lazily, reading only a few rows and bands."""
    product = open_product(Path(path), options)
    detectors = product.detectors
    acquisition = None if quantity is Quantity.RADIANCE else _require_acquisition(product)
    cameras = [Camera(detector.name, detector.rpcs, detector.shape) for detector in detectors]
    geolocation = geolocate_images(cameras, options.dem)
    metadata: dict[str, Any] = {"source": product.stem, "height_m": round(geolocation.height_m)}
    bands = Bands.from_wavelengths(
        np.concatenate([detector.bands.axis for detector in detectors]),
        np.concatenate([detector.bands.fwhm_nm for detector in detectors]),
    )

    if acquisition is None:
        radiometry = calibrate_radiance(detectors)
        dtype, nodata = "float32", np.nan
        calibration = Calibration(
            np.ones(len(bands)), np.zeros(len(bands)), nodata=nodata, zero_is_fill=False
        )
    else:
        corners = cameras[0].compute_footprint(geolocation.height_m, points_per_side=1)
        _check_corners(acquisition, corners)
        if utc_time := acquisition.infer_utc_time(*corners.mean(axis=1)):
            metadata["time_utc"] = utc_time.isoformat(timespec="seconds")
        if quantity is Quantity.TOA_REFLECTANCE:
            radiometry = calibrate_toa_reflectance(detectors, acquisition)
        else:
            site = Site(latitude=corners[1].mean(), height_m=geolocation.height_m)
            radiometry = calibrate_surface_reflectance(detectors, acquisition, site, options)
        dtype, nodata = packing.DTYPE, packing.NODATA
        calibration = packing.create_calibration(len(bands))

    count_readers = _create_count_readers(detectors, geolocation, options.workers)
    reader = _ProductReader(
        count_readers=count_readers,
        band_offsets=(0, *accumulate(len(detector.bands) for detector in detectors[:-1])),
        radiometry=radiometry,
        dtype=dtype,
        nodata=nodata,
    )
    repairs = [
        item.reader.summary for item in detectors if isinstance(item.reader, RepairingReader)
    ]
    cube = Cube(
        name=str(path),
        grid=geolocation.grid,
        bands=bands.mark_unusable(~radiometry.usable_mask),
        calibration=calibration,
        reader=reader,
        dtype=dtype,
        block_shape=BLOCK_SHAPE,
        sample_spectra=np.empty((0, len(bands))),
        files=(str(path), *(file.path for file in product.files)),
        simulated=any(detector.is_simulated for detector in detectors),
        is_band_sequential=all(detector.is_band_sequential for detector in detectors),
        swath=count_readers[0].swath,
        metadata=metadata | radiometry.metadata,
        decisions={"repaired_columns": Message.join(repairs, "; ")} if repairs else {},
    )
    return infer_calibration(cube, replace(options, scale=None, offset=None), has_scale=True)


def _create_count_readers(
    detectors: Sequence[Detector], geolocation: Geolocation, workers: int | None
) -> tuple[SwathReader, ...]:
    """Return a reader of orthorectified counts for each detector, excluding its fill pixels."""
    readers = []
    for detector, swath in zip(detectors, geolocation.swaths, strict=True):
        valid_swath = swath.exclude_pixels(detector.read_fill_mask(workers))
        readers.append(
            SwathReader(
                detector.reader, valid_swath, detector.dtype, 0, detector.is_band_sequential
            )
        )
    return tuple(readers)


def _require_acquisition(product: Level1Product) -> Acquisition:
    file = product.find_metadata_file()
    if file is None:
        raise MissingFileError(
            t"{product.path} does not contain {product.stem}.xml, which specifies the solar "
            t"angles. Get it from the scene's archive, or run 'hsgeo ingest' with "
            t"`empirical_line` or `to=radiance`."
        )
    return read_acquisition(file)


def _check_corners(acquisition: Acquisition, rpc_corners: Array) -> None:
    """Warn if the metadata and RPC corners differ, as reported for some products by about 1 km."""
    offsets = acquisition.corners[:, :, None] - rpc_corners[:, None]
    offsets[0] *= np.cos(np.radians(rpc_corners[1]))
    distance_m = np.hypot(*offsets).min(axis=1).max(initial=0) * _METERS_PER_DEGREE
    if distance_m > _CORNER_TOLERANCE_M:
        log.warning(
            t"The corners in {acquisition.name} are up to {distance_m:.0f} m from the corners "
            t"computed from the RPCs. The RPCs are used. Check the result against a map."
        )
