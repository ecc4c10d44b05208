"""Extract spectra for any type of sample file, counting the excluded samples."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hsgeo.core import sensors
from hsgeo.core.bands import Bands
from hsgeo.errors import NoOverlapError, OptionError
from hsgeo.io.drop_reasons import DropReason, format_drop_counts
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.pixels import (
    Pixels,
    read_raster_labels,
    read_spectra,
)
from hsgeo.io.sources import get_source_name, is_raster, read_frame
from hsgeo.io.table.reader import find_column
from hsgeo.io.table.spectra import parse_table_spectra
from hsgeo.io.vector import features
from hsgeo.messages import Text
from hsgeo.options.samples import SampleOptions, TableOptions
from hsgeo.options.types import TableSource
from hsgeo.runtime.array_types import Array, Mask
from hsgeo.samples.polygons import locate_sample_pixels

# The column in which `extract` records each pixel's feature, to keep a polygon in one fold.
FEATURE_COLUMN = "hsgeo_feature"
# The number of a pixel's part in a multipart feature, or 0. Absent if no feature has parts.
PART_COLUMN = "hsgeo_part"

RASTER_LABEL_COLUMN = "label"


@dataclass(frozen=True, eq=False)
class Extraction:
    """Spectra, with the attributes of their features. Without a scene, `pixels` is None.

    `feature_count` is the number of features in the source, including excluded ones.
    """

    name: str
    table: pd.DataFrame
    spectra: Array
    bands: Bands
    pixels: Pixels | None
    dropped: Counter[str]
    feature_count: int

    def select_samples(self, keep_mask: Mask, reason: DropReason) -> Extraction:
        """Return the samples in `keep_mask`, and count the others under `reason`."""
        dropped = self.dropped + Counter({str(reason): int(np.sum(~keep_mask))})
        if not keep_mask.any():
            drop_counts = format_drop_counts(dropped)
            raise NoOverlapError(
                t"{self.name} has no usable sample: {drop_counts}. Check that the samples and the "
                t"scene cover the same area, and that `target` is correct."
            )
        pixels = self.pixels and self.pixels.select_subset(keep_mask)
        table = self.table[keep_mask]
        spectra = self.spectra[keep_mask]
        return replace(self, table=table, spectra=spectra, pixels=pixels, dropped=dropped)


def extract_spectra(
    source: TableSource, cube: Cube | None, options: SampleOptions, columns: tuple[str, ...] = ()
) -> Extraction:
    """Extract spectra from `cube`, or from `source` if it is None. `columns` must exist."""
    name = get_source_name(source)
    dropped = Counter[str]()
    part_numbers = None
    if is_raster(source):
        if cube is None:
            raise OptionError(
                t"{name} is a raster. To use it as labels, pass the image as `scene`."
            )
        pixels, labels, bounds = read_raster_labels(str(source), cube, options)
        table = pd.DataFrame({RASTER_LABEL_COLUMN: labels})
    else:
        table = read_frame(source, options, spectra=cube is None, targets=columns)
        target_columns = [find_column(table, column, name) for column in columns]
        if cube is None:
            return extract_table_spectra(table, name, options, target_columns)
        table = features.ensure_geometry(table, name)
        shapes = features.project_features(table, cube.grid, name, options)
        pixels, part_numbers = locate_sample_pixels(shapes, cube.grid, name, dropped)
        bounds = _compute_bounds(shapes)
        attributes = table.attrs
        table = pd.DataFrame(table.drop(columns=table.active_geometry_name))
        table.attrs = attributes

    inside_mask = pixels.compute_inside_mask(cube.grid)
    if not inside_mask.any():
        sample_extent = _format_bounds(bounds)
        scene_extent = _format_bounds(cube.grid.bounds)
        raise NoOverlapError(
            t"All samples in {name} are outside {cube.name}. In the coordinates of the scene, the "
            t"samples span {sample_extent}, and the scene spans {scene_extent}. Check that they "
            t"cover the same area, that x and y are not swapped, and the coordinate system "
            t"(`samples_crs`)."
        )
    dropped[DropReason.OUTSIDE_SCENE.value] += int(np.sum(~inside_mask))
    pixels = pixels.select_subset(inside_mask)
    feature_count = len(table)
    table = table.iloc[pixels.feature].assign(**{FEATURE_COLUMN: pixels.feature + 1})
    if part_numbers is not None and part_numbers.any():
        table[PART_COLUMN] = part_numbers[inside_mask]
    spectra = read_spectra(cube, pixels, options.workers)
    extraction = Extraction(
        name=name,
        table=table,
        spectra=spectra,
        bands=cube.bands,
        pixels=pixels,
        dropped=+dropped,
        feature_count=feature_count,
    )
    return _drop_incomplete_samples(extraction, DropReason.NODATA)


def extract_table_spectra(
    table: pd.DataFrame, name: str, options: TableOptions, target_columns: Collection[str] = ()
) -> Extraction:
    """Extract the complete spectra in the rows of `table`."""
    spectra, bands = parse_table_spectra(table, name, options, target_columns)
    extraction = Extraction(
        name=name,
        table=table,
        spectra=spectra,
        bands=bands,
        pixels=None,
        dropped=Counter(),
        feature_count=len(table),
    )
    return _drop_incomplete_samples(extraction, DropReason.INCOMPLETE_SPECTRUM)


def _drop_incomplete_samples(extraction: Extraction, reason: DropReason) -> Extraction:
    """Drop samples with gaps in the clean bands, then flag other bands that still have gaps."""
    gap_mask = np.isnan(extraction.spectra)
    band_indices = sensors.select_clean_bands(extraction.bands)
    band_indices = band_indices[~gap_mask[:, band_indices].all(axis=0)]
    empty_mask = np.all(gap_mask | (extraction.spectra == 0), axis=1)
    extraction = extraction.select_samples(
        ~gap_mask[:, band_indices].any(axis=1) & ~empty_mask, reason
    )
    return replace(
        extraction, bands=extraction.bands.mark_unusable(np.isnan(extraction.spectra.sum(axis=0)))
    )


def _compute_bounds(shapes: Array) -> Any:
    import shapely

    return shapely.total_bounds(shapes)


def _format_bounds(bounds: Any) -> Text:
    min_x, min_y, max_x, max_y = bounds
    return t"x {min_x:.7g} to {max_x:.7g} and y {min_y:.7g} to {max_y:.7g}"
