"""Extract samples from several scenes, in common bands."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from rasterio import warp
from rasterio.windows import Window

from hsgeo.core import sensors
from hsgeo.core.bands import Bands
from hsgeo.errors import BandError, DataError, NoOverlapError
from hsgeo.io.drop_reasons import DropReason
from hsgeo.io.raster.calibration import Calibration
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.pixels import Pixels
from hsgeo.io.sources import get_source_name
from hsgeo.messages import get_logger
from hsgeo.ops.band_match import compute_coverage_mask, match_bands
from hsgeo.ops.scene_transform import SceneTransform
from hsgeo.options.samples import SampleOptions
from hsgeo.options.types import TableSource
from hsgeo.runtime.array_types import Array, Indices, Mask
from hsgeo.samples.extraction import Extraction, extract_spectra

log = get_logger(__name__)


@dataclass(frozen=True, eq=False)
class _ConformedReader:
    """Reads `cube` as reflectance in another cube's bands. `rows` maps those to output rows."""

    cube: Cube
    transform: SceneTransform
    rows: Indices

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        band_indices = self.transform.band_indices
        spectra = self.cube.read_block(window, band_indices).compute_spectra(band_indices)
        return self.transform(spectra), self.rows[bands]


def conform_to_common_bands(cubes: Sequence[Cube]) -> list[Cube]:
    """Return `cubes`, each in those bands of the first cube that all of them cover."""
    if len(cubes) < 2:
        return list(cubes)
    first = cubes[0]
    bands = first.bands
    for cube in cubes:
        if not cube.grid.is_georeferenced or cube.bands.wavelength_nm is None:
            raise DataError(
                t"{cube.name} lacks georeferencing or wavelengths, so it cannot be combined with "
                t"other scenes. Train on it separately."
            )
        bands = bands.mark_unusable(
            ~compute_coverage_mask(
                cube.bands.select_bands(sensors.select_clean_bands(cube.bands)), bands
            )
        )
    if not bands.usable.any():
        raise BandError(
            t"The scenes have no wavelength in common. Train on each sensor separately."
        )
    return [replace(first, bands=bands), *(_conform_cube(cube, bands) for cube in cubes[1:])]


def extract_from_scenes(
    source: TableSource,
    cubes: Sequence[Cube],
    options: SampleOptions,
    columns: tuple[str, ...] = (),
) -> Extraction:
    """Extract spectra from `cubes` with common bands, preferring the first that has data."""
    if len(cubes) < 2:
        return extract_spectra(source, cubes[0] if cubes else None, options, columns)
    parts: dict[int, Extraction] = {}
    for scene_index, cube in enumerate(cubes):
        with suppress(NoOverlapError):
            extraction = extract_spectra(source, cube, options, columns)
            new_mask = _find_new_samples(extraction, cube, parts, cubes)
            parts[scene_index] = extraction.select_samples(new_mask, DropReason.DUPLICATE_PIXEL)
    name = get_source_name(source)
    if not parts:
        scene_count = len(cubes)
        raise NoOverlapError(
            t"No sample of {name} is on valid pixels of any of the {scene_count} scenes. Check "
            t"that they cover the same area, and the coordinate system (`samples_crs`)."
        )
    indices = [
        (part.row, part.column, part.feature, np.full(len(part), scene_index))
        for scene_index, part in _get_pixels_by_scene(parts).items()
    ]
    pixels = Pixels(*np.hstack(indices))
    first = next(iter(parts.values()))
    unusable_mask = np.sum([~part.bands.usable for part in parts.values()], axis=0) > 0
    dropped_count = first.feature_count - len(np.unique(pixels.feature))
    return replace(
        first,
        table=pd.concat([part.table for part in parts.values()]),
        spectra=np.concatenate([part.spectra for part in parts.values()]),
        bands=first.bands.mark_unusable(unusable_mask),
        pixels=pixels,
        dropped=+Counter({DropReason.OUTSIDE_ALL_SCENES.value: dropped_count}),
    )


def project_to_first_grid(pixels: Pixels, cubes: Sequence[Cube]) -> tuple[Array, Array]:
    """Return the fractional rows and columns of the centers of `pixels` on the first grid."""
    row, column = pixels.row + 0.5, pixels.column + 0.5
    for scene_index, cube in list(enumerate(cubes))[1:]:
        scene_mask = pixels.scene == scene_index
        row[scene_mask], column[scene_mask] = cubes[0].grid.convert_pixel_coordinates(
            cube.grid, row[scene_mask], column[scene_mask]
        )
    return row, column


def compute_coordinate_columns(extraction: Extraction, cubes: Sequence[Cube]) -> dict[str, Array]:
    """Return coordinate columns for the pixel centers: degrees if possible, else grid units."""
    assert extraction.pixels is not None
    grid = cubes[0].grid
    x, y = grid.to_map(*project_to_first_grid(extraction.pixels, cubes))
    if not grid.is_georeferenced:
        return {"x": x, "y": y}
    lon, lat = np.round(warp.transform(grid.crs, "EPSG:4326", x, y), 7)
    return {"lon": lon, "lat": lat}


def _conform_cube(cube: Cube, bands: Bands) -> Cube:
    target_bands = bands.select_bands(np.flatnonzero(bands.usable))
    band_count = len(bands)
    transform = match_bands(
        cube.bands, sensors.select_clean_bands(cube.bands), cube.name, target_bands, band_count
    )
    if transform.resampled_count:
        log.info(t"{cube.name} is resampled to the bands of the first scene.")
    return replace(
        cube,
        bands=bands,
        calibration=Calibration(
            np.ones(band_count), np.zeros(band_count), None, zero_is_fill=False
        ),
        reader=_ConformedReader(cube, transform, np.maximum(np.cumsum(bands.usable) - 1, 0)),
        dtype="float32",
    )


def _find_new_samples(
    extraction: Extraction, cube: Cube, earlier: dict[int, Extraction], cubes: Sequence[Cube]
) -> Mask:
    """Return the mask of the samples of `extraction` that no `earlier` scene has supplied."""
    pixels = extraction.pixels
    assert pixels is not None
    new_mask = np.ones(len(extraction.table), bool)
    is_point = np.bincount(pixels.feature)[pixels.feature] == 1
    for scene_index, earlier_pixels in _get_pixels_by_scene(earlier).items():
        position = cubes[scene_index].grid.convert_pixel_coordinates(
            cube.grid, pixels.row + 0.5, pixels.column + 0.5
        )
        row, column = np.floor(position)
        new_mask &= ~np.isin(row + 1j * column, earlier_pixels.row + 1j * earlier_pixels.column)
        # On another grid, the center of a point's pixel may fall in an adjacent pixel.
        new_mask &= ~(is_point & np.isin(pixels.feature, earlier_pixels.feature))
    return new_mask


def _get_pixels_by_scene(parts: dict[int, Extraction]) -> dict[int, Pixels]:
    return {
        scene_index: part.pixels for scene_index, part in parts.items() if part.pixels is not None
    }
